//! The broker's time of day.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use nix::time::ClockId;

/// It cannot be set, and it goes on while the machine is suspended.
#[cfg(target_os = "linux")]
const STEADY: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const STEADY: ClockId = ClockId::CLOCK_MONOTONIC;

/// A smaller step of the system's clock is no jump.
const TOLERANCE_MILLIS: i64 = 1000;

/// How long a jump must last to be believed.
const PROBATION_MILLIS: i64 = 600_000;

/// The system's clock, which tests can put forward. Clones show the same time.
///
/// A message that has expired is gone for good, so after a jump this shows the earlier of the new
/// time and the old one, until the jump has lasted ten minutes.
#[derive(Clone, Debug)]
pub struct Clock(Arc<State>);

#[derive(Debug)]
struct State {
    /// From the steady clock to the time of day that is believed.
    offset: AtomicI64,
    /// When the system's clock was first seen to differ from that, or 0.
    doubted_since: AtomicI64,
    ahead_millis: AtomicU64,
}

impl Default for Clock {
    fn default() -> Self {
        let (system, steady) = read();
        Self::at(system, steady)
    }
}

impl Clock {
    fn at(system: i64, steady: i64) -> Self {
        let offset = (system - steady).into();
        Self(Arc::new(State { offset, doubted_since: 0.into(), ahead_millis: 0.into() }))
    }

    /// Milliseconds since the Unix epoch.
    pub fn now(&self) -> u64 {
        let (system, steady) = read();
        self.judge(system, steady) as u64 + self.0.ahead_millis.load(Relaxed)
    }

    pub fn advance(&self, by: Duration) {
        self.0.ahead_millis.fetch_add(by.as_millis() as u64, Relaxed);
    }

    fn judge(&self, system: i64, steady: i64) -> i64 {
        let State { offset, doubted_since, .. } = &*self.0;
        let (believed, since) = (steady + offset.load(Relaxed), doubted_since.load(Relaxed));
        let has_jumped = (system - believed).abs() > TOLERANCE_MILLIS;
        if has_jumped && since == 0 {
            tracing::warn!("the system's clock has jumped by {} s", (system - believed) / 1000);
            doubted_since.store(steady, Relaxed);
        }
        if has_jumped && (since == 0 || steady - since < PROBATION_MILLIS) {
            return system.min(believed);
        }
        if since != 0 {
            offset.store(system - steady, Relaxed);
            doubted_since.store(0, Relaxed);
        }
        system
    }
}

/// The system's clock and the steady one, in milliseconds.
fn read() -> (i64, i64) {
    let system = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let steady = Duration::from(STEADY.now().expect("the system has this clock"));
    (system.as_millis() as i64, steady.as_millis() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 1_800_000_000_000;
    const DAY: i64 = 86_400_000;

    #[test]
    fn a_jump_forward_is_believed_only_once_it_has_lasted() {
        let clock = Clock::at(NOON, 0);
        assert_eq!(clock.judge(NOON + DAY + 5, 5), NOON + 5);
        assert_eq!(clock.judge(NOON + 9, 9), NOON + 9);
        let later = 2 * PROBATION_MILLIS;
        assert_eq!(clock.judge(NOON + DAY + later, later), NOON + later);
        for later in [later + PROBATION_MILLIS, later + PROBATION_MILLIS + 1] {
            assert_eq!(clock.judge(NOON + DAY + later, later), NOON + DAY + later);
        }
    }

    #[test]
    fn a_jump_back_is_followed_at_once_and_so_is_its_correction() {
        let clock = Clock::at(NOON, 0);
        assert_eq!(clock.judge(NOON - DAY + 5, 5), NOON - DAY + 5);
        assert_eq!(clock.judge(NOON + 9, 9), NOON + 9);
    }
}
