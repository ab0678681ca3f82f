//! Events to frames.

use std::{collections::VecDeque, fmt::Display, sync::Arc};

use bytes::{Buf, Bytes};

use super::{
    Disconnect, Farewell, Phase, Stomp,
    head::Version,
    message::Payload,
    receipts::Owed,
    requests::unanswered,
    subscriptions::{AckMode, Held, Run},
};
use crate::{
    command::{Advisory, Delivery, Event, Outcome, Receipt, Refusal, Request, Tag},
    message::{Message, Text},
    protocol::{Output, advisory},
};

/// No more messages are written while this much is waiting for the socket.
const AHEAD_BYTES: usize = 256 << 10;

/// What becomes a MESSAGE.
pub enum Item {
    Delivery(Delivery),
    Advisory(Arc<Message>, Arc<Advisory>),
    EndOfBrowsing,
}

/// Deliveries that need no ACK. They are consumed once the socket has taken their last byte.
#[derive(Default)]
pub struct Unsent {
    /// The bytes of all messages so far. Other frames only make these seem to leave later.
    written: u64,
    /// Each with where it ends, and its subscription.
    deliveries: VecDeque<(u64, i64, Tag)>,
}

impl Unsent {
    pub fn acknowledge_sent(&mut self, output: &Output, requests: &mut Vec<Request>) {
        self.acknowledge(self.written.saturating_sub(output.remaining() as u64), requests);
    }

    /// Before a consumer closes: what has been written still goes out.
    pub fn acknowledge_all(&mut self, requests: &mut Vec<Request>) {
        self.acknowledge(self.written, requests);
    }

    fn acknowledge(&mut self, sent: u64, requests: &mut Vec<Request>) {
        while let Some((_, subscription, last)) = self.deliveries.pop_front_if(|it| it.0 <= sent) {
            if !self.deliveries.front().is_some_and(|next| next.0 <= sent && next.1 == subscription)
            {
                let run = Run { subscription, first: None, last };
                requests.push(unanswered(run.ack(Outcome::Consumed, None)));
            }
        }
    }
}

impl Stomp {
    pub(super) fn take_event(&mut self, event: Event, output: &mut Output) {
        match event {
            Event::Deliveries(to, all) => {
                self.queue(to.number, all.into_iter().map(Item::Delivery))
            }
            Event::Advisory(to, message, about) => {
                self.queue(to.number, [Item::Advisory(message, about)]);
            }
            Event::Empty(to) => self.queue(to.number, [Item::EndOfBrowsing]),
            Event::Reply(receipt, result) => self.reply(receipt, result.map(drop), output),
            Event::Failed(refusal) => self.refuse(Receipt(0), None, refusal),
            Event::Closed(Refusal { reason, .. }) => match &self.phase {
                Phase::Closing(Farewell { error: Some(earlier), receipt, .. }) => {
                    self.writer.error(earlier, receipt.as_deref(), output);
                }
                _ => self.writer.error(&reason, None, output),
            },
        }
    }

    fn queue(&mut self, number: i64, items: impl IntoIterator<Item = Item>) {
        match self.subscriptions.get(number).map(|it| &mut it.early) {
            Some(Some(early)) => early.extend(items),
            Some(None) => self.waiting.extend(items.into_iter().map(|item| (number, item))),
            None => {}
        }
    }

    fn reply(&mut self, receipt: Receipt, result: Result<(), Refusal>, output: &mut Output) {
        if let Phase::Closing(Farewell { disconnect, .. }) = &mut self.phase
            && *disconnect == Disconnect::Asked(receipt)
        {
            *disconnect = Disconnect::Done;
        }
        match (self.receipts.take(receipt), result) {
            (None, _) | (Some(Owed::OnlyError(_)), Ok(())) => {}
            (Some(owed), Err(refusal)) => self.refuse(receipt, owed.id().cloned(), refusal),
            (Some(Owed::Connected), Ok(())) => self.connected(output),
            (Some(Owed::Receipt(id)), Ok(())) => self.writer.receipt(&id, output),
            (Some(Owed::Subscribed(id, number)), Ok(())) => {
                self.writer.receipt(&id, output);
                let early = self.subscriptions.get(number).and_then(|it| it.early.take());
                self.queue(number, early.unwrap_or_default());
            }
        }
    }

    /// The first refusal is about an earlier frame than any mistake or DISCONNECT that has been
    /// read since, so it takes their place.
    fn refuse(&mut self, refused: Receipt, receipt: Option<Text>, refusal: Refusal) {
        let disconnect = match &self.phase {
            Phase::Closing(Farewell { is_refusal: true, .. }) => return,
            Phase::Closing(farewell) => farewell.disconnect,
            _ => Disconnect::Due,
        };
        self.receipts.withhold_after(refused);
        let error = Some(refusal.reason);
        let farewell = Farewell { receipt, error, is_refusal: true, disconnect, is_behind: false };
        self.phase = Phase::Closing(farewell);
    }

    pub(super) fn write_waiting(&mut self, output: &mut Output) {
        while output.remaining() < AHEAD_BYTES
            && let Some((number, item)) = self.waiting.pop_front()
        {
            self.write_item(number, item, output);
        }
    }

    fn write_item(&mut self, number: i64, item: Item, output: &mut Output) {
        let (version, before) = (self.version(), output.remaining());
        // If it has ended, the broker has taken its messages back.
        let Some(subscription) = self.subscriptions.get(number) else { return };
        let (mode, browses) = (subscription.mode, subscription.browses);
        self.writer.start("MESSAGE").optional("subscription", subscription.id.as_deref());
        if version == Version::V12 && mode != AckMode::Auto {
            let tag = if let Item::Delivery(delivery) = &item { delivery.tag.0 } else { 0 };
            self.writer.shown("ack", format_args!("{number}-{tag}"));
        }
        match item {
            Item::EndOfBrowsing => {
                self.writer.shown("destination", self.names.show(&subscription.destination));
                self.writer.header("message-id", "ID:end").header("browser", "end");
                self.writer.finish(&Bytes::new(), true, output);
            }
            Item::Advisory(message, about) => {
                let payload = Payload::json(advisory::json(&about));
                self.write_message(&message, &message.id, 0, payload, output);
            }
            Item::Delivery(Delivery { tag, message, redeliveries, .. }) => {
                let payload = Payload::of(&message.body, self.message_bytes);
                let is_held = mode != AckMode::Auto && !browses;
                let name = (is_held && version < Version::V12)
                    .then(|| self.subscriptions.name_for(&message.id, (number, tag)));
                let shown = name.as_ref().map_or(&message.id as &dyn Display, |name| name);
                self.write_message(&message, shown, redeliveries, payload, output);
                self.unsent.written += (output.remaining() - before) as u64;
                if !is_held {
                    self.unsent.deliveries.push_back((self.unsent.written, number, tag));
                } else {
                    let id = name.map(|name| self.subscriptions.hash(&name));
                    self.subscriptions.hold(Held { subscription: number, tag, id });
                }
            }
        }
    }
}
