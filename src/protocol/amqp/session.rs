//! A session: its windows, and which of its links have something to do.

use std::{collections::VecDeque, mem, ops::ControlFlow};

use fe2o3_amqp_types::performatives::End;
use foldhash::HashMap;
use slab::Slab;

use super::{
    consumer::Outflow,
    desk::{Desk, Due, Owed},
    fault::{Fault, NOT_IMPLEMENTED, required},
    frames::{Accepted, Channel, Settlement, write},
    link::{Answering, Link, Stage, Work},
};
use crate::{
    command::{Answer, Command, Refusal, Seen, SessionId},
    message::amqp::Item,
    protocol::Output,
};

pub struct Session {
    pub id: SessionId,
    pub channel: Channel,
    pub is_touched: bool,
    /// By their numbers in the broker.
    pub links: HashMap<i64, Link>,
    /// The peer's.
    pub handles: HashMap<u32, i64>,
    pub own_handles: Slab<()>,
    pub handle_max: u32,
    pub answers: VecDeque<(i64, Answering)>,
    pub outflow: Outflow,
    /// What the next disposition will say.
    pub accepted: Option<Accepted>,
    /// Links that may have something to write.
    touched: Vec<i64>,
    /// Links that wait for the peer's window, in turn.
    stalled: VecDeque<i64>,
    /// Replies of the broker that have not come yet.
    awaiting: usize,
    /// Once it is ending, whether the peer expects an `end`.
    ending: Option<bool>,
}

impl Session {
    /// `peer` is the number of the peer's first transfer, and its window.
    pub fn new(id: SessionId, number: u16, peer: (u32, u32), handle_max: u32) -> Self {
        let (next_incoming, window) = peer;
        Self {
            id,
            channel: Channel {
                number,
                next_incoming,
                announced: next_incoming,
                next_outgoing: 0,
                window,
            },
            is_touched: false,
            links: HashMap::default(),
            handles: HashMap::default(),
            own_handles: Slab::new(),
            handle_max,
            answers: VecDeque::new(),
            outflow: Outflow::default(),
            accepted: None,
            touched: Vec::new(),
            stalled: VecDeque::new(),
            awaiting: 0,
            ending: None,
        }
    }

    /// A link that is about to change.
    pub fn link(&mut self, number: i64) -> Option<&mut Link> {
        let link = self.links.get_mut(&number)?;
        if !mem::replace(&mut link.is_touched, true) {
            self.touched.push(number);
        }
        Some(link)
    }

    pub fn ask(&mut self, command: Command, due: Due, desk: &mut Desk) {
        self.awaiting += 1;
        desk.ask(command, Owed::Session(self.id, due));
    }

    /// Returns what a finished transaction leaves to settle, in this session or others.
    pub fn reply(
        &mut self,
        due: Due,
        result: Result<Answer, Refusal>,
        desk: &mut Desk,
        output: &mut Output,
    ) -> Vec<(SessionId, Settlement)> {
        self.awaiting -= 1;
        match due {
            Due::End => {}
            Due::Settlement(settlement) => self.channel.settle(settlement, output),
            Due::Link(number) => self.link_answered(number, result, desk),
            Due::Delivery { link, id, settled, purpose } => {
                let unsettled = desk.conclude(purpose, result.is_ok());
                self.delivery_answered(
                    link,
                    (!settled).then_some(id),
                    purpose,
                    result,
                    desk,
                    output,
                );
                return unsettled;
            }
        }
        Vec::new()
    }

    pub fn flow(&mut self, item: Item, output: &mut Output) -> Result<(), Fault> {
        let [next, window, _, _, handle, count, credit, _, drain, echo, properties] =
            item.fields()?;
        let on_their_way = self.channel.next_outgoing.wrapping_sub(next.number()?.unwrap_or(0));
        let window: u32 = required(window.number(), "incoming-window")?;
        self.channel.window = window.saturating_sub(on_their_way);
        let mut state = None;
        if let Some(handle) = handle.number()?
            && let Some(link) = self.link(self.number_of(handle)?)
        {
            if !properties.get("txn-id")?.is_null() {
                let reason = "deliveries cannot be acquired in a transaction: settle them in it";
                link.fault.get_or_insert(NOT_IMPLEMENTED.because(reason));
            }
            state = match &mut link.work {
                Work::Consumer(consumer) => {
                    consumer.flow(count.number()?.unwrap_or(0), credit.number()?, drain.flag()?);
                    Some(consumer.state(link.handle))
                }
                Work::Producer(producer) => Some(producer.state(link.handle)),
                Work::Over => None,
            }
            .filter(|_| matches!(link.stage, Stage::Attached));
        }
        if echo.flag()? {
            self.channel.flow(state, output);
        }
        Ok(())
    }

    /// `is_asked` is false if it is the whole connection that closes.
    pub fn end(&mut self, is_asked: bool, desk: &mut Desk) {
        self.ending = Some(is_asked);
        self.outflow.forget_all();
        let numbers: Vec<_> = mem::take(&mut self.handles).into_values().collect();
        self.abandon(&numbers, desk);
        self.ask(Command::CloseSession(self.id, Seen::Unknown), Due::End, desk);
    }

    /// Writes all that it can. It breaks once the session is over.
    pub fn advance(&mut self, desk: &mut Desk, output: &mut Output) -> ControlFlow<()> {
        self.is_touched = false;
        self.accepted.take().inspect(|run| self.channel.accept(*run, output));
        self.answer(desk, output);
        self.outflow.go_on(&mut self.channel, desk, output);
        while self.channel.window > 0
            && let Some(number) = self.stalled.pop_front()
        {
            if let Some(Link { work: Work::Consumer(it), .. }) = self.links.get_mut(&number) {
                it.is_stalled = false;
                self.advance_link(number, desk, output);
            }
        }
        let mut touched = mem::take(&mut self.touched);
        touched.drain(..).for_each(|number| self.advance_link(number, desk, output));
        self.touched = touched;

        let Some(is_asked) = self.ending.filter(|_| self.awaiting == 0) else {
            return ControlFlow::Continue(());
        };
        if is_asked {
            write(self.channel.number, &End { error: None }, output);
        }
        self.links.drain().for_each(|(_, link)| link.release(desk));
        ControlFlow::Break(())
    }

    fn advance_link(&mut self, number: i64, desk: &mut Desk, output: &mut Output) {
        let Some(link) = self.links.get_mut(&number) else { return };
        link.is_touched = false;
        match &mut link.work {
            _ if !matches!(link.stage, Stage::Attached) => return,
            Work::Over => return,
            _ if link.fault.is_some() => {}
            Work::Producer(producer) => {
                if producer.top_up(link.awaiting) {
                    self.channel.flow(Some(producer.state(link.handle)), output);
                }
            }
            Work::Consumer(consumer) => {
                let (channel, outflow) = (&mut self.channel, &mut self.outflow);
                link.fault = consumer.advance(link.handle, channel, outflow, desk, output).err();
                if channel.window == 0 && !mem::replace(&mut consumer.is_stalled, true) {
                    self.stalled.push_back(number);
                }
            }
        }
        if link.fault.is_some() {
            self.expel(number, desk, output);
        }
    }
}
