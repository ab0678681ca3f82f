//! The RocksDB engine. One thread writes, one reads and one tidies, so that no caller ever blocks.
//!
//! RocksDB's cost is per key, so messages are gathered: see [`page`].

mod audit;
mod database;
mod editor;
mod folder;
mod gauge;
mod keys;
mod log;
mod page;
mod reader;
mod recovery;
pub mod salvage;
#[cfg(test)]
mod tests;
mod tidier;
mod waste;
mod writer;

use std::{future::pending, ops::Range, path::Path, sync::Arc, thread};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};

use self::{
    database::Database,
    editor::Editor,
    folder::Folder,
    gauge::Gauge,
    log::Log,
    writer::{Inbox, Writer},
};
use super::{Change, DueSchedules, Found, Opened, Read, Shelf, Store, StoreError};
use crate::message::Timestamp;

/// Opens the store in this folder, or makes one. It blocks while RocksDB replays its log.
pub fn open(path: &Path) -> Result<Opened, StoreError> {
    let folder = Folder::claim(path)?;
    let create = folder.is_new && folder::last_synced(path).is_err();
    if !create {
        audit::audit(path)?.iter().try_for_each(Log::cut)?;
    }
    let database = Database::open(&path.join(folder::DATABASE), create)?;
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
    thread.spawn(|| writer.run()).map_err(|error| StoreError::Failed(error.to_string()))?;
    Ok(Opened { store: Box::new(Rocks(inbox, gauge)), progress, recovered })
}

struct Rocks(Arc<Inbox>, Arc<Gauge>);

impl Rocks {
    fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> BoxFuture<'static, T> {
        let (answer, answered) = oneshot::channel();
        self.0.query(Box::new(|database| query(database).map(|found| drop(answer.send(found)))));
        async {
            match answered.await {
                Ok(found) => found,
                Err(_) => pending().await,
            }
        }
        .boxed()
    }
}

impl Store for Rocks {
    fn write(&self, changes: Vec<Change>) {
        self.0.write(changes);
    }

    fn commit(&self, changes: Vec<Change>) -> u64 {
        self.0.commit(changes)
    }

    fn has_room(&self, bytes: u64, shelf: Shelf) -> bool {
        self.1.has_room(bytes, shelf)
    }

    fn read(&self, read: Read) -> BoxFuture<'static, Found> {
        self.query(move |database| reader::read(database, &read))
    }

    fn due(&self, within: Range<Timestamp>) -> BoxFuture<'static, DueSchedules> {
        self.query(move |database| reader::due(database, within))
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        self.0.close().map(drop).boxed()
    }
}

impl Drop for Rocks {
    fn drop(&mut self) {
        drop(self.0.close());
    }
}
