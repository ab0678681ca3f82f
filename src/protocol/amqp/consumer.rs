//! A link on which we send: the peer's credit goes to the broker, and deliveries become transfers.

use std::{collections::VecDeque, mem, sync::Arc};

use bytes::{Buf, Bytes};

use super::{
    desk::Desk,
    fault::{Fault, LIMIT_EXCEEDED, TOO_LARGE},
    frames::{Channel, Label, LinkState, TRANSFER_BYTES},
    terminus::Taste,
};
use crate::{
    command::{
        Ack, Advisory, Command, ConsumerId, Credit, Delivery, DeliveryRef, Outcome, Seen, Tag,
    },
    message::{Body, Message, Timestamp, amqp},
    protocol::{Output, advisory},
};

/// Advisories come whatever the credit is. This many can wait for it.
const WAITING_ADVISORIES: usize = 10_000;

/// The scratch buffer is given back once it has grown past this.
const SCRATCH_BYTES: usize = 64 << 10;

pub struct Consumer {
    id: ConsumerId,
    pub taste: Taste,
    /// How many of its deliveries the peer has yet to settle.
    pub unsettled: usize,
    /// The latest of its deliveries that the peer has consumed.
    pub consumed: Option<Tag>,
    pub is_stalled: bool,
    /// AMQP's delivery count, link credit and drain flag.
    count: u32,
    credit: u32,
    drain: bool,
    /// What has come from the broker, and the credit or the window does not let out yet.
    waiting: VecDeque<Delivery>,
    /// How many deliveries have left `waiting`, and the last that went out.
    taken: u64,
    previous: Tag,
    /// The total that the broker was last allowed.
    granted: u64,
    source: Source,
    browses: bool,
    watches: bool,
}

/// What the broker has said about having no more.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Flowing,
    /// It has been asked to drain. If the peer has sent a flow since, the answer is `stale`.
    Draining {
        stale: bool,
    },
    /// It has drained, so nothing is on its way.
    Dry {
        stale: bool,
    },
    /// A browser has seen all.
    Finished,
}

/// One of our deliveries that has no outcome yet.
pub struct Unsettled {
    /// Its delivery id, without the wrap-around.
    pub id: i64,
    pub link: i64,
    pub tag: Tag,
    /// The link's delivery before it.
    pub previous: Tag,
    pub expiry: Option<Timestamp>,
}

/// The deliveries of all a session's links.
#[derive(Default)]
pub struct Outflow {
    pub next: i64,
    pub unsettled: VecDeque<Unsettled>,
    /// What the window has left of a message of many frames.
    partial: Option<(i64, Label, [Bytes; 2])>,
}

impl Outflow {
    /// Goes on with a message of many frames. It is finished unless the window closes.
    pub fn go_on(&mut self, channel: &mut Channel, desk: &mut Desk, output: &mut Output) {
        let before = output.remaining();
        while channel.window > 0
            && let Some((_, label, parts)) = &mut self.partial
        {
            let mut room = desk.frame_bytes - TRANSFER_BYTES;
            let more = parts.iter().map(Bytes::len).sum::<usize>() > room;
            channel.transfer(*label, more, output, |output| {
                for part in parts {
                    let piece = part.split_to(room.min(part.len()));
                    room -= piece.len();
                    output.share(&piece);
                }
            });
            self.partial.take_if(|_| !more);
            if more && channel.window == 0 {
                // rhea looks at its window only after a whole message, or a flow.
                channel.flow(None, output);
            }
        }
        desk.delivered_bytes += output.remaining() - before;
    }

    pub fn forget_all(&mut self) {
        self.unsettled.clear();
    }

    fn is_sending_on(&self, link: i64) -> bool {
        self.partial.as_ref().is_some_and(|(own, ..)| *own == link)
    }
}

impl Consumer {
    pub fn new(id: ConsumerId, taste: Taste, browses: bool) -> Self {
        Self {
            id,
            taste,
            unsettled: 0,
            consumed: None,
            is_stalled: false,
            count: 0,
            credit: 0,
            drain: false,
            waiting: VecDeque::new(),
            taken: 0,
            previous: Tag(0),
            granted: 0,
            source: Source::Flowing,
            browses,
            watches: false,
        }
    }

    pub fn state(&self, handle: u32) -> LinkState {
        LinkState { handle, count: self.count, credit: self.credit, drain: self.drain }
    }

    /// `count` is how many deliveries the peer had had when it gave this credit.
    pub fn flow(&mut self, count: u32, credit: Option<u32>, drain: bool) {
        if let Some(credit) = credit {
            self.credit = credit.saturating_sub(self.count.wrapping_sub(count));
        }
        self.drain = drain;
        if let Source::Draining { stale } | Source::Dry { stale } = &mut self.source {
            *stale = true;
        }
    }

    pub fn supply(&mut self, deliveries: Vec<Delivery>) {
        match self.waiting.is_empty() {
            true => self.waiting = deliveries.into(),
            false => self.waiting.extend(deliveries),
        }
    }

    pub fn advise(&mut self, message: &Message, about: &Advisory) {
        self.watches = true;
        let properties = [(amqp::CONTENT_TYPE, "application/json".into())];
        let properties = message.properties.edited(&[], &properties);
        let body = Body::text(&advisory::json(about));
        let message = Arc::new(Message { properties, body, ..message.clone() });
        let advisory = Delivery { tag: Tag(0), message, redeliveries: 0, first_of_group: false };
        self.waiting.push_back(advisory);
    }

    pub fn ran_empty(&mut self) {
        self.source = match self.source {
            Source::Draining { stale } => {
                self.granted = self.received();
                Source::Dry { stale }
            }
            _ => Source::Finished,
        };
    }

