//! The RocksDB engine. Threads of its own write, sync, read and tidy, so no caller ever blocks.
//!
//! RocksDB's cost is per key, so messages are gathered: see [`page`].

mod audit;
#[cfg(any(feature = "admin", test))]
mod backup;
mod database;
mod editor;
mod folder;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gauge;
mod keys;
mod log;
mod padding;
mod page;
mod reader;
mod recovery;
#[cfg(any(feature = "cli", test, fuzzing))]
pub mod salvage;
mod syncer;
#[cfg(test)]
mod tests;
mod tidier;
mod waste;
mod writer;

use std::{
    ops::Range,
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
};

use futures::{FutureExt, future::BoxFuture};
#[cfg(any(feature = "admin", test))]
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

#[cfg(feature = "cli")]
pub use self::folder::{FORMAT_FILE, is_empty, is_store};
use self::{
    database::Database,
    editor::Editor,
    folder::Folder,
    gauge::Gauge,
    log::Log,
    writer::{Inbox, Writer},
};
use super::{
    Change, Due, DueSchedules, Found, Opened, Read, Shelf, Store, StoreError, answer_or_never,
};

/// Opens the store in this folder, or makes one. It blocks while RocksDB replays its log.
pub fn open(path: &Path) -> Result<Opened, StoreError> {
    let folder = Folder::claim(path)?;
    let create = folder.is_new && folder::last_synced(path).is_err();
    if !create {
        audit::audit(path)?.iter().try_for_each(Log::cut)?;
    }
    let database = Database::open(&path.join(folder::DATABASE), create)?;
    folder::remove_backups(path);
    let recovered = recovery::recover(&database)?;
    if folder.is_new {
        folder.establish(database.last_write()?)?;
    }
    let editor = Editor::load(&database, recovered.first_id)?;
    let gauge = Arc::new(Gauge::new(path.into()));
    gauge.set_tables(database.table_bytes()?);
    let (reports, progress) = mpsc::unbounded_channel();
    let inbox = Arc::new(Inbox::default());
    let writer =
        Writer { database, folder, editor, inbox: inbox.clone(), gauge: gauge.clone(), reports };
    let thread = thread::Builder::new().name("postino-write".into());
    let thread =
        thread.spawn(|| writer.run()).map_err(|error| StoreError::Failed(error.to_string()))?;
    let store = Rocks {
        inbox,
        gauge,
        #[cfg(any(feature = "admin", test))]
        folder: path.into(),
        thread: Some(thread),
    };
    Ok(Opened { store: Box::new(store), progress, recovered })
}

struct Rocks {
    inbox: Arc<Inbox>,
    gauge: Arc<Gauge>,
    #[cfg(any(feature = "admin", test))]
    folder: std::path::PathBuf,
    thread: Option<JoinHandle<()>>,
}

impl Rocks {
    fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> BoxFuture<'static, T> {
        let (answer, answered) = oneshot::channel();
        self.inbox
            .query(Box::new(|database| query(database).map(|found| drop(answer.send(found)))));
        answer_or_never(answered)
    }
}

impl Store for Rocks {
    fn write(&self, changes: Vec<Change>) {
        self.inbox.write(changes);
    }

    fn commit(&self, changes: Vec<Change>) -> u64 {
        self.inbox.commit(changes)
    }

    fn has_room(&self, bytes: u64, shelf: Shelf) -> bool {
        self.gauge.has_room(bytes, shelf)
    }

    fn read(&self, read: Read) -> BoxFuture<'static, Found> {
        self.query(move |database| reader::read(database, &read))
    }

    fn due(&self, within: Range<Due>) -> BoxFuture<'static, DueSchedules> {
        self.query(move |database| reader::due(database, within))
    }

    #[cfg(any(feature = "admin", test))]
    fn backup(&self) -> BoxFuture<'static, Result<TempDir, StoreError>> {
        let folder = self.folder.clone();
        self.query(move |database| Ok(backup::take(database, &folder)))
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        self.inbox.close().map(drop).boxed()
    }
}

/// A process that exits while RocksDB is still closing aborts in its destructors.
impl Drop for Rocks {
    fn drop(&mut self) {
        drop(self.inbox.close());
        self.thread.take().map(JoinHandle::join);
    }
}
