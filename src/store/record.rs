//! What a store keeps beside messages. Postcard is positional: a change here is a new format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BacklogId, LANES, Ticket};
use crate::message::{Destination, Message, Text, Timestamp};

/// Each run has this many bits of ids to itself.
pub const RUN_BITS: u32 = 40;

/// A number for each lane.
pub type Lanes = [u64; LANES];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Queue(Destination),
    Subscription(Subscription),
}

/// A durable or shared subscription.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub client_id: Option<Text>,
    pub name: Text,
    pub topic: Destination,
    pub selector: Option<Text>,
    pub no_local: bool,
    pub shared: bool,
    /// The user who made it.
    pub owner: Option<Text>,
}

/// Sums up a backlog's kept messages, so that starting reads none of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub counts: Lanes,
    pub bytes: u64,
    /// Above the number of every message.
    pub tails: Lanes,
    /// Messages below it may have been delivered without that being recorded.
    pub horizon: Lanes,
    /// No message expires before this.
    pub first_expiry: Option<Timestamp>,
}

impl Tally {
    /// For a start: what has not been sent yet has not been delivered. Returns whether it changed.
    pub(super) fn lower_horizon(&mut self) -> bool {
        let stored = self.horizon;
        self.horizon = std::array::from_fn(|lane| stored[lane].min(self.tails[lane]));
        self.horizon != stored
    }
}

/// The work of a prepared XA branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub sends: Vec<Arc<Message>>,
    pub acks: Vec<(BacklogId, Ticket)>,
    /// Its client may send the same messages again.
    pub resends: bool,
    /// The user who started it.
    pub owner: Option<Text>,
}

impl Branch {
    /// Stands for a branch that is not prepared yet and has acks. A failover client that replays
    /// it after a crash leaves those out, so it must not be allowed to commit.
    pub const UNREPLAYABLE: Self =
        Self { sends: Vec::new(), acks: Vec::new(), resends: true, owner: None };
}

/// When a scheduled message fires, and its number among those of that moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    pub time: Timestamp,
    pub id: u64,
}

impl Due {
    /// No later than any schedule of this time.
    pub const fn at(time: Timestamp) -> Self {
        Self { time, id: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub message: Arc<Message>,
    pub recurrence: Option<Recurrence>,
}

/// How a scheduled message comes again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    /// Starts a round of deliveries each time that it matches.
    pub cron: Option<String>,
    /// From the start of a round to its first delivery.
    pub delay_millis: u64,
    pub period_millis: u64,
    /// Deliveries in a round after the first; `None` has no end.
    pub repeats: Option<u64>,
    /// Deliveries so far in this round.
    pub fired: u64,
}
