//! AMQP 1.0.
//!
//! This file cuts the input into frames, and hands each frame and event to its session. They only
//! change a session's state; what follows from that is written in [`Protocol::follow_up`], so
//! that a run of transfers gets one disposition and one flow.

mod consumer;
mod desk;
mod fault;
mod frames;
mod handshake;
mod link;
mod outcomes;
mod producer;
mod session;
mod terminus;
#[cfg(test)]
mod tests;
mod transactions;

use std::{mem, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use fe2o3_amqp_types::performatives::{Begin, Close};
use foldhash::HashMap;
use slab::Slab;

use self::{
    consumer::Consumer,
    desk::{Desk, Owed},
    fault::{FRAMING, Fault, ILLEGAL_STATE, LIMIT_EXCEEDED, required},
    frames::{FRAME_BYTES, Frame, HEADER_BYTES, WINDOW, write},
    handshake::Phase,
    link::{Link, Work},
    session::Session,
};
use super::{
    Hangup, LOGIN_FRAME_BYTES, Liveness, Output, Protocol,
    framing::{drop_frame, has_frame},
    take_frame,
};
use crate::{
    command::{Answer, Command, ConsumerId, Event, Refusal, Request, Seen, SessionId},
    config::Limits,
    message::{
        Text,
        amqp::{Item, codes},
    },
};

/// How a connection starts.
pub const GREETING: &[u8] = b"AMQP";

/// How much we answer, deliveries apart, to a peer that is not reading.
const UNREAD_BYTES: usize = 64 << 20;

/// One connection's state.
pub struct Amqp {
    broker_id: Text,
    has_certificate: bool,
    phase: Phase,
    logged_in: bool,
    /// The longest that the peer lets us be silent.
    patience: Option<Duration>,
    desk: Desk,
    sessions: HashMap<SessionId, Session>,
    /// By the peer's numbers.
    channels: HashMap<u16, SessionId>,
    own_channels: Slab<()>,
    channel_max: u16,
    /// Sessions that may have something to write.
    touched: Vec<SessionId>,
    unread_bytes: usize,
    hangup: Option<Hangup>,
}

impl Amqp {
    pub fn new(broker_id: Text, limits: &Limits, has_certificate: bool) -> Self {
        Self {
            broker_id,
            has_certificate,
            phase: Phase::Greeting,
            logged_in: false,
            patience: None,
            desk: Desk::new(limits),
            sessions: HashMap::default(),
            channels: HashMap::default(),
            own_channels: Slab::new(),
            channel_max: limits.sessions_per_connection.saturating_sub(1).min(0xFFFF) as u16,
            touched: Vec::new(),
            unread_bytes: 0,
            hangup: None,
        }
    }

    fn read(&mut self, input: &mut BytesMut, output: &mut Output) -> Result<(), Fault> {
        self.desk.read_clock();
        while let Some(&start) = input.first_chunk::<HEADER_BYTES>()
            && self.hangup.is_none()
        {
            match self.phase {
                Phase::Closing | Phase::Closed => input.clear(),
                Phase::Greeting | Phase::Authenticated => {
                    input.advance(HEADER_BYTES);
                    self.greet(start, output)?;
                }
                Phase::Authenticating | Phase::Opening => break,
                _ => {
                    let length = self.frame_length(start)?;
                    if !has_frame(input, length) {
                        break;
                    }
                    self.take(input, length, output)?;
                }
            }
        }
        Ok(())
    }

    fn frame_length(&self, [a, b, c, d, ..]: [u8; HEADER_BYTES]) -> Result<usize, Fault> {
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        let (limit, when) =
            if self.logged_in { (FRAME_BYTES, "") } else { (LOGIN_FRAME_BYTES, " before login") };
        if (HEADER_BYTES..=limit).contains(&length) {
            return Ok(length);
        }
        Err(FRAMING.because(format!("a frame has 8 to {limit} bytes{when}, not {length}")))
    }

    /// Only a transfer is kept. Other frames are read where they lie.
    fn take(&mut self, input: &mut BytesMut, length: usize, out: &mut Output) -> Result<(), Fault> {
        let frame = Frame::read(&input[..length])?;
        match frame.performative {
            None => {}
            Some(_) if self.phase != Phase::Open => self.shake_hands(&frame, out)?,
            Some(_) if frame.is_sasl => return Err(ILLEGAL_STATE.because("SASL is over")),
            Some(Item { descriptor: Some(codes::TRANSFER), .. }) => {
                let (channel, transfer) = (frame.channel, producer::Transfer::read(&frame)?);
                let start = length - frame.payload.len();
                let frame: Bytes = take_frame(input, length).unwrap_or_default();
                let (session, desk) = self.session_on(channel)?;
                return session.transfer(transfer, producer::payload(frame, start), desk, out);
            }
            Some(performative) => self.perform(frame.channel, performative, out)?,
        }
        drop_frame(input, length);
        Ok(())
    }

    fn perform(&mut self, channel: u16, item: Item, output: &mut Output) -> Result<(), Fault> {
        match item.descriptor {
            Some(codes::BEGIN) => return self.begin(channel, item, output),
            Some(codes::CLOSE) => {
                self.close();
                return Ok(());
            }
            Some(codes::ATTACH..=codes::END) => {}
            _ => return Err(ILLEGAL_STATE.because("an open connection takes no such frame")),
        }
        let (session, desk) = self.session_on(channel)?;
        match item.descriptor {
            Some(codes::DISPOSITION) => session.disposition(item, desk),
            Some(codes::FLOW) => session.flow(item, output),
            Some(codes::ATTACH) => session.attach(item, desk),
            Some(codes::DETACH) => session.detach(item, desk),
            _ => {
                session.end(true, desk);
                self.channels.remove(&channel);
                Ok(())
            }
        }
    }

    fn begin(&mut self, channel: u16, item: Item, output: &mut Output) -> Result<(), Fault> {
        let [answers, next_transfer, window, _, handle_max] = item.fields()?;
        if !answers.is_null() || self.channels.contains_key(&channel) {
            return Err(ILLEGAL_STATE.because(format!("no session can begin on channel {channel}")));
        }
        if self.own_channels.vacant_key() > usize::from(self.channel_max) {
            let reason = "the connection has all the sessions that it may have: end some";
            return Err(LIMIT_EXCEEDED.because(reason));
        }
        let (id, own) = (SessionId(self.desk.next_id()), self.own_channels.insert(()) as u16);
        let next_transfer = required(next_transfer.number(), "next-outgoing-id")?;
        let window = required(window.number(), "incoming-window")?;
        let handle_max = handle_max.number()?.unwrap_or(u32::MAX);
        self.sessions.insert(id, Session::new(id, own, (next_transfer, window), handle_max));
        self.channels.insert(channel, id);
        let begin = Begin {
            remote_channel: Some(channel),
            next_outgoing_id: 0,
            incoming_window: WINDOW,
            outgoing_window: WINDOW,
            handle_max: u32::MAX.into(),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        };
        write(own, &begin, output);
        Ok(())
    }

    /// Our `close` follows once all that the peer has sent and settled is stored.
    fn close(&mut self) {
        self.phase = Phase::Closing;
        for id in mem::take(&mut self.channels).into_values() {
            self.session(id).into_iter().for_each(|(session, desk)| session.end(false, desk));
        }
        self.desk.ask(Command::Disconnect(Seen::Unknown), Owed::Close);
    }

    fn session_on(&mut self, channel: u16) -> Result<(&mut Session, &mut Desk), Fault> {
        let session = self.channels.get(&channel).copied().and_then(|id| self.session(id));
        session.ok_or_else(|| ILLEGAL_STATE.because(format!("channel {channel} has no session")))
    }

    fn session(&mut self, id: SessionId) -> Option<(&mut Session, &mut Desk)> {
        let session = self.sessions.get_mut(&id)?;
        if !mem::replace(&mut session.is_touched, true) {
            self.touched.push(id);
        }
        Some((session, &mut self.desk))
    }

    /// Does nothing for a consumer that has closed: the broker takes its deliveries back.
    fn tell(&mut self, id: ConsumerId, news: impl FnOnce(&mut Consumer)) {
        let link = self.session(id.session).and_then(|(session, _)| session.link(id.number));
        if let Some(Link { work: Work::Consumer(consumer), .. }) = link {
            news(consumer);
        }
    }

    fn reply(&mut self, owed: Owed, result: Result<Answer, Refusal>, output: &mut Output) {
        match owed {
            Owed::Nothing => {}
            Owed::Login => self.login_answered(result, output),
            Owed::ClientId => self.client_id_answered(result, output),
            Owed::Close => self.phase = Phase::Closed,
            Owed::Session(id, owed) => {
                let Some((session, desk)) = self.session(id) else { return };
                let unsettled = session.reply(owed, result, desk, output);
                for (id, settlement) in unsettled {
                    self.sessions.get(&id).inspect(|it| it.channel.settle(settlement, output));
                }
            }
        }
    }

    fn advance_sessions(&mut self, output: &mut Output) {
        self.desk.read_clock();
        for id in self.touched.drain(..) {
            let Some(session) = self.sessions.get_mut(&id) else { continue };
            if session.advance(&mut self.desk, output).is_break() {
                self.own_channels.remove(session.channel.number.into());
                self.sessions.remove(&id);
            }
        }
    }

    fn finish(&mut self, requests: &mut Vec<Request>) -> Result<(), Hangup> {
        if requests.is_empty() && !self.desk.requests.is_empty() {
            mem::swap(requests, &mut self.desk.requests);
        }
        requests.append(&mut self.desk.requests);
        self.hangup.take().map_or(Ok(()), Err)
    }
}

impl Protocol for Amqp {
    fn decode(
        &mut self,
        input: &mut BytesMut,
        requests: &mut Vec<Request>,
        output: &mut Output,
    ) -> Result<(), Hangup> {
        if let Err(fault) = self.read(input, output) {
            self.give_up(fault, output);
        }
        self.finish(requests)
    }

    fn encode(&mut self, event: Event, output: &mut Output) {
        self.unread_bytes = 0;
        match event {
            _ if self.hangup.is_some() => {}
            Event::Reply(receipt, result) => {
                let owed = self.desk.redeem(receipt);
                self.reply(owed, result, output);
            }
            Event::Deliveries(id, deliveries) => {
                self.tell(id, |consumer| consumer.supply(deliveries));
            }
            Event::Advisory(id, message, about) => self.tell(id, |it| it.advise(&message, &about)),
            Event::Empty(id) => self.tell(id, Consumer::ran_empty),
            Event::Failed(refusal) | Event::Closed(refusal) => {
                self.advance_sessions(output);
                self.give_up(refusal.into(), output);
            }
        }
    }

    fn follow_up(&mut self, requests: &mut Vec<Request>, out: &mut Output) -> Result<(), Hangup> {
        if !self.touched.is_empty() && self.hangup.is_none() {
            let before = out.remaining();
            self.advance_sessions(out);
            let answered = out.remaining() - before - mem::take(&mut self.desk.delivered_bytes);
            self.unread_bytes = answered + if before == 0 { 0 } else { self.unread_bytes };
            if self.unread_bytes > UNREAD_BYTES {
                let reason = "the client keeps asking and reads no answers";
                self.give_up(LIMIT_EXCEEDED.because(reason), out);
            }
        }
        if self.phase == Phase::Closed && self.sessions.is_empty() && self.hangup.is_none() {
            write(0, &Close { error: None }, out);
            self.hangup = Some(Hangup::Done);
        }
        self.finish(requests)
    }

    fn wants_input(&self) -> bool {
        !matches!(self.phase, Phase::Authenticating | Phase::Opening)
    }

    /// A JMS client opens only once its application has had the chance to set a client id.
    fn liveness(&self) -> Option<Liveness> {
        let theirs = (self.phase == Phase::Open).then_some(handshake::SILENCE);
        self.logged_in.then_some(Liveness::Apart { ours: self.patience, theirs })
    }

    fn kept_bytes(&self) -> usize {
        self.desk.partial_bytes
    }

    fn is_logged_in(&self) -> bool {
        self.logged_in
    }

    fn heartbeat(&mut self, output: &mut Output) {
        frames::frame(frames::AMQP, 0, output, |_| {});
    }
}
