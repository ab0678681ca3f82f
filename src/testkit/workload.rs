//! Who sends what, and who should get it. The stress run and the simulation share this.

use std::fmt;

use fastrand::Rng;

use crate::message::{DEFAULT_PRIORITY, Timestamp};

/// Where readers take from: a queue, the queues of a pattern, or a durable subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Inbox {
    Shared,
    Ordered,
    Grouped,
    Moving,
    Wild,
    AllNews,
    ItalianNews,
}

impl Inbox {
    pub const ALL: [Self; 7] = {
        use Inbox::*;
        [Shared, Ordered, Grouped, Moving, Wild, AllNews, ItalianNews]
    };

    /// What its readers ask for.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Ordered => "ordered",
            Self::Grouped => "grouped",
            Self::Moving => "moving",
            Self::Wild => "wild.*",
            Self::AllNews => "news.>",
            Self::ItalianNews => "news.it.*",
        }
    }

    pub fn is_subscription(self) -> bool {
        matches!(self, Self::AllNews | Self::ItalianNews)
    }

    /// Readers that compete give back what they had prefetched, which then arrives late.
    pub fn keeps_order(self) -> bool {
        !matches!(self, Self::Shared | Self::Moving)
    }
}

/// A destination. Its inboxes are spelled out, so that the broker's matching is not its own judge.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub name: &'static str,
    pub inboxes: &'static [Inbox],
}

pub static ROUTES: [Route; 8] = [
    Route { name: "shared", inboxes: &[Inbox::Shared] },
    Route { name: "ordered", inboxes: &[Inbox::Ordered] },
    Route { name: "grouped", inboxes: &[Inbox::Grouped] },
    Route { name: "moving", inboxes: &[Inbox::Moving] },
    Route { name: "wild.cat", inboxes: &[Inbox::Wild] },
    Route { name: "wild.dog", inboxes: &[Inbox::Wild] },
    Route { name: "news.it.rome", inboxes: &[Inbox::AllNews, Inbox::ItalianNews] },
    Route { name: "news.fr.lyon", inboxes: &[Inbox::AllNews] },
];

impl Route {
    pub fn is_topic(&self) -> bool {
        self.inboxes[0].is_subscription()
    }
}

/// How a reader settles what it gets. One that has transactions also sends in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Acks,
    Commits,
    Prepares,
}

pub type Client = &'static str;

pub const PRODUCERS: [Client; 3] = ["producer 1", "producer 2", "producer 3"];

pub const READERS: [(Client, Inbox, Style); 12] = [
    ("consumer 1", Inbox::Shared, Style::Acks),
    ("consumer 2", Inbox::Shared, Style::Acks),
    ("sole consumer", Inbox::Ordered, Style::Acks),
    ("group consumer 1", Inbox::Grouped, Style::Acks),
    ("group consumer 2", Inbox::Grouped, Style::Acks),
    ("group consumer 3", Inbox::Grouped, Style::Acks),
    ("mover 1", Inbox::Moving, Style::Commits),
    ("mover 2", Inbox::Moving, Style::Commits),
    ("XA mover", Inbox::Moving, Style::Prepares),
    ("wildcard consumer", Inbox::Wild, Style::Acks),
    ("subscriber 1", Inbox::AllNews, Style::Acks),
    ("subscriber 2", Inbox::ItalianNews, Style::Acks),
];

/// A letter's number. They rise in the order of sending.
pub type LetterId = u64;

/// A message of the workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Letter {
    pub id: LetterId,
    pub sender: Client,
    pub route: &'static Route,
    pub persistent: bool,
    pub priority: u8,
    pub group: Option<u8>,
    pub expires: Option<Timestamp>,
    /// It is scheduled for this time.
    pub due: Option<Timestamp>,
}

impl Letter {
    pub fn plain(id: LetterId, sender: Client, route: &'static Route) -> Self {
        let (persistent, priority) = (true, DEFAULT_PRIORITY);
        Self { id, sender, route, persistent, priority, group: None, expires: None, due: None }
    }

    pub fn random(id: LetterId, sender: Client, now: Timestamp, rng: &mut Rng) -> Self {
        let mut letter = Self::plain(id, sender, &ROUTES[rng.usize(..ROUTES.len())]);
        letter.persistent = !one_in(8, rng);
        if one_in(6, rng) {
            letter.priority = rng.u8(..10);
        }
        if letter.route.inboxes == [Inbox::Grouped] {
            letter.group = Some(rng.u8(..12));
        }
        match rng.u8(..24) {
            0 => letter.expires = Some(now + rng.u64(1..60)),
            1 => letter.expires = Some(now + DAY_MILLIS),
            2 => letter.due = Some(now + rng.u64(1..400)),
            _ => {}
        }
        letter
    }
}

const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

impl fmt::Display for Letter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {} to {} (priority {}", self.id, self.route.name, self.priority)?;
        self.group.iter().try_for_each(|group| write!(f, ", group {group}"))?;
        self.expires.iter().try_for_each(|_| write!(f, ", expiring"))?;
        self.due.iter().try_for_each(|_| write!(f, ", scheduled"))?;
        f.write_str(if self.persistent { ")" } else { ", not persistent)" })
    }
}

/// What a reader does with a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Settlement {
    Ack,
    /// A nack, or a rollback.
    Fail,
    /// Straight to the dead-letter queue.
    Reject,
}

impl Settlement {
    /// Some letters are poison: every attempt at them fails.
    pub fn random(letter: LetterId, rng: &mut Rng) -> Self {
        match rng.u8(..100) {
            _ if letter.is_multiple_of(101) => Self::Fail,
            0 => Self::Reject,
            1..8 => Self::Fail,
            _ => Self::Ack,
        }
    }
}

pub fn one_in(chances: u32, rng: &mut Rng) -> bool {
    rng.u32(..chances) == 0
}
