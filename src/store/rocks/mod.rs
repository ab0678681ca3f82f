//! The RocksDB engine. One thread writes and one reads, so that no caller ever blocks.
//!
//! RocksDB's cost is per key, so messages are gathered: see [`page`].

mod database;
mod editor;
mod folder;
mod keys;
mod page;
mod reader;
mod recovery;
#[cfg(test)]
mod tests;
mod writer;

use std::{future::pending, ops::Range, path::Path, sync::Arc, thread};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};

use self::{
    database::Database,
    editor::Editor,
    folder::Folder,
    writer::{Inbox, Writer},
};
use super::{Change, DueSchedules, Found, Opened, Read, Store, StoreError};
use crate::message::Timestamp;

/// Opens the store in this folder, or makes one. It blocks while RocksDB replays its log.
pub fn open(path: &Path) -> Result<Opened, StoreError> {
    let folder = Folder::claim(path)?;
    let database = Database::open(&folder)?;
    let recovered = recovery::recover(&database)?;
    let editor = Editor::new(&recovered);
    let (reports, progress) = mpsc::unbounded_channel();
    let inbox = Arc::new(Inbox::default());
    let writer = Writer { database, folder, editor, inbox: inbox.clone(), reports };
    let thread = thread::Builder::new().name("postino-write".into());
    thread.spawn(|| writer.run()).map_err(|error| StoreError::Failed(error.to_string()))?;
    Ok(Opened { store: Box::new(Rocks(inbox)), progress, recovered })
}

struct Rocks(Arc<Inbox>);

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
