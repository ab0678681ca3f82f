//! Moves all that a stopped broker has stored to another store, whatever the two engines are.

use std::{collections::VecDeque, fmt, mem, ops::Range, path::PathBuf, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    BacklogId, Change, Definition, Due, Entry, Found, Marks, Opened, Position, Progress, Read,
    Recovered, Store, StoreError,
    postgres::{self, Purpose},
    rocks,
};
use crate::message::{Body, Message, Properties, Text, Timestamp};

const READ_BYTES: usize = 1 << 20;
const COMMIT_BYTES: usize = 4 << 20;

/// So many backlogs are read side by side, and share the messages that they have in common.
/// Each keeps one read in memory, less any message that is larger than a read.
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

    async fn read(&self, side: &mut Side, span: Range<Position>) -> Result<Found, StoreError> {
        let (backlog, spans) = (self.backlog, vec![span]);
        let read = Read { backlog, spans, max_bytes: READ_BYTES, expired_by: None };
        side.answer(side.store.read(read)).await
    }

    /// Afterwards it has no entries only if the backlog has no more.
    async fn refill(&mut self, side: &mut Side) -> Result<(), StoreError> {
        while self.entries.is_empty() && self.from < Position::END {
            let found = self.read(side, self.from..Position::END).await?;
            (self.entries, self.from) = (found.entries.into(), found.end);
        }
        Ok(())
    }

    async fn next(&mut self, side: &mut Side) -> Result<Option<Entry>, StoreError> {
        self.refill(side).await?;
        Ok(self.entries.pop_front())
    }

    /// Keeps only the headers of a large message, which is always the last of its read.
    fn lighten(&mut self) {
        if let Some(Entry { size, message, .. }) = self.entries.back_mut()
            && *size as usize > READ_BYTES
        {
            let (properties, body) = (Properties::default(), Body::default());
            *message = Arc::new(Message { properties, body, ..(**message).clone() });
        }
    }

    /// The first entry's message, which is read again if it is large.
    async fn whole(&self, side: &mut Side) -> Result<Arc<Message>, StoreError> {
        let Entry { position, size, message, .. } = &self.entries[0];
        if *size as usize <= READ_BYTES {
            return Ok(message.clone());
        }
        let entry = self.read(side, position.alone()).await?.entries.pop();
        entry.map(|entry| entry.message).ok_or(StoreError::Unequal("messages"))
    }

    /// The first entry's turn. It is the same in each backlog that shares the message.
    fn turn(&self) -> (usize, Timestamp, i64, u32) {
        let Entry { position, size, message, .. } = &self.entries[0];
        (position.lane(), message.arrival, message.id.sequence, *size)
    }
}

pub(super) async fn fill(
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
    target.commit(changes).await?;
    for (xid, branch) in held.branches.iter().cloned() {
        target.commit(vec![Change::Branch(Box::new(xid), Some(Box::new(branch)))]).await?;
    }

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
        for cursor in cursors.iter_mut().filter(|cursor| cursor.entries.is_empty()) {
            cursor.refill(source).await?;
            cursor.lighten();
        }
        cursors.retain(|cursor| !cursor.entries.is_empty());
        let Some(turn) = cursors.iter().map(Cursor::turn).min() else {
            return target.commit(changes).await;
        };
        let (mut shared, mut places, mut marked) = (None, SmallVec::new(), Vec::new());
        for cursor in cursors.iter_mut().filter(|cursor| cursor.turn() == turn) {
            let own = cursor.whole(source).await?;
            let is_shared = *shared.get_or_insert_with(|| own.clone()) == own;
            let Some(entry) = cursor.entries.pop_front_if(|_| is_shared) else { continue };
            places.push((cursor.backlog, entry.position));
            if entry.marks != Marks::default() {
                marked.push(Change::Mark(cursor.backlog, entry.shelf, entry.position, entry.marks));
            }
        }
        bytes += turn.3 as usize;
        changes.extend(shared.map(|message| Change::Append(message, places)));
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
