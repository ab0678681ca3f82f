//! A connection's subscriptions, and the deliveries that its client has yet to answer.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
};

use foldhash::HashMap;

use super::{SESSION, events::Item};
use crate::{
    command::{Ack, Command, ConsumerId, DeliveryRef, Outcome, Seen, Tag, TransactionId},
    message::{Destination, MessageId, Text},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AckMode {
    Auto,
    /// An answer covers all earlier messages too.
    Client,
    Individual,
}

pub struct Subscription {
    /// Only 1.0 can do without.
    pub id: Option<Text>,
    pub destination: Destination,
    pub mode: AckMode,
    pub browses: bool,
    /// What has come for it while its receipt is owed.
    pub early: Option<Vec<Item>>,
    /// With the hash of each message's id, where acks go by that.
    pub held: BTreeMap<Tag, Option<u64>>,
}

/// A delivery that the client has not answered.
#[derive(Clone, Copy)]
pub struct Held {
    pub subscription: i64,
    pub tag: Tag,
    pub id: Option<u64>,
}

/// The deliveries that one ACK or NACK covers.
#[derive(Clone, Copy)]
pub struct Run {
    pub subscription: i64,
    pub first: Option<Tag>,
    pub last: Tag,
}

impl Run {
    pub fn ack(self, outcome: Outcome, transaction: Option<TransactionId>) -> Command {
        let (first, last) = (self.first.map(DeliveryRef::Tag), DeliveryRef::Tag(self.last));
        Command::Ack(Ack {
            consumer: consumer(self.subscription),
            transaction,
            first,
            last,
            outcome,
            count: None,
        })
    }
}

pub fn consumer(number: i64) -> ConsumerId {
    ConsumerId { session: SESSION, number }
}

/// They go by the numbers of their consumers.
#[derive(Default)]
pub struct Subscriptions {
    all: HashMap<i64, Subscription>,
    by_id: HashMap<Text, i64>,
    by_destination: BTreeSet<(Destination, i64)>,
    by_message: BTreeSet<(u64, i64, Tag)>,
    hasher: RandomState,
}

impl Subscriptions {
    pub fn add(&mut self, number: i64, subscription: Subscription) {
        self.by_id.extend(subscription.id.clone().map(|id| (id, number)));
        self.by_destination.insert((subscription.destination.clone(), number));
        self.all.insert(number, subscription);
    }

    /// Says what its client may have seen.
    pub fn remove(&mut self, number: i64) -> Seen {
        let Some(gone) = self.all.remove(&number) else { return Seen::Nothing };
        gone.id.map(|id| self.by_id.remove(&id));
        self.by_destination.remove(&(gone.destination, number));
        for (&tag, id) in &gone.held {
            id.map(|id| self.by_message.remove(&(id, number, tag)));
        }
        if gone.held.is_empty() { Seen::Nothing } else { Seen::Unknown }
    }

    /// What the client may have seen of them all.
    pub fn seen(&self) -> Seen {
        if self.all.values().all(|it| it.held.is_empty()) { Seen::Nothing } else { Seen::Unknown }
    }

    pub fn get(&mut self, number: i64) -> Option<&mut Subscription> {
        self.all.get_mut(&number)
    }

    pub fn with_id(&self, id: &str) -> Option<i64> {
        self.by_id.get(id).copied()
    }

    pub fn first_to(&self, destination: &Destination) -> Option<i64> {
        let (found, number) = self.by_destination.range((destination.clone(), 0)..).next()?;
        (found == destination).then_some(*number)
    }

    pub fn hash(&self, message_id: &str) -> u64 {
        self.hasher.hash_one(message_id)
    }

    /// The oldest delivery of this message that is held, by the subscription if one is named.
    pub fn holder(&self, message_id: &str, subscription: Option<i64>) -> Option<(i64, Tag)> {
        let id = self.hash(message_id);
        let from = (id, subscription.unwrap_or(0), Tag(0));
        let to = (id, subscription.unwrap_or(i64::MAX), Tag(u64::MAX));
        self.by_message.range(from..=to).next().map(|&(_, number, tag)| (number, tag))
    }

    /// The `message-id` of a delivery that is answered by it. Senders can repeat their own ids,
    /// and an answer must not go to another message.
    pub fn name_for(&self, id: &MessageId, (subscription, tag): (i64, Tag)) -> String {
        let name = id.to_string();
        match id.text.is_some() && self.holder(&name, Some(subscription)).is_some() {
            true => format!("{name}#{}", tag.0),
            false => name,
        }
    }

    pub fn hold(&mut self, Held { subscription, tag, id }: Held) {
        if let Some(holder) = self.all.get_mut(&subscription) {
            holder.held.insert(tag, id);
            self.by_message.extend(id.map(|id| (id, subscription, tag)));
        }
    }

    /// Lets go of all that an answer to this delivery covers, unless it is not held.
    pub fn release(
        &mut self,
        (subscription, last): (i64, Tag),
        mut each: impl FnMut(Held),
    ) -> Option<Run> {
        let holder = self.all.get_mut(&subscription).filter(|it| it.held.contains_key(&last))?;
        let first = match holder.mode {
            AckMode::Client => *holder.held.first_key_value()?.0,
            _ => last,
        };
        for (tag, id) in holder.held.extract_if(first..=last, |_, _| true) {
            id.map(|id| self.by_message.remove(&(id, subscription, tag)));
            each(Held { subscription, tag, id });
        }
        Some(Run { subscription, first: Some(first), last })
    }
}
