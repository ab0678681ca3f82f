//! What a run's clients share: the history, the phase, and how letters travel as messages.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use super::super::{
    history::{Event, History},
    relay::Relay,
    workload::{Client, Inbox, Letter, LetterId},
};
use crate::{Destination, Message, Priority, Received, Value, config::Clock, message::Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Storm,
    /// Nothing more is sent, and readers take all that is left.
    Drain,
    Over,
}

pub struct Stage {
    pub history: RefCell<History>,
    pub phase: Cell<Phase>,
    /// Keeps this run's names apart from all else on the broker.
    pub run: String,
    clock: Clock,
}

impl Stage {
    pub fn new() -> Self {
        let clock = Clock::default();
        let run = format!("stress-{:x}-{:x}", clock.now(), fastrand::u32(..));
        Self { history: RefCell::default(), phase: Cell::default(), run, clock }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn record(&self, event: Event) {
        self.history.borrow_mut().record(self.now(), event);
    }

    pub fn is_stormy(&self) -> bool {
        self.phase.get() == Phase::Storm
    }

    pub fn destination(&self, name: &str, is_topic: bool) -> Destination {
        let name = format!("{}.{name}", self.run);
        if is_topic { Destination::topic(name) } else { Destination::queue(name) }
    }

    /// The client adds the times to its own clock, so neither is earlier than the letter says.
    pub fn message(&self, letter: &Letter, now: Timestamp) -> Message {
        let mut message = Message::bytes(body(letter.id))
            .property("run", self.run.as_str())
            .property("letter", letter.id as i64)
            .persistent(letter.persistent)
            .priority(Priority::new(letter.priority));
        if let Some(group) = letter.group {
            message = message.group(group.to_string());
        }
        if let Some(time) = letter.expires {
            message = message.time_to_live(Duration::from_millis(time - now));
        }
        message.delay(Duration::from_millis(letter.due.map_or(0, |time| time - now)))
    }

    /// Which letter this is. A damaged one is none that was sent.
    pub fn read(&self, client: Client, message: &Received) -> LetterId {
        match message.property("letter") {
            Some(Value::Long(id)) if message.bytes().is_ok_and(|it| it == body(id as u64)) => {
                id as u64
            }
            _ => {
                self.record(Event::Complaint(client, format!("{} is damaged", message.id())));
                0
            }
        }
    }
}

/// Mostly small, and now and then larger than a read buffer.
fn body(id: LetterId) -> Vec<u8> {
    let times = if id.is_multiple_of(499) { 40_000 } else { id * 31 % 128 };
    id.to_be_bytes().repeat(times as usize + 1)
}

/// A client's way to the broker.
pub struct Wire {
    pub client: Client,
    pub reads: Option<Inbox>,
    pub relay: Relay,
    /// The last of the relay's links that was dropped, or lost its broker.
    broken: Cell<u64>,
}

impl Wire {
    pub fn new(client: Client, reads: Option<Inbox>, relay: Relay) -> Self {
        Self { client, reads, relay, broken: Cell::new(0) }
    }

    /// The number of the present link, unless that is broken.
    pub fn link(&self) -> Option<u64> {
        Some(self.relay.links()).filter(|&link| link > self.broken.get())
    }

    pub fn note_broken(&self) {
        self.broken.set(self.relay.links());
    }
}
