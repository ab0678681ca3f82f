//! The broker's time of day.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

/// The system's clock, which tests can put forward. Clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead_millis: Arc<AtomicU64>,
}

impl Clock {
    /// Milliseconds since the Unix epoch.
    pub fn now(&self) -> u64 {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        since_epoch.as_millis() as u64 + self.ahead_millis.load(Relaxed)
    }

    pub fn advance(&self, by: Duration) {
        self.ahead_millis.fetch_add(by.as_millis() as u64, Relaxed);
    }
}
