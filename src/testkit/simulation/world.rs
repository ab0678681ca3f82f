//! What the simulation's clients share: the broker, the clock, the dice and the history.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;

use super::{disk::Disk, machine::Machine};
use crate::{
    message::{Destination, Message, MessageId, ProducerId, Timestamp},
    testkit::{
        history::{Event, History, Outcome, Work},
        workload::{Client, Letter, LetterId, one_in},
    },
};

/// Any time will do but 0, which stands for "never".
const DAWN: Timestamp = 1_000_000;

pub struct World {
    pub machine: Machine,
    pub history: History,
    pub rng: Rng,
    pub now: Timestamp,
    /// Once it is false nothing more is sent, and nothing goes wrong.
    pub is_stormy: bool,
    /// Work whose client waits for the answer.
    pub awaited: BTreeSet<Work>,
    serial: u64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            machine: Machine::start(Disk::default()),
            history: History::default(),
            rng: Rng::with_seed(seed),
            now: DAWN,
            is_stormy: true,
            awaited: BTreeSet::new(),
            serial: 0,
        }
    }

    pub fn record(&mut self, event: Event) {
        self.history.record(self.now, event);
    }

    /// A number that never comes again.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// True once in so many times, until the storm is over.
    pub fn misbehaves(&mut self, chances: u32) -> bool {
        one_in(chances, &mut self.rng) && self.is_stormy
    }

    /// Does nothing if the client has stopped waiting.
    pub fn answer(&mut self, work: Work, outcome: Outcome) {
        if self.awaited.remove(&work) {
            self.record(Event::Ended(work, outcome));
        }
    }

    /// Makes up a message and records it as sent. `sequences` counts the sender's messages, the
    /// persistent ones apart, as the Rust client does.
    pub fn write(&mut self, sender: Client, work: Work, sequences: &mut [i64; 2]) -> Arc<Message> {
        // The scheduler is no state machine, so there is none here.
        let letter =
            Letter { due: None, ..self.history.new_letter(sender, self.now, &mut self.rng) };
        self.record(Event::Sent(work, letter));
        let Letter { id, route, persistent, priority, group, expires, .. } = letter;
        let sequence = &mut sequences[usize::from(persistent)];
        *sequence += 1;
        let producer =
            ProducerId { connection: sender.into(), session: 1, number: persistent.into() };
        let message_id = MessageId { producer, sequence: *sequence, text: None };
        Arc::new(Message {
            correlation_id: Some(id.to_string().into()),
            group: group.map(|group| group.to_string().into()),
            expiration: expires.unwrap_or(0),
            persistent,
            priority,
            ..Message::new(message_id, Destination::queue(route.name))
        })
    }
}

pub fn letter_of(message: &Message) -> LetterId {
    message.correlation_id.as_ref().and_then(|id| id.parse().ok()).unwrap_or(0)
}
