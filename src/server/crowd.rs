//! Counts the sockets of all listeners. Those that have not logged in give way to newer ones, so
//! that silent peers can keep no client out.

use std::{cell::Cell, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::config::Budget;

/// How many sockets may be waiting to log in. A Java client does so only when it is first used.
const STRANGERS: usize = 16_384;

pub struct Crowd {
    seats: Arc<Semaphore>,
    strangers: Mutex<Strangers>,
    incoming: (Budget, usize),
}

#[derive(Default)]
struct Strangers {
    by_arrival: BTreeMap<u64, oneshot::Sender<()>>,
    arrivals: u64,
}

/// One socket's place, which is free again once it is dropped.
pub struct Seat {
    crowd: Arc<Crowd>,
    /// Until the login.
    arrival: Cell<Option<u64>>,
    _permit: OwnedSemaphorePermit,
}

/// Gets a value if the socket must give way.
pub type Eviction = oneshot::Receiver<()>;

impl Crowd {
    pub fn new(seats: usize, incoming_bytes: usize) -> Arc<Self> {
        let seats = Arc::new(Semaphore::new(seats.min(Semaphore::MAX_PERMITS)));
        Arc::new(Self {
            seats,
            strangers: Mutex::default(),
            incoming: (Budget::default(), incoming_bytes),
        })
    }

    /// `None` if all seats are taken by clients that have logged in.
    pub async fn admit(self: &Arc<Self>) -> Option<(Seat, Eviction)> {
        let permit = match self.seats.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => {
                self.strangers.lock().evict_oldest()?;
                self.seats.clone().acquire_owned().await.ok()?
            }
        };
        let (evict, eviction) = oneshot::channel();
        let strangers = &mut *self.strangers.lock();
        if strangers.by_arrival.len() == STRANGERS {
            strangers.evict_oldest();
        }
        strangers.arrivals += 1;
        strangers.by_arrival.insert(strangers.arrivals, evict);
        let arrival = Some(strangers.arrivals).into();
        Some((Seat { crowd: self.clone(), arrival, _permit: permit }, eviction))
    }
}

impl Strangers {
    fn evict_oldest(&mut self) -> Option<()> {
        self.by_arrival.pop_first().map(|(_, evict)| _ = evict.send(()))
    }
}

impl Seat {
    /// The unfinished input of all sockets, and its limit.
    pub fn incoming(&self) -> &(Budget, usize) {
        &self.crowd.incoming
    }

    /// From now on it gives way to nobody.
    pub fn keep(&self) {
        if let Some(arrival) = self.arrival.take() {
            self.crowd.strangers.lock().by_arrival.remove(&arrival);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.keep();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_so_many_may_wait_to_log_in() {
        let (crowd, mut all) = (Crowd::new(usize::MAX, 0), Vec::new());
        for place in 0..STRANGERS + 2 {
            all.push(crowd.admit().await.unwrap());
            if place == 0 {
                all[0].0.keep();
            }
        }
        let evicted = (0..all.len()).filter(|&place| all[place].1.try_recv().is_ok());
        assert_eq!(evicted.collect::<Vec<_>>(), [1]);
    }
}
