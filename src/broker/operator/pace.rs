//! Bulk work gives way to clients while they are busy, and runs flat out while they are not.

use std::{
    mem,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::time::sleep;

use super::Operator;

/// So it takes a tenth of the time at most.
const REST_PER_WORK: u32 = 9;
const LONGEST_REST: Duration = Duration::from_millis(500);
/// A rest ends once no client has asked for anything in this long.
const LULL: Duration = Duration::from_millis(2);

/// One step of bulk work.
pub struct Stint<'a> {
    began: Instant,
    traffic: &'a AtomicU64,
    seen: u64,
}

impl Operator {
    pub fn begin_stint(&self) -> Stint<'_> {
        let traffic = &self.hub.traffic;
        Stint { began: Instant::now(), traffic, seen: traffic.load(Relaxed) }
    }
}

impl Stint<'_> {
    pub async fn rest(mut self) {
        let end = Instant::now() + (self.began.elapsed() * REST_PER_WORK).min(LONGEST_REST);
        while self.has_new_traffic() && Instant::now() < end {
            sleep(LULL).await;
        }
    }

    fn has_new_traffic(&mut self) -> bool {
        mem::replace(&mut self.seen, self.traffic.load(Relaxed)) != self.seen
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn only_busy_clients_make_it_rest_and_not_for_ever() {
        let traffic = AtomicU64::new(0);
        let stint = || Stint { began: Instant::now() - LONGEST_REST, traffic: &traffic, seen: 0 };
        assert!(poll!(pin!(stint().rest())).is_ready());

        let (began, mut rest) = (Instant::now(), pin!(stint().rest()));
        loop {
            traffic.fetch_add(1, Relaxed);
            if poll!(&mut rest).is_ready() {
                break;
            }
            sleep(LULL).await;
        }
        assert!(began.elapsed() >= LONGEST_REST);
    }
}
