//! A link's life, from the peer's `attach` until both sides have detached.

use std::mem;

use fe2o3_amqp_types::{
    definitions::Role,
    performatives::{Attach, Detach},
};

use super::{
    consumer::Consumer,
    desk::{Desk, Due, Owed},
    fault::{FRAME_TOO_SMALL, Fault, HANDLE_IN_USE, LIMIT_EXCEEDED, UNATTACHED, required},
    frames::{HEADER_BYTES, write},
    producer::Producer,
    session::Session,
    terminus::{Attachment, FILTER_KEYS, Wish, describe},
};
use crate::{
    command::{Answer, Command, Consume, ConsumerId, Refusal},
    message::{Destination, Text, amqp::Item},
    protocol::Output,
};

/// What a link counts as, beside its `attach`.
const LINK_BYTES: usize = 1024;

pub struct Link {
    /// Ours.
    pub handle: u32,
    pub work: Work,
    pub stage: Stage,
    /// Replies of the broker that have not come yet.
    pub awaiting: u32,
    /// Why it cannot go on.
    pub fault: Option<Fault>,
    pub is_touched: bool,
    /// What ends with it.
    node: Option<Destination>,
    /// The durable subscription that closing it deletes, and whether that is global.
    subscription: Option<(Text, bool)>,
    bytes: usize,
}

pub enum Work {
    Producer(Producer),
    Consumer(Box<Consumer>),
    /// One side or the other has detached.
    Over,
}

/// What we have told the peer.
pub enum Stage {
    Attaching(Box<Attach>),
    Attached,
    Detached,
}

/// A frame that the peer is waiting for. They go out in order, since a link's name may come again.
#[derive(Clone, Copy)]
pub enum Answering {
    Attach,
    Detach { closed: bool },
}

impl Session {
    pub fn attach(&mut self, item: Item, desk: &mut Desk) -> Result<(), Fault> {
        let Attachment { handle, wish, node, mut answer } = Attachment::read(item, desk)?;
        if self.handles.contains_key(&handle) {
            return Err(HANDLE_IN_USE.because(format!("the handle {handle} is attached already")));
        }
        let bytes = LINK_BYTES + item.raw.len();
        if bytes > desk.link_room || self.own_handles.vacant_key() > self.handle_max as usize {
            return Err(LIMIT_EXCEEDED.because("there are too many links: detach some"));
        }
        desk.link_room -= bytes;
        let (number, own) = (desk.next_id(), self.own_handles.insert(()) as u32);
        let id = ConsumerId { session: self.id, number };
        answer.handle = own.into();
        let mut fault = None;
        let (work, command, subscription) = match wish {
            Wish::Impossible(reason) => {
                fault = Some(reason);
                (Work::Over, None, None)
            }
            Wish::Produce(destination, count) => {
                let command = destination.clone().map(Command::OpenProducer);
                (Work::Producer(Producer::new(destination, false, count)), command, None)
            }
            Wish::Coordinate(count) => {
                (Work::Producer(Producer::new(None, true, count)), None, None)
            }
            Wish::Consume(consume, taste) => {
                let name = consume.subscription.clone().filter(|_| consume.durable);
                let subscription = name.map(|name| (name, consume.global));
                let consumer = Box::new(Consumer::new(id, taste, consume.browse));
                (Work::Consumer(consumer), Some(on_credit(id, *consume)), subscription)
            }
            Wish::Resume { name, global, taste } => (
                Work::Consumer(Box::new(Consumer::new(id, taste, false))),
                Some(Command::FindSubscription { name: name.clone(), global }),
                Some((name, global)),
            ),
        };
        let creation = node.clone().map(Command::CreateDestination);
        let link = Link {
            handle: own,
            work,
            stage: Stage::Attaching(answer),
            awaiting: 0,
            fault,
            is_touched: false,
            node,
            subscription,
            bytes,
        };
        self.links.insert(number, link);
        self.handles.insert(handle, number);
        self.answers.push_back((number, Answering::Attach));
        creation.into_iter().chain(command).for_each(|it| self.ask_for_link(number, it, desk));
        Ok(())
    }

    fn ask_for_link(&mut self, number: i64, command: Command, desk: &mut Desk) {
        self.links.entry(number).and_modify(|link| link.awaiting += 1);
        self.ask(command, Due::Link(number), desk);
    }

    pub fn link_answered(&mut self, number: i64, result: Result<Answer, Refusal>, desk: &mut Desk) {
        let id = ConsumerId { session: self.id, number };
        let Some(link) = self.link(number) else { return };
        link.awaiting -= 1;
        match (result, &mut link.stage, &link.work) {
            (Err(refusal), ..) => _ = link.fault.get_or_insert(refusal.into()),
            (Ok(Answer::Subscription(terms)), Stage::Attaching(answer), Work::Consumer(it)) => {
                answer.source = Some(Box::new(describe(&terms, FILTER_KEYS, it.taste)));
                self.ask_for_link(number, on_credit(id, *terms), desk);
            }
            _ => {}
        }
    }

