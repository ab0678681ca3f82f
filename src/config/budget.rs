//! A sum of memory over all connections.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Each connection has this much whatever the others hold, so that a small client is always served.
const FREE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<AtomicUsize>);

/// One connection's part, which it gives back when it is dropped.
#[derive(Debug)]
pub struct Stake {
    budget: Budget,
    counted: usize,
}

impl Budget {
    pub fn stake(&self) -> Stake {
        Stake { budget: self.clone(), counted: 0 }
    }
}

impl Stake {
    /// Notes what the connection holds now. If that is more than before, it returns the sum to
    /// check against the limit, and otherwise 0.
    pub fn hold(&mut self, bytes: usize) -> usize {
        let counted = bytes.saturating_sub(FREE_BYTES);
        let before = std::mem::replace(&mut self.counted, counted);
        if counted > before {
            return self.budget.0.fetch_add(counted - before, Relaxed) + counted - before;
        }
        if counted < before {
            self.budget.0.fetch_sub(before - counted, Relaxed);
        }
        0
    }
}

impl Drop for Stake {
    fn drop(&mut self) {
        self.hold(0);
    }
}
