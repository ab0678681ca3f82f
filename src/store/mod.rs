//! The ordered, atomic log behind the broker, and its engines.

mod change;
#[cfg(feature = "cli")]
pub mod copy;
mod encoding;
mod entry;
mod error;
#[cfg(feature = "postgres")]
pub mod postgres;
mod record;
pub mod rocks;
#[cfg(test)]
mod tests;

use std::{future::pending, ops::Range, path::Path};

use futures::{FutureExt, future::BoxFuture};
#[cfg(any(feature = "admin", test))]
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

pub use change::Change;
pub use entry::{BacklogId, Entry, LANES, Marks, Position, Shelf, Ticket};
pub use error::StoreError;
use record::RUN_BITS;
pub use record::{Branch, Definition, Due, Lanes, Recurrence, Schedule, Subscription, Tally};

use crate::{
    command::{Lease, Xid},
    message::{ProducerId, Text, Timestamp},
};

/// No call blocks. Writes are applied in order, each whole or not at all, and a read sees every
/// write made before it. While the disk is full or the database away, everything waits. After a failure nothing is
/// ever answered again.
pub trait Store: Send + Sync {
    /// Writes within a few milliseconds, and syncs along with the next `commit`.
    fn write(&self, changes: Vec<Change>);

    /// Writes and syncs. Commits are numbered from 1, and [`Progress`] reports them.
    fn commit(&self, changes: Vec<Change>) -> u64;

    /// Whether the disk can take this much more, and still have room to give space back.
    fn has_room(&self, bytes: u64, shelf: Shelf) -> bool;

    fn read(&self, read: Read) -> BoxFuture<'static, Found>;

    /// The first few MiB of the schedules in this range, and the next one after those, if any.
    fn due(&self, within: Range<Due>) -> BoxFuture<'static, DueSchedules>;

    /// A data folder that holds all that was committed before, and in which every message is
    /// marked as possibly delivered. A backup that fails does not stop the store.
    #[cfg(any(feature = "admin", test))]
    fn backup(&self) -> BoxFuture<'static, Result<TempDir, StoreError>>;

    /// Clients may be told things only while it is held.
    fn lease(&self) -> Lease {
        Lease::default()
    }

    /// Syncs all that was written and frees the store for another broker.
    fn close(&self) -> BoxFuture<'static, ()>;
}

/// A database's URL would make a folder that is named after the password.
pub fn check_folder(folder: &Path) -> Result<(), StoreError> {
    if folder.to_string_lossy().contains("://") { Err(StoreError::NotAFolder) } else { Ok(()) }
}

fn answer_or_never<T: Send + 'static>(answered: oneshot::Receiver<T>) -> BoxFuture<'static, T> {
    async {
        match answered.await {
            Ok(found) => found,
            Err(_) => pending().await,
        }
    }
    .boxed()
}

/// The number of the last commit that is on disk, or why the store has stopped.
pub type Progress = mpsc::UnboundedReceiver<Result<u64, StoreError>>;

pub type DueSchedules = (Vec<(Due, Schedule)>, Option<Due>);

/// A store that has just been opened.
pub struct Opened {
    pub store: Box<dyn Store>,
    pub progress: Progress,
    pub recovered: Recovered,
}

/// All that a store holds, except for messages.
#[derive(Debug, Default, PartialEq)]
pub struct Recovered {
    /// Made with the store, and never changed: transaction managers know the broker by it.
    pub broker_id: Text,
    /// Above every id that an earlier run can have used.
    pub first_id: u64,
    pub backlogs: Vec<(BacklogId, Definition, Tally)>,
    /// Some of the backlogs.
    pub paused: Vec<BacklogId>,
    pub branches: Vec<(Xid, Branch)>,
    pub producers: Vec<(ProducerId, Vec<Range<i64>>)>,
}

impl Recovered {
    /// A copy gets its broker id last.
    pub fn check_whole(&self) -> Result<(), StoreError> {
        if self.broker_id.is_empty() { Err(StoreError::Unfinished) } else { Ok(()) }
    }
}

/// Asks for a backlog's messages, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    pub backlog: BacklogId,
    /// In rising order.
    pub spans: Vec<Range<Position>>,
    /// The read stops after the message that reaches this.
    pub max_bytes: usize,
    /// Only the messages that had expired by this time. With 0 it passes over all, which counts
    /// them without reading a body; it then ends after 100,000 at most.
    pub expired_by: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub struct Found {
    pub entries: Vec<Entry>,
    /// The spans have been searched up to here.
    pub end: Position,
    /// When the first of the messages that were passed over expires.
    pub next_expiry: Option<Timestamp>,
    /// Exactly how many were passed over before `end`.
    pub passed: u64,
    /// The sum of their [`Entry::size`].
    pub passed_bytes: u64,
}

impl Found {
    pub const NOTHING: Self = Self {
        entries: Vec::new(),
        end: Position::END,
        next_expiry: None,
        passed: 0,
        passed_bytes: 0,
    };

    pub fn pass(&mut self, size: u32, expiry: Option<Timestamp>) {
        self.next_expiry = self.next_expiry.into_iter().chain(expiry).min();
        self.passed += 1;
        self.passed_bytes += u64::from(size);
    }
}
