//! A connection as the rest of the broker knows it.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime},
};

use actix::{Addr, WeakAddr};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{access::Identity, session::Session};
use crate::command::{Origin, Outbox, Refusal, Tag};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Open,
    Closing,
    Gone,
}

pub struct Peer {
    pub id: u64,
    pub outbox: Outbox,
    /// `None` if it is made by the program that embeds the broker.
    pub origin: Option<Origin>,
    /// Of its latest login.
    pub identity: Mutex<Option<Identity>>,
    #[cfg(feature = "admin")]
    pub since: crate::message::Timestamp,
    sessions: Mutex<Vec<WeakAddr<Session>>>,
    is_transacting: AtomicBool,
    phase: watch::Sender<Phase>,
    next_tag: AtomicU64,
}

impl Peer {
    pub fn new(id: u64, outbox: Outbox, origin: Option<Origin>) -> Self {
        // A client that reconnects may still ack what it got before: no tag may come again.
        // The time of day is read once, since it may be set back.
        static START: LazyLock<(SystemTime, Instant)> =
            LazyLock::new(|| (SystemTime::now(), Instant::now()));
        let time = START.0 + START.1.elapsed();
        let nanos =
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        Self {
            id,
            outbox,
            origin,
            identity: Mutex::default(),
            #[cfg(feature = "admin")]
            since: nanos / 1_000_000,
            sessions: Mutex::default(),
            is_transacting: false.into(),
            phase: watch::Sender::new(Phase::Open),
            next_tag: (nanos + 1).into(),
        }
    }

    /// The first of `count` new tags.
    pub fn tags(&self, count: usize) -> Tag {
        Tag(self.next_tag.fetch_add(count as u64, Relaxed))
    }

    pub fn add_session(&self, session: &Addr<Session>) {
        let mut sessions = self.sessions.lock();
        if sessions.len() == sessions.capacity() {
            sessions.retain(|session| session.upgrade().is_some());
        }
        sessions.push(session.downgrade());
    }

    #[cfg(feature = "admin")]
    pub fn sessions(&self) -> Vec<Addr<Session>> {
        self.sessions.lock().iter().filter_map(WeakAddr::upgrade).collect()
    }

    /// Whether it has a transaction open.
    #[cfg(feature = "admin")]
    pub fn is_transacting(&self) -> bool {
        self.is_transacting.load(Relaxed)
    }

    pub fn set_transacting(&self, is: bool) {
        self.is_transacting.store(is, Relaxed);
    }

    pub fn close(&self, reason: Refusal) {
        self.outbox.close(reason);
        self.enter(Phase::Closing);
    }

    /// It has given back all that it held.
    pub fn finish(&self) {
        self.enter(Phase::Gone);
    }

    pub fn is_closing(&self) -> bool {
        *self.phase.borrow() >= Phase::Closing
    }

    pub async fn closing(&self) {
        self.reached(Phase::Closing).await;
    }

    pub async fn gone(&self) {
        self.reached(Phase::Gone).await;
    }

    fn enter(&self, next: Phase) {
        self.phase.send_modify(|phase| *phase = next.max(*phase));
    }

    async fn reached(&self, wanted: Phase) {
        let _ = self.phase.subscribe().wait_for(|phase| *phase >= wanted).await;
    }
}
