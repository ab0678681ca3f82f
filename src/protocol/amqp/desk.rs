//! What a connection's sessions share: the way to the broker, and the connection's terms.

use std::collections::BTreeSet;

use foldhash::HashMap;
use slab::Slab;

use super::{
    frames::{LEAST_FRAME_BYTES, Settlement},
    transactions::Transaction,
};
use crate::{
    command::{Ack, Command, DeliveryRef, Login, Receipt, Request, SessionId, Tag},
    config::{Clock, Limits},
    message::{Text, Timestamp},
};

/// What waits for a reply of the broker.
pub enum Owed {
    Nothing,
    Login,
    ClientId,
    Close,
    Session(SessionId, Due),
}

/// The same, within a session. A link goes by its number.
pub enum Due {
    End,
    Settlement(Settlement),
    /// A step of its attach or its detach.
    Link(i64),
    Delivery {
        link: i64,
        id: u32,
        settled: bool,
        purpose: Purpose,
    },
}

/// What one of the peer's deliveries was.
#[derive(Clone, Copy)]
pub enum Purpose {
    Send { transaction: Option<i64>, is_reply: bool },
    Declare(i64),
    Discharge { transaction: i64, commit: bool },
}

pub struct Desk {
    /// The connection's name in the broker.
    pub name: Text,
    pub message_bytes: usize,
    /// The largest frame that the peer takes.
    pub frame_bytes: usize,
    /// The peer gives an outcome to all that its application has seen, so the rest is unseen.
    pub reports_seen: bool,
    pub now: Timestamp,
    clock: Clock,
    pub requests: Vec<Request>,
    owed: Slab<Owed>,
    pub transactions: HashMap<i64, Transaction>,
    /// Those that have not been discharged, behind the numbers of their links.
    pub declared: BTreeSet<(i64, i64)>,
    last_id: i64,
    /// How much more its links may take.
    pub link_room: usize,
    /// Of the peer's messages that have not come whole yet.
    pub partial_bytes: usize,
    /// What has been written of deliveries since this was last looked at.
    pub delivered_bytes: usize,
    /// For the front of one message at a time.
    pub scratch: Vec<u8>,
}

impl Desk {
    pub fn new(limits: &Limits) -> Self {
        Self {
            name: Login::new_name(),
            message_bytes: limits.message_bytes,
            frame_bytes: LEAST_FRAME_BYTES,
            reports_seen: false,
            now: 0,
            clock: Clock::default(),
            requests: Vec::new(),
            owed: Slab::new(),
            transactions: HashMap::default(),
            declared: BTreeSet::new(),
            last_id: 0,
            link_room: limits.consumer_bytes_per_connection,
            partial_bytes: 0,
            delivered_bytes: 0,
            scratch: Vec::new(),
        }
    }

    pub fn read_clock(&mut self) {
        self.now = self.clock.now();
    }

    /// For a session, a link or a transaction. The peer's own numbers come again; these do not.
    pub fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn tell(&mut self, command: Command) {
        self.requests.push(Request { receipt: None, command });
    }

    pub fn ask(&mut self, command: Command, owed: Owed) {
        let receipt = Some(Receipt(self.owed.insert(owed) as u64));
        self.requests.push(Request { receipt, command });
    }

    pub fn redeem(&mut self, receipt: Receipt) -> Owed {
        self.owed.try_remove(receipt.0 as usize).unwrap_or(Owed::Nothing)
    }

    /// `previous` is the consumer's delivery before the one that the ack is for. Clients settle
    /// one by one, and a run of such acks becomes one.
    pub fn ack(&mut self, ack: Ack, previous: Tag) {
        match self.requests.last_mut() {
            Some(Request { receipt: None, command: Command::Ack(run) })
                if run.last == DeliveryRef::Tag(previous)
                    && (run.consumer, &run.transaction) == (ack.consumer, &ack.transaction)
                    && run.outcome == ack.outcome =>
            {
                run.last = ack.last;
            }
            _ => self.tell(Command::Ack(ack)),
        }
    }
}
