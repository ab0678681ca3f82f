//! Moves all that a stopped broker has stored to another store, whatever the two engines are.

use std::{collections::VecDeque, fmt, mem, path::PathBuf};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    BacklogId, Change, Definition, Due, Entry, Marks, Opened, Position, Progress, Read, Recovered,
    Store, StoreError,
    postgres::{self, Purpose},
    rocks,
};
use crate::message::Text;

const READ_BYTES: usize = 1 << 20;
const COMMIT_BYTES: usize = 4 << 20;

/// So many backlogs are read side by side, and share the messages that they have in common.
const ABREAST: usize = 64;

const LAST: Due = Due { time: u64::MAX, id: u64::MAX };

#[derive(Clone, Debug)]
pub enum Location {
    Folder(PathBuf),
    Database(postgres::Url),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Copied {
    pub backlogs: usize,
    pub messages: u64,
    pub schedules: usize,
    pub branches: usize,
}

impl From<String> for Location {
    fn from(text: String) -> Self {
        if text.contains("://") { Self::Database(text.into()) } else { Self::Folder(text.into()) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Database(url) => url.fmt(f),
        }
    }
}

impl Location {
    pub(super) async fn open(&self, purpose: Purpose) -> Result<Opened, StoreError> {
        match self {
            Self::Folder(folder) if purpose == Purpose::CopyFrom && !rocks::is_store(folder) => {
                Err(StoreError::Absent(folder.clone()))
            }
            Self::Folder(folder) => rocks::open(folder),
            Self::Database(url) => postgres::open(url, purpose).await,
        }
    }

    /// Closes the store again, however the work ends.
    async fn with<T>(
        &self,
        purpose: Purpose,
        work: impl AsyncFnOnce(&mut Side, Recovered) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let Opened { store, progress, recovered } = self.open(purpose).await?;
        let mut side = Side { store, progress };
        let outcome = work(&mut side, recovered).await;
        side.store.close().await;
        outcome
    }
}

/// The target has no broker id, so that nobody serves it, until it has been opened afresh and
/// found equal to the source.
pub async fn copy(from: &Location, to: &Location) -> Result<Copied, StoreError> {
    from.with(Purpose::CopyFrom, async |source, held| {
        held.check_whole()?;
        to.with(Purpose::CopyTo, async |target, found| {
            found.check_whole()?;
            let has_records = !(found.backlogs.is_empty() && found.branches.is_empty());
            if has_records || target.schedules(Due::at(0)).await? != (Vec::new(), None) {
                return Err(StoreError::NotEmpty(to.to_string()));
            }
            fill(source, &held, target, found).await
        })
        .await?;
        to.with(Purpose::CopyTo, async |target, found| {
            let copied = verify(source, &held, target, &found).await?;
            let last_id = held.first_id.max(found.first_id);
            target.commit(vec![Change::Identity(held.broker_id.clone(), last_id)]).await?;
            Ok(copied)
        })
        .await
    })
    .await
}

pub(super) struct Side {
    pub store: Box<dyn Store>,
    pub progress: Progress,
}

impl Side {
    /// A store that has failed answers nothing.
    async fn answer<T>(&mut self, answer: impl Future<Output = T>) -> Result<T, StoreError> {
        tokio::select! {
            answer = answer => Ok(answer),
            report = self.progress.recv() => Err(failure(report)),
        }
    }

    async fn commit(&mut self, changes: Vec<Change>) -> Result<(), StoreError> {
        let number = self.store.commit(changes);
        match self.progress.recv().await {
            Some(Ok(committed)) if committed == number => Ok(()),
            report => Err(failure(report)),
        }
    }

    async fn schedules(&mut self, from: Due) -> Result<super::DueSchedules, StoreError> {
        self.answer(self.store.due(from..LAST)).await
    }
}

fn failure(report: Option<Result<u64, StoreError>>) -> StoreError {
    report
        .and_then(Result::err)
        .unwrap_or(StoreError::Failed("it has stopped, which is a bug".into()))
}

/// Walks through one backlog.
struct Cursor {
    backlog: BacklogId,
    entries: VecDeque<Entry>,
    from: Position,
}

impl Cursor {
    fn new(backlog: BacklogId) -> Self {
        Self { backlog, entries: VecDeque::new(), from: Position::START }
    }

    /// Afterwards it has no entries only if the backlog has no more.
    async fn refill(&mut self, side: &mut Side) -> Result<(), StoreError> {
        while self.entries.is_empty() && self.from < Position::END {
            let (backlog, spans) = (self.backlog, vec![self.from..Position::END]);
            let read = Read { backlog, spans, max_bytes: READ_BYTES, expired_by: None };
            let found = side.answer(side.store.read(read)).await?;
            (self.entries, self.from) = (found.entries.into(), found.end);
        }
        Ok(())
    }