    pub fn number_of(&self, handle: u32) -> Result<i64, Fault> {
        let unattached = || UNATTACHED.because(format!("no link has the handle {handle}"));
        self.handles.get(&handle).copied().ok_or_else(unattached)
    }

    pub fn detach(&mut self, item: Item, desk: &mut Desk) -> Result<(), Fault> {
        let [handle, closed] = item.fields()?;
        let (handle, closed) = (required(handle.number(), "handle")?, closed.flag()?);
        let number = self.number_of(handle)?;
        self.handles.remove(&handle);
        self.answers.push_back((number, Answering::Detach { closed }));
        let goodbye = self.stop(number, desk);
        let Some(link) = self.links.get_mut(&number) else { return Ok(()) };
        let subscription = link.subscription.take().filter(|_| closed && link.fault.is_none());
        let unsubscribe = subscription.map(|(name, global)| match global {
            true => Command::UnsubscribeGlobal(name),
            false => Command::Unsubscribe(name),
        });
        let deletion = link.node.take().map(Command::DeleteDestination);
        for command in [goodbye, unsubscribe, deletion].into_iter().flatten() {
            self.ask_for_link(number, command, desk);
        }
        Ok(())
    }

    /// Ends a link's work. What it returns closes its consumer.
    fn stop(&mut self, number: i64, desk: &mut Desk) -> Option<Command> {
        match mem::replace(&mut self.links.get_mut(&number)?.work, Work::Over) {
            Work::Producer(producer) => {
                producer.stop(number, desk);
                None
            }
            Work::Consumer(consumer) => Some(consumer.stop(&mut self.outflow, desk)),
            Work::Over => None,
        }
    }

    /// For links that the peer has not detached.
    pub fn abandon(&mut self, numbers: &[i64], desk: &mut Desk) {
        let goodbyes: Vec<_> = numbers.iter().filter_map(|&it| self.stop(it, desk)).collect();
        goodbyes.into_iter().for_each(|goodbye| desk.tell(goodbye));
        for number in numbers {
            let Some(link) = self.links.get_mut(number) else { continue };
            link.subscription = None;
            if let Some(node) = link.node.take() {
                desk.ask(Command::DeleteDestination(node), Owed::Nothing);
            }
        }
    }

    /// Detaches a link that the peer still takes to be working.
    pub fn expel(&mut self, number: i64, desk: &mut Desk, output: &mut Output) {
        self.abandon(&[number], desk);
        self.write_detach(number, true, desk, output);
    }

    fn write_detach(&mut self, number: i64, closed: bool, desk: &Desk, output: &mut Output) {
        let Some(link) = self.links.get_mut(&number) else { return };
        if !matches!(mem::replace(&mut link.stage, Stage::Detached), Stage::Detached) {
            let error = link.fault.as_ref().map(|fault| fault.error(desk.frame_bytes));
            write(
                self.channel.number,
                &Detach { handle: link.handle.into(), closed, error },
                output,
            );
        }
    }

    /// Writes the answers whose turn has come.
    pub fn answer(&mut self, desk: &mut Desk, output: &mut Output) {
        while let Some(&(number, answering)) = self.answers.front()
            && self.links.get(&number).is_some_and(|link| link.awaiting == 0)
        {
            self.answers.pop_front();
            match answering {
                Answering::Attach => self.write_attach(number, desk, output),
                Answering::Detach { closed } => {
                    self.write_detach(number, closed, desk, output);
                    let Some(link) = self.links.remove(&number) else { continue };
                    self.own_handles.remove(link.handle as usize);
                    link.release(desk);
                }
            }
        }
    }

    fn write_attach(&mut self, number: i64, desk: &mut Desk, output: &mut Output) {
        let channel = self.channel.number;
        let Some(link) = self.link(number) else { return };
        let Stage::Attaching(mut answer) = mem::replace(&mut link.stage, Stage::Attached) else {
            return;
        };
        if serde_amqp::to_vec(&answer).is_ok_and(|it| it.len() + HEADER_BYTES > desk.frame_bytes) {
            let reason = "the link's terms do not fit in a frame: raise max-frame-size";
            link.fault.get_or_insert(FRAME_TOO_SMALL.because(reason));
        }
        // A refusal is an attach without our terminus, and then a detach with the reason.
        let is_refused = link.fault.is_some();
        match answer.role {
            Role::Sender if is_refused => answer.source = None,
            Role::Receiver if is_refused => answer.target = None,
            _ => {}
        }
        write(channel, &answer, output);
        if is_refused {
            self.expel(number, desk, output);
        }
    }
}

impl Link {
    pub fn release(self, desk: &mut Desk) {
        desk.link_room += self.bytes;
    }
}

fn on_credit(id: ConsumerId, consume: Consume) -> Command {
    Command::Consume(id, Box::new(Consume { on_credit: true, ..consume }))
}
