//! Slows down the guessing of passwords, without letting a guesser lock a user out elsewhere.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use tokio::time::Instant;

use crate::command::{Cause, Refusal};

/// Past this many accounts, the half that is nearest to being forgiven is forgotten.
const ACCOUNTS: usize = 100_000;

/// So many failures may come at once, and one is forgiven in each period.
#[derive(Clone, Copy)]
struct Allowance {
    failures: u32,
    period: Duration,
}

const AS_ONE_USER: Allowance = Allowance { failures: 10, period: Duration::from_secs(6) };
const AS_ANY_USER: Allowance = Allowance { failures: 100, period: Duration::from_millis(500) };

#[derive(Default)]
pub struct Throttle {
    /// When all of an account's failures will have been forgiven.
    forgiven_at: HashMap<u64, Instant>,
}

impl Throttle {
    pub fn check(&self, address: Option<IpAddr>, user: &str, now: Instant) -> Result<(), Refusal> {
        let waits = self.accounts(address, user).map(|(key, Allowance { failures, period })| {
            let debt = self.forgiven_at.get(&key).map_or(Duration::ZERO, |time| *time - now);
            debt.saturating_sub(period * (failures - 1))
        });
        match waits[0].max(waits[1]) {
            Duration::ZERO => Ok(()),
            wait => Err(Cause::Full.because(format!(
                "too many logins from this address have failed: try again in {} s",
                wait.as_secs_f64().ceil()
            ))),
        }
    }

    pub fn count_failure(&mut self, address: Option<IpAddr>, user: &str, now: Instant) {
        if self.forgiven_at.len() >= ACCOUNTS {
            let mut times: Vec<_> = self.forgiven_at.values().copied().collect();
            let middle = *times.select_nth_unstable(ACCOUNTS / 2).1;
            self.forgiven_at.retain(|_, time| *time > middle);
        }
        for (key, allowance) in self.accounts(address, user) {
            let time = self.forgiven_at.entry(key).or_insert(now);
            *time = now.max(*time) + allowance.period;
        }
    }

    fn accounts(&self, address: Option<IpAddr>, user: &str) -> [(u64, Allowance); 2] {
        // One IPv6 host can have a whole /64.
        let host = address.map(|address| match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        });
        let key = |user| self.forgiven_at.hasher().hash_one((host, user));
        [(key(Some(user)), AS_ONE_USER), (key(None), AS_ANY_USER)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(throttle: &mut Throttle, address: &str, user: &str, now: Instant) -> bool {
        let address = Some(address.parse().unwrap());
        let is_let_in = throttle.check(address, user, now).is_ok();
        if is_let_in {
            throttle.count_failure(address, user, now);
        }
        is_let_in
    }

    #[test]
    fn ten_guesses_are_free_and_then_one_in_six_seconds() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let mut guesses = |seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..1000).filter(|_| guess(&mut throttle, "127.0.0.1", "anna", now)).count()
        };
        assert_eq!([0, 5, 6, 18, 1000].map(&mut guesses), [10, 0, 1, 2, 10]);
    }

    #[test]
    fn a_guesser_locks_out_no_other_user_and_no_other_host() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        while guess(&mut throttle, "fd00::1", "anna", now) {}
        assert!(!guess(&mut throttle, "fd00::2", "anna", now));
        assert!(guess(&mut throttle, "fd00::1", "bruno", now));
        assert!(guess(&mut throttle, "fd00:0:0:1::1", "anna", now));
    }

    #[test]
    fn trying_many_names_is_throttled_too() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        let tried = (0..1000).filter(|it| guess(&mut throttle, "::1", &it.to_string(), now));
        assert_eq!(tried.count(), 100);
    }

    #[test]
    fn memory_is_bounded() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        for host in 0..ACCOUNTS as u32 {
            throttle.count_failure(Some(IpAddr::V4(host.into())), "anna", now);
            assert!(throttle.forgiven_at.len() <= ACCOUNTS + 1);
        }
    }
}