    async fn next(&mut self, side: &mut Side) -> Result<Option<Entry>, StoreError> {
        self.refill(side).await?;
        Ok(self.entries.pop_front())
    }
}

async fn fill(
    source: &mut Side,
    held: &Recovered,
    target: &mut Side,
    found: Recovered,
) -> Result<(), StoreError> {
    let mut changes = vec![Change::Identity(Text::new(), found.first_id)];
    for (id, definition, tally) in &held.backlogs {
        changes.push(Change::Create(*id, Box::new(definition.clone())));
        changes.push(Change::Horizon(*id, Box::new(tally.horizon)));
    }
    changes.extend(held.paused.iter().map(|&id| Change::Pause(id, true)));
    let forgotten = found.producers.into_iter().map(|(id, _)| (id, Vec::new()));
    let producers = forgotten.chain(held.producers.iter().cloned());
    changes.extend(producers.map(|(id, stored)| Change::Producer(Box::new(id), stored)));
    let branches = held.branches.iter().cloned();
    changes.extend(branches.map(|(xid, it)| Change::Branch(Box::new(xid), Some(Box::new(it)))));
    target.commit(changes).await?;

    let mut next = Some(Due::at(0));
    while let Some(from) = next {
        let schedules;
        (schedules, next) = source.schedules(from).await?;
        let changes =
            schedules.into_iter().map(|(due, it)| Change::Schedule(due, Some(Box::new(it))));
        target.commit(changes.collect()).await?;
    }

    let mut backlogs = Vec::from_iter(&held.backlogs);
    backlogs.sort_by_key(|(_, definition, _)| match definition {
        Definition::Subscription(subscription) => Some(subscription.topic.name()),
        Definition::Queue(_) => None,
    });
    for backlogs in backlogs.chunks(ABREAST) {
        fill_abreast(source, backlogs.iter().map(|it| Cursor::new(it.0)).collect(), target).await?;
    }
    Ok(())
}

/// Goes by the time of arrival, so that a topic's message is at the head of its backlogs at once.
async fn fill_abreast(
    source: &mut Side,
    mut cursors: Vec<Cursor>,
    target: &mut Side,
) -> Result<(), StoreError> {
    let (mut changes, mut bytes) = (Vec::new(), 0);
    loop {
        for cursor in &mut cursors {
            cursor.refill(source).await?;
        }
        cursors.retain(|cursor| !cursor.entries.is_empty());
        let heads = cursors.iter().map(|cursor| &cursor.entries[0]);
        let first =
            heads.min_by_key(|it| (it.position.lane(), it.message.arrival, it.message.id.sequence));
        let Some(message) = first.map(|entry| entry.message.clone()) else {
            return target.commit(changes).await;
        };
        let (mut places, mut marked) = (SmallVec::new(), Vec::new());
        for Cursor { backlog, entries, .. } in &mut cursors {
            let Some(entry) = entries.pop_front_if(|entry| entry.message == message) else {
                continue;
            };
            places.push((*backlog, entry.position));
            if entry.marks != Marks::default() {
                marked.push(Change::Mark(*backlog, entry.shelf, entry.position, entry.marks));
            }
        }
        bytes += message.size();
        changes.push(Change::Append(message, places));
        changes.append(&mut marked);
        if bytes >= COMMIT_BYTES {
            target.commit(mem::take(&mut changes)).await?;
            bytes = 0;
        }
    }
}

/// Compares every record and every message.
pub(super) async fn verify(
    source: &mut Side,
    held: &Recovered,
    target: &mut Side,
    found: &Recovered,
) -> Result<Copied, StoreError> {
    let same =
        |is_same: bool, what: &'static str| is_same.then_some(()).ok_or(StoreError::Unequal(what));
    let branches = |of: &Recovered| HashMap::from_iter(of.branches.iter().cloned());
    let producers = |of: &Recovered| HashMap::from_iter(of.producers.iter().cloned());
    same(branches(held) == branches(found), "prepared branches")?;
    same(producers(held) == producers(found), "producers' sequence numbers")?;
    same(held.paused == found.paused, "paused queues")?;
    same(held.backlogs.len() == found.backlogs.len(), "queues and subscriptions")?;
    let mut copied = Copied {
        backlogs: held.backlogs.len(),
        branches: held.branches.len(),
        ..Copied::default()
    };

    for (one, other) in held.backlogs.iter().zip(&found.backlogs) {
        same((one.0, &one.1) == (other.0, &other.1), "queues and subscriptions")?;
        same((one.2.counts, one.2.bytes) == (other.2.counts, other.2.bytes), "counts of messages")?;
        let (mut originals, mut copies) = (Cursor::new(one.0), Cursor::new(other.0));
        while let Some(original) = originals.next(source).await? {
            let (lane, number) = (original.position.lane(), original.position.number());
            let is_flagged_alike =
                (number < one.2.horizon[lane]) == (number < other.2.horizon[lane]);
            same(copies.next(target).await? == Some(original) && is_flagged_alike, "messages")?;
            copied.messages += 1;
        }
        same(copies.next(target).await?.is_none(), "messages")?;
    }

    // The engines need not end their pages at the same schedule.
    let (mut next, mut copies, mut next_copy) =
        (Some(Due::at(0)), VecDeque::new(), Some(Due::at(0)));
    while let Some(from) = next {
        let originals;
        (originals, next) = source.schedules(from).await?;
        while let Some(from) = next_copy.filter(|_| copies.len() <= originals.len()) {
            let more;
            (more, next_copy) = target.schedules(from).await?;
            copies.extend(more);
        }
        copied.schedules += originals.len();
        same(originals.into_iter().all(|it| copies.pop_front() == Some(it)), "scheduled messages")?;
    }
    same(copies.is_empty(), "scheduled messages")?;
    Ok(copied)
}