    fn received(&self) -> u64 {
        self.taken + self.waiting.len() as u64
    }

    /// Copies and advisories cannot be given back.
    fn owns_messages(&self) -> bool {
        !self.browses && !self.watches
    }

    pub fn advance(
        &mut self,
        handle: u32,
        channel: &mut Channel,
        outflow: &mut Outflow,
        desk: &mut Desk,
        output: &mut Output,
    ) -> Result<(), Fault> {
        while self.credit > 0 && channel.window > 0 && !self.waiting.is_empty() {
            self.send_next(handle, channel, outflow, desk, output)?;
        }
        if self.watches && self.waiting.len() > WAITING_ADVISORIES {
            return Err(LIMIT_EXCEEDED.because("too many advisories wait for this link's credit"));
        }
        // Only now, or later ones that are on their way would overtake these.
        if matches!(self.source, Source::Dry { .. }) && self.credit == 0 && self.owns_messages() {
            self.give_back(desk);
        }
        let has_no_more = matches!(self.source, Source::Dry { stale: false } | Source::Finished)
            && self.waiting.is_empty();
        if self.drain && (self.credit == 0 || has_no_more) && !outflow.is_sending_on(self.id.number)
        {
            self.count = self.count.wrapping_add(mem::take(&mut self.credit));
            channel.flow(Some(self.state(handle)), output);
            self.drain = false;
        }
        self.grant(desk);
        Ok(())
    }

    /// Passes the credit on, unless deliveries are waiting: they would pile up here.
    fn grant(&mut self, desk: &mut Desk) {
        let credit = match self.waiting.is_empty() {
            true => Credit {
                total: self.taken + u64::from(self.credit),
                drain: self.drain && self.credit > 0 && !self.browses,
            },
            false => {
                Credit { total: self.received(), drain: self.credit == 0 && self.owns_messages() }
            }
        };
        match self.source {
            Source::Draining { .. } | Source::Finished => {}
            _ if credit == (Credit { total: self.granted, drain: false }) => {}
            _ => {
                self.granted = credit.total;
                self.source =
                    if credit.drain { Source::Draining { stale: false } } else { Source::Flowing };
                desk.tell(Command::Credit(self.id, credit));
            }
        }
    }

    fn send_next(
        &mut self,
        handle: u32,
        channel: &mut Channel,
        outflow: &mut Outflow,
        desk: &mut Desk,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let Delivery { tag, ref message, redeliveries, .. } = self.waiting[0];
        let (front, before) = (&mut desk.scratch, output.remaining());
        front.clear();
        let rest = amqp::encode(message, (redeliveries, desk.now), desk.message_bytes, front);
        let (size, limit) = (front.len() + rest.len(), self.taste.message_bytes);
        if size > limit {
            let reason = format!("a message has {size} bytes, and this link takes only {limit}");
            return Err(TOO_LARGE.because(reason));
        }
        let label = Label { handle, delivery: outflow.next as u32, settled: self.taste.presettled };
        if size <= desk.frame_bytes - TRANSFER_BYTES {
            channel.transfer(label, false, output, |output| {
                output.bytes.extend_from_slice(front);
                output.share(&rest);
            });
            desk.delivered_bytes += output.remaining() - before;
        } else {
            let parts = [mem::take(front).into(), rest.into_owned()];
            outflow.partial = Some((self.id.number, label, parts));
            outflow.go_on(channel, desk, output);
        }
        desk.scratch.clear();
        desk.scratch.shrink_to(SCRATCH_BYTES);

        let previous = mem::replace(&mut self.previous, tag);
        if label.settled {
            desk.ack(ack(self.id, (tag, tag), Outcome::Consumed), previous);
        } else {
            let (id, link, expiry) = (outflow.next, self.id.number, message.expiry());
            outflow.unsettled.push_back(Unsettled { id, link, tag, previous, expiry });
            self.unsettled += 1;
        }
        self.waiting.pop_front();
        (outflow.next, self.taken) = (outflow.next + 1, self.taken + 1);
        (self.count, self.credit) = (self.count.wrapping_add(1), self.credit - 1);
        Ok(())
    }

    fn give_back(&mut self, desk: &mut Desk) {
        if let Some((first, last)) = self.waiting.front().zip(self.waiting.back()) {
            desk.tell(Command::Ack(ack(self.id, (first.tag, last.tag), Outcome::Unseen)));
            self.taken += mem::take(&mut self.waiting).len() as u64;
        }
    }

    /// Returns the command that closes it.
    pub fn stop(mut self, outflow: &mut Outflow, desk: &mut Desk) -> Command {
        let link = self.id.number;
        outflow.partial.take_if(|(own, ..)| *own == link);
        if self.unsettled > 0 {
            outflow.unsettled.retain(|it| it.link != link);
        }
        if self.unsettled == 0 || self.taste.releases {
            return Command::CloseConsumer(self.id, Seen::Nothing);
        }
        if desk.reports_seen {
            // With individual acks it reports nothing, but has seen all before the last.
            return Command::CloseConsumer(
                self.id,
                self.consumed.map_or(Seen::Nothing, Seen::UpTo),
            );
        }
        self.give_back(desk);
        Command::CloseConsumer(self.id, Seen::Unknown)
    }
}

pub fn ack(consumer: ConsumerId, (first, last): (Tag, Tag), outcome: Outcome) -> Ack {
    let (first, last) = (Some(DeliveryRef::Tag(first)), DeliveryRef::Tag(last));
    Ack { consumer, transaction: None, first, last, outcome, count: None }
}
