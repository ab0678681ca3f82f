//! Figures that one actor keeps and others read.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::command::Counters;

/// A destination's counters. A topic's are shared by its subscriptions.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Counters>>);

impl Meter {
    pub fn read(&self) -> Counters {
        *self.0.lock()
    }

    pub fn count_publish(&self) {
        self.0.lock().enqueued += 1;
    }

    /// Replaces one backlog's share.
    pub fn update(&self, before: Counters, after: Counters) {
        let mut sum = self.0.lock();
        *sum = sum.zip(after, u64::wrapping_add).zip(before, u64::wrapping_sub);
    }
}

/// How much has ever left a backlog. The journal knows how much went in.
#[derive(Default)]
pub struct Outflow {
    messages: AtomicU64,
    bytes: AtomicU64,
}

impl Outflow {
    pub fn set(&self, messages: u64, bytes: u64) {
        self.messages.store(messages, Relaxed);
        self.bytes.store(bytes, Relaxed);
    }

    pub fn read(&self) -> (u64, u64) {
        (self.messages.load(Relaxed), self.bytes.load(Relaxed))
    }
}
