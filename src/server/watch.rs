//! A connection's one timer. Traffic only adds to two counts, and each tick reads them.

use std::{mem, time::Duration};

use tokio::time::Instant;

use super::Ending;
use crate::protocol::Liveness;

/// We speak up after one silent tick, and give up on a peer after this many.
const TICKS_TO_GIVE_UP: u32 = 3;

/// A peer cannot make us tick faster than this.
const SHORTEST_TICK: Duration = Duration::from_millis(10);

/// Buffers are given back on a tick, so there are ticks even when no one is watched.
const LONGEST_TICK: Duration = Duration::from_secs(10);

/// Less than this in a tick is keep-alives or a trickle, and needs no large buffer.
const BUSY_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Watch {
    pub bytes_read: usize,
    pub bytes_written: usize,
    /// `None` until the handshake is over.
    liveness: Option<Liveness>,
    silence: Duration,
}

/// What to do after a tick.
#[derive(Debug, PartialEq, Eq)]
pub struct Chores {
    pub heartbeat: bool,
    pub shrink: bool,
}

impl Watch {
    /// Says whether this is the end of the handshake or a change of terms, and so the time to
    /// start ticking.
    pub fn starts(&mut self, liveness: Option<Liveness>) -> bool {
        mem::replace(&mut self.liveness, liveness) != liveness && liveness.is_some()
    }

    pub fn next_tick(&self) -> Instant {
        Instant::now() + self.period()
    }

    fn period(&self) -> Duration {
        let shortest = self.limits().into_iter().flatten().flatten().min();
        shortest.map_or(LONGEST_TICK, |limit| {
            // Rounded up, so that this many ticks do reach the limit.
            let period = limit / TICKS_TO_GIVE_UP + Duration::from_nanos(1);
            period.clamp(SHORTEST_TICK, LONGEST_TICK)
        })
    }

    /// How long we, and the peer, may be silent.
    fn limits(&self) -> Option<[Option<Duration>; 2]> {
        self.liveness.map(|liveness| match liveness {
            Liveness::Unwatched => [None; 2],
            Liveness::Within(limit) => [Some(limit); 2],
            Liveness::Apart { ours, theirs } => [ours, theirs],
        })
    }

    /// Silence is counted in ticks, not read off the clock, so that a pause of our own is not
    /// held against the peer. Nor is a time in which we were not `listening`.
    pub fn tick(&mut self, listening: bool) -> Result<Chores, Ending> {
        let (read, written) = (mem::take(&mut self.bytes_read), mem::take(&mut self.bytes_written));
        let silent = listening && read == 0;
        self.silence = if silent { self.silence + self.period() } else { Duration::ZERO };
        let [ours, theirs] = self.limits().ok_or(Ending::NoHandshake)?;
        if let Some(limit) = theirs.filter(|&limit| self.silence >= limit) {
            return Err(Ending::Silent(limit));
        }
        let heartbeat = ours.is_some() && written == 0;
        Ok(Chores { heartbeat, shrink: read + written < BUSY_BYTES })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watching(liveness: Liveness) -> Watch {
        let mut watch = Watch::default();
        assert!(watch.starts(Some(liveness)) && !watch.starts(Some(liveness)));
        watch
    }

    #[test]
    fn a_peer_is_given_up_once_its_whole_allowance_is_silent() {
        for (seconds, ticks) in [(1, 3), (30, 3), (120, 12)] {
            let mut watch = watching(Liveness::Within(Duration::from_secs(seconds)));
            assert_eq!((1..100).find(|_| watch.tick(true).is_err()), Some(ticks));
        }
    }

    #[test]
    fn a_byte_or_a_tick_spent_not_listening_starts_the_count_again() {
        let mut watch = watching(Liveness::Within(Duration::from_secs(30)));
        for (bytes_read, listening) in [(1, true), (0, false), (1, true)] {
            assert!(watch.tick(true).is_ok() && watch.tick(true).is_ok());
            watch.bytes_read = bytes_read;
            assert!(watch.tick(listening).is_ok());
        }
    }

    #[test]
    fn only_a_quiet_connection_gets_heartbeats_and_small_buffers() {
        let mut watch = watching(Liveness::Within(Duration::from_secs(30)));
        watch.bytes_written = BUSY_BYTES;
        assert_eq!(watch.tick(true).unwrap(), Chores { heartbeat: false, shrink: false });
        assert_eq!(watch.tick(true).unwrap(), Chores { heartbeat: true, shrink: true });
    }

    #[test]
    fn each_direction_can_be_watched_alone() {
        let second = Some(Duration::from_secs(1));
        let mut beating = watching(Liveness::Apart { ours: second, theirs: None });
        assert!((0..100).all(|_| beating.tick(true).unwrap().heartbeat));
        let mut listening = watching(Liveness::Apart { ours: None, theirs: second });
        assert!((0..2).all(|_| !listening.tick(true).unwrap().heartbeat));
        assert!(listening.tick(true).is_err());
    }

    #[test]
    fn an_unwatched_peer_may_be_silent_for_ever() {
        let mut watch = watching(Liveness::Unwatched);
        for _ in 0..100 {
            assert_eq!(watch.tick(true).unwrap(), Chores { heartbeat: false, shrink: true });
        }
    }
}
