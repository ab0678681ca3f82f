//! Group commit: whatever arrives during one transaction is the next one.
//!
//! Every write is durable, whether or not anybody waits for it. So a crash of the database can take
//! nothing from a broker that lives on, and only the write under way is ever in doubt.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
    time::{Instant, timeout_at},
};
use tokio_postgres::Statement;

use super::{
    Condition,
    batch::{Batch, weight},
    database::{Database, Session},
    reader::Query,
    tenure::Title,
    trouble::{Outage, Trouble},
};
use crate::store::{Change, StoreError};

/// How long changes that nobody waits for may wait for a commit to ride with.
const LINGER: Duration = Duration::from_millis(5);

/// A group takes no more once it has this much.
const GROUP_BYTES: usize = 4 << 20;

/// A larger transaction is sent in several statements, since one cannot pass a gigabyte.
const STATEMENT_BYTES: usize = 16 << 20;

pub enum Task {
    Write(Vec<Change>),
    Commit(Vec<Change>, u64),
    Query(Query),
    Close,
}

#[derive(Default)]
struct Group {
    changes: Vec<Change>,
    bytes: usize,
    commit: Option<u64>,
    queries: Vec<Query>,
    closing: bool,
}

impl Group {
    fn add(&mut self, task: Task) {
        let changes = match task {
            Task::Write(changes) => changes,
            Task::Commit(changes, number) => {
                self.commit = Some(number);
                changes
            }
            Task::Query(query) => return self.queries.push(query),
            Task::Close => return self.closing = true,
        };
        self.bytes += changes.iter().map(weight).sum::<usize>();
        self.changes.extend(changes);
    }

    fn is_urgent(&self) -> bool {
        self.commit.is_some() || !self.queries.is_empty() || !self.has_room()
    }

    fn has_room(&self) -> bool {
        self.bytes < GROUP_BYTES && !self.closing
    }

    async fn gather(tasks: &mut UnboundedReceiver<Task>, may_wait: bool) -> Self {
        let mut group = Self::default();
        if may_wait {
            group.add(tasks.recv().await.unwrap_or(Task::Close));
            let end = Instant::now() + LINGER;
            while !group.is_urgent()
                && let Ok(task) = timeout_at(end, tasks.recv()).await
            {
                group.add(task.unwrap_or(Task::Close));
            }
        }
        while group.has_room()
            && let Ok(task) = tasks.try_recv()
        {
            group.add(task);
        }
        group
    }
}

/// The one connection that can write.
pub struct Fenced {
    pub session: Session,
    link: i64,
    write: Statement,
    /// The number of the last write.
    pub written: i64,
}

impl Fenced {
    /// After this nothing that was sent earlier can take effect. It is a commit itself, so all
    /// that it finds has reached the disk, and any synchronous replica.
    pub async fn new(session: Session, title: Title) -> Result<Self, Trouble> {
        let Title { epoch, token } = title;
        session.evict("postino.broker", Duration::ZERO, Some(token)).await?;
        let fence = "select * from postino.fence($1, $2)";
        let row = session.durably(session.client.query_one(fence, &[&epoch, &token])).await?;
        let link = row.get::<_, Option<i64>>(0).ok_or(StoreError::REPLACED)?;
        let write = session.client.prepare(&Batch::statement()).await?;
        Ok(Self { session, link, write, written: row.get(1) })
    }
}

pub struct Writer<'a> {
    database: &'a Database,
    condition: &'a Condition,
    title: Title,
    fenced: Option<Fenced>,
    written: i64,
    /// Messages may be waiting to be deleted in steps.
    untidy: bool,
}

impl<'a> Writer<'a> {
    pub fn new(
        database: &'a Database,
        condition: &'a Condition,
        title: Title,
        fenced: Fenced,
    ) -> Self {
        let written = fenced.written;
        Self { database, condition, title, fenced: Some(fenced), written, untidy: true }
    }

    /// Passes each query on with the number of the write that it must see.
    pub async fn run(
        mut self,
        mut tasks: UnboundedReceiver<Task>,
        reader: UnboundedSender<(Query, i64)>,
        committed: impl Fn(u64),
    ) -> Result<(), StoreError> {
        loop {
            let group = Group::gather(&mut tasks, !self.untidy).await;
            // An empty commit goes to the database too: only the fence can vouch for it.
            if !group.changes.is_empty() || group.commit.is_some() || self.untidy {
                self.store(&group.changes).await?;
            }
            group.commit.into_iter().for_each(&committed);
            group.queries.into_iter().for_each(|query| drop(reader.send((query, self.written))));
            if group.closing {
                return Ok(());
            }
        }
    }

    async fn store(&mut self, changes: &[Change]) -> Result<(), StoreError> {
        let (parts, mut outage) = (parts(changes), Outage::of("write"));
        while let Err(trouble) = self.attempt(&parts).await {
            self.condition.stalled.store(true, Relaxed);
            self.condition.full.fetch_or(matches!(trouble, Trouble::Full(_)), Relaxed);
            outage.bear(trouble).await?;
        }
        outage.end();
        self.condition.stalled.store(false, Relaxed);
        self.condition.full.store(false, Relaxed);
        Ok(())
    }

    /// Any trouble costs the connection, and the next one looks up what became of the attempt.
    async fn attempt(&mut self, parts: &[&[Change]]) -> Result<(), Trouble> {
        let mut fenced = match self.fenced.take() {
            Some(fenced) => fenced,
            None => Fenced::new(self.database.connect().await?, self.title).await?,
        };
        let (before, after) = (self.written, self.written + parts.len() as i64);
        if fenced.written == before {
            // A large write can be what holds up the lease, and would then be cut off for ever.
            fenced.session.bear_silence(self.condition.stalled.load(Relaxed));
            self.untidy = self.send(&fenced, parts).await?;
            fenced.session.bear_silence(false);
        } else if fenced.written == after {
            self.untidy = true;
        } else {
            return Err(StoreError::Rewound { found: fenced.written, made: before }.into());
        }
        (fenced.written, self.written) = (after, after);
        self.fenced = Some(fenced);
        Ok(())
    }

    /// Returns whether there is more to tidy.
    async fn send(&self, fenced: &Fenced, parts: &[&[Change]]) -> Result<bool, Trouble> {
        let Fenced { session, link, write, written } = fenced;
        let (client, mut untidy) = (&session.client, self.untidy);
        let transaction = async {
            if parts.len() > 1 {
                client.batch_execute("begin").await?;
            }
            for (part, number) in parts.iter().zip(written + 1..) {
                let batch = Batch::new(part, self.title.epoch, *link, number, untidy);
                untidy = client.query_one(write, &batch.arguments()).await?.get(0);
            }
            if parts.len() > 1 {
                client.batch_execute("commit").await?;
            }
            Ok(untidy)
        };
        session.durably(transaction).await
    }
}

/// One for each statement, and at least one.
fn parts(changes: &[Change]) -> Vec<&[Change]> {
    let (mut parts, mut start, mut bytes, mut clears) = (Vec::new(), 0, 0, false);
    for (index, change) in changes.iter().enumerate() {
        // A statement adds before it removes, so it would clear what came later.
        let is_late = clears && matches!(change, Change::Append(..) | Change::Spill(..));
        let weight = weight(change);
        if is_late || bytes > 0 && bytes + weight > STATEMENT_BYTES {
            parts.push(&changes[start..index]);
            (start, bytes, clears) = (index, 0, false);
        }
        bytes += weight;
        clears |= matches!(change, Change::Clear(..));
    }
    parts.push(&changes[start..]);
    parts
}
