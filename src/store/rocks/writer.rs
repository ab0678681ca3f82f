//! Group commit: whatever arrives during one write is the next one.

use std::{
    mem,
    sync::{Arc, mpsc::Sender},
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::{mpsc, oneshot};

use super::{database::Database, editor::Editor, folder::Folder};
use crate::{
    faults::Fault,
    store::{Change, StoreError},
};

/// How long changes that nobody waits for may wait for a commit to ride with.
const LINGER: Duration = Duration::from_millis(5);

pub type Query = Box<dyn FnOnce(&Database) -> Result<(), StoreError> + Send>;

#[derive(Default)]
struct Work {
    changes: Vec<Vec<Change>>,
    commit: Option<u64>,
    queries: Vec<Query>,
    closing: bool,
}

impl Work {
    fn is_urgent(&self) -> bool {
        self.commit.is_some() || !self.queries.is_empty() || self.closing
    }
}

#[derive(Default)]
struct State {
    work: Work,
    commits: u64,
    /// The writer waits with no time limit. Otherwise it will come by, and waking it is wasted.
    asleep: bool,
    /// Dropped once the folder is free.
    closers: Vec<oneshot::Sender<()>>,
    closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    wake: Condvar,
}

impl Inbox {
    pub fn write(&self, changes: Vec<Change>) {
        let mut state = self.state.lock();
        state.work.changes.push(changes);
        if mem::take(&mut state.asleep) {
            self.wake(state);
        }
    }

    pub fn commit(&self, changes: Vec<Change>) -> u64 {
        let mut state = self.state.lock();
        let number = state.commits + 1;
        state.commits = number;
        state.work.commit = Some(number);
        state.work.changes.push(changes);
        self.wake(state);
        number
    }

    pub fn query(&self, query: Query) {
        let mut state = self.state.lock();
        state.work.queries.push(query);
        self.wake(state);
    }

    pub fn close(&self) -> oneshot::Receiver<()> {
        let (closer, closed) = oneshot::channel();
        let mut state = self.state.lock();
        if !state.closed {
            state.work.closing = true;
            state.closers.push(closer);
        }
        self.wake(state);
        closed
    }

    fn wake(&self, state: MutexGuard<State>) {
        drop(state);
        self.wake.notify_one();
    }

    fn take(&self) -> Work {
        let mut state = self.state.lock();
        loop {
            self.wake.wait_while_for(&mut state, |state| !state.work.is_urgent(), LINGER);
            if state.work.is_urgent() || !state.work.changes.is_empty() {
                return mem::take(&mut state.work);
            }
            state.asleep = true;
            self.wake.wait(&mut state);
            state.asleep = false;
        }
    }
}

/// Tells those who wait for the close, however the writer ends.
struct Closed(Arc<Inbox>);

impl Drop for Closed {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        state.closers.clear();
    }
}

pub struct Writer {
    pub database: Database,
    pub folder: Folder,
    pub editor: Editor,
    pub inbox: Arc<Inbox>,
    pub reports: mpsc::UnboundedSender<Result<u64, StoreError>>,
}

impl Writer {
    pub fn run(self) {
        // Locals are dropped in reverse: the database closes, then the folder is freed.
        let closed = Closed(self.inbox);
        let (folder, reports) = (self.folder, self.reports);
        let (database, mut editor) = (self.database, self.editor);
        let report = |progress| drop(reports.send(progress));
        thread::scope(|scope| {
            let (reader, queries) = std::sync::mpsc::channel::<Query>();
            scope.spawn(|| {
                let answered = queries.into_iter().try_for_each(|query| query(&database));
                answered.unwrap_or_else(|error| report(Err(error)));
            });
            let mut log = Log { database: &database, folder: &folder, unsynced: false };
            let served = log.serve(&closed.0, &mut editor, &reader, |commit| report(Ok(commit)));
            served.unwrap_or_else(|error| report(Err(error)));
        });
    }
}

struct Log<'a> {
    database: &'a Database,
    folder: &'a Folder,
    unsynced: bool,
}

impl Log<'_> {
    fn serve(
        &mut self,
        inbox: &Inbox,
        editor: &mut Editor,
        reader: &Sender<Query>,
        committed: impl Fn(u64),
    ) -> Result<(), StoreError> {
        loop {
            let work = inbox.take();
            if Fault::EarlyConfirm.is_planted() {
                work.commit.into_iter().for_each(&committed);
                thread::sleep(LINGER * 20);
            }
            let batch = editor.batch(self.database, work.changes)?;
            self.unsynced |= !batch.is_empty();
            let sync = self.unsynced && (work.commit.is_some() || work.closing);
            if !batch.is_empty() {
                self.database.write(batch, sync)?;
            } else if sync {
                self.database.0.flush_wal(true)?;
            }
            work.commit.into_iter().for_each(&committed);
            work.queries.into_iter().for_each(|query| drop(reader.send(query)));
            if sync {
                self.unsynced = false;
                self.folder.note_synced(self.database.0.latest_sequence_number())?;
            }
            if work.closing {
                // The next start then has no log to replay.
                let families = [self.database.index(), self.database.bodies()];
                return Ok(self.database.0.flush_cfs_opt(&families, &Default::default())?);
            }
        }
    }
}
