//! Bugs to plant, so that tests can see the harness catch them.
//!
//! A build with the `faults` feature has the one that `POSTINO_FAULT` names. Any other has none.

use std::{env, sync::LazyLock};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// A commit is confirmed before it is written, to a disk so slow that a kill comes between.
    EarlyConfirm,
    /// An ack is never written.
    LostAck,
    /// A failed attempt is not counted.
    DroppedCount,
    /// Closing a consumer counts an attempt for what it had only prefetched.
    ExtraCount,
    /// A commit leaves out its last send.
    TornCommit,
    /// A prepare delivers its sends.
    LeakyPrepare,
    /// After a crash, what may have been delivered comes back as new.
    UnflaggedRepeat,
    /// A message that is sent again is stored again.
    StoredTwice,
    /// Each round of deliveries goes out backwards.
    BrokenOrder,
    /// Any consumer gets any group.
    SplitGroup,
    /// A delivery delay is ignored.
    EarlySchedule,
    /// A broker trusts its database's lease for an hour.
    #[cfg(feature = "postgres")]
    EndlessLease,
}

impl Fault {
    #[inline]
    pub fn is_planted(self) -> bool {
        static PLANTED: LazyLock<Option<String>> = LazyLock::new(|| env::var("POSTINO_FAULT").ok());
        cfg!(feature = "faults") && PLANTED.as_ref().is_some_and(|it| *it == format!("{self:?}"))
    }
}

/// Each four bytes of `edits` insert, remove or change one byte. Raw bytes alone would seldom get
/// to the end of a message or a record.
#[cfg(any(test, fuzzing))]
pub fn edited(mut bytes: Vec<u8>, edits: &[u8]) -> Vec<u8> {
    for &[kind, high, low, byte] in edits.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % bytes.len().max(1);
        match kind % 4 {
            _ if bytes.is_empty() => bytes.push(byte),
            0 => bytes.insert(at, byte),
            1 if bytes.len() > 1 => drop(bytes.remove(at)),
            _ => bytes[at] = byte,
        }
    }
    bytes
}
