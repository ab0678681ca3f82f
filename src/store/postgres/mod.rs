//! The PostgreSQL engine. One thread has three connections: for the lease, to write and to read.
//!
//! The lease says which of the brokers on a database serves. What keeps the data safe is the
//! fence, which depends on no clock: see `postino.fence` in functions.sql.

mod batch;
mod columns;
mod database;
mod reader;
mod recovery;
mod schema;
mod tenure;
#[cfg(test)]
mod tests;
mod trouble;
mod url;
mod writer;

use std::{
    io,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
#[cfg(any(feature = "admin", test))]
use tempfile::TempDir;
use tokio::{
    runtime,
    sync::{Notify, mpsc, oneshot, watch},
    time::sleep,
};

pub use self::url::Url;
use self::{
    database::Database,
    reader::{Query, Reader},
    tenure::Tenure,
    writer::{Task, Writer},
};
use super::{
    Change, Due, DueSchedules, Found, Opened, Read, Shelf, Store, StoreError, answer_or_never,
};
use crate::{command::Lease, config::Limits};

/// A message, or a prepared branch, is one value, and PostgreSQL's end at a gigabyte.
const LARGEST_RECORD_BYTES: usize = 768 << 20;

/// How long a close waits for a database that is away.
const CLOSING_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serve,
    CopyFrom,
    CopyTo,
}

type Opening = oneshot::Sender<Result<Opened, StoreError>>;

pub fn check_limits(limits: &Limits) -> Result<(), String> {
    if limits.message_bytes.max(limits.transaction_bytes) > LARGEST_RECORD_BYTES {
        return Err(
            "with PostgreSQL, message_bytes and transaction_bytes are 768 MiB at most".into()
        );
    }
    Ok(())
}

/// Makes the tables if need be, and waits for the lease. Dropping the future ends the wait.
pub async fn open(url: &Url, purpose: Purpose) -> Result<Opened, StoreError> {
    let failed = |error: io::Error| StoreError::Database(error.to_string());
    let (database, (opening, opened)) = (Database::new(url)?, oneshot::channel());
    let thread = thread::Builder::new().name("postino-postgres".into());
    let start = move || match runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(run(&database, purpose, opening)),
        Err(error) => drop(opening.send(Err(failed(error)))),
    };
    thread.spawn(start).map_err(failed)?;
    opened.await.map_err(|_| StoreError::Database("its thread died, which is a bug".into()))?
}

#[derive(Default)]
struct Condition {
    /// The last attempt to write has failed.
    stalled: AtomicBool,
    full: AtomicBool,
    closing: Notify,
}

async fn run(database: &Database, purpose: Purpose, mut opening: Opening) {
    let mut tenure = Tenure::new(database);
    let title = tokio::select! {
        title = tenure.acquire(purpose) => match title {
            Ok(title) => title,
            Err(error) => return drop(opening.send(Err(error))),
        },
        () = opening.closed() => return,
    };
    let (lease, condition) = (tenure.lease.clone(), Arc::<Condition>::default());
    let ((_running, ended), (reports, progress)) = (watch::channel(()), mpsc::unbounded_channel());
    let mut opening = Some(opening);
    let serve = async {
        let (fenced, recovered, first_write) = tokio::select! {
            found = recovery::recover(database, title) => found?,
            () = opening.as_mut().expect("it is unanswered").closed() => return Ok(()),
        };
        let ((inbox, tasks), (to_reader, queries)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (commits, lease) = (Mutex::new(0), lease.clone());
        let store =
            Box::new(Postgres { inbox, commits, lease, condition: condition.clone(), ended });
        store.write(first_write);
        let opened = Opened { store, progress, recovered };
        drop(opening.take().expect("it is unanswered").send(Ok(opened)));
        let writer = Writer::new(database, &condition, title, fenced);
        tokio::select! {
            closed = writer.run(tasks, to_reader, |commit| _ = reports.send(Ok(commit))) => closed,
            Err(error) = Reader::new(database, title.epoch).run(queries) => Err(error),
        }
    };
    let given_up = async {
        condition.closing.notified().await;
        sleep(CLOSING_PATIENCE).await;
        while lease.is_held() && !condition.stalled.load(Relaxed) {
            sleep(CLOSING_PATIENCE).await;
        }
    };
    let outcome = tokio::select! {
        outcome = serve => outcome,
        Err(error) = tenure.keep() => Err(error),
        () = given_up => return tracing::warn!("closing without the database, which is away"),
    };
    let is_deposed = matches!(outcome, Err(StoreError::Deposed(_)));
    lease.give_up(is_deposed);
    if !is_deposed {
        tenure.release().await;
    }
    match (outcome, opening) {
        (Ok(()), _) => {}
        (Err(error), Some(opening)) => drop(opening.send(Err(error))),
        (Err(error), None) => drop(reports.send(Err(error))),
    }
}

struct Postgres {
    inbox: mpsc::UnboundedSender<Task>,
    commits: Mutex<u64>,
    lease: Lease,
    condition: Arc<Condition>,
    /// Closes with the thread.
    ended: watch::Receiver<()>,
}

impl Postgres {
    fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(oneshot::Sender<T>) -> Query,
    ) -> BoxFuture<'static, T> {
        let (answer, answered) = oneshot::channel();
        let _ = self.inbox.send(Task::Query(query(answer)));
        answer_or_never(answered)
    }
}

impl Store for Postgres {
    fn write(&self, changes: Vec<Change>) {
        let _ = self.inbox.send(Task::Write(changes));
    }

    fn commit(&self, changes: Vec<Change>) -> u64 {
        let mut commits = self.commits.lock();
        *commits += 1;
        let _ = self.inbox.send(Task::Commit(changes, *commits));
        *commits
    }

    /// The server does not say how much room it has, only that it has none.
    fn has_room(&self, _: u64, _: Shelf) -> bool {
        !self.condition.full.load(Relaxed)
    }

    fn read(&self, read: Read) -> BoxFuture<'static, Found> {
        self.query(|answer| Query::Read(read, answer))
    }

    fn due(&self, within: Range<Due>) -> BoxFuture<'static, DueSchedules> {
        self.query(|answer| Query::Due(within, answer))
    }

    #[cfg(any(feature = "admin", test))]
    fn backup(&self) -> BoxFuture<'static, Result<TempDir, StoreError>> {
        let advice = "this broker's store is PostgreSQL, so use `pg_dump --schema postino`";
        async { Err(StoreError::NoBackup(advice.into())) }.boxed()
    }

    fn lease(&self) -> Lease {
        self.lease.clone()
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        let _ = self.inbox.send(Task::Close);
        self.condition.closing.notify_one();
        let mut ended = self.ended.clone();
        async move { _ = ended.changed().await }.boxed()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.close());
    }
}
