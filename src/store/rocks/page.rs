//! Pages and packs.
//!
//! A page is the index of up to 64 neighbouring positions of one backlog. A pack is up to 64 KiB
//! of messages from one write, back to back; it goes once no page refers to it. So a run of
//! messages costs two keys, and messages that stay behind are moved to a smaller pack.

use std::{collections::VecDeque, ops::Range};

use rocksdb::Snapshot;
use serde::{Deserialize, Serialize};

use super::{
    database::{Database, decode_first, scan},
    keys,
};
use crate::{
    message::{Message, Timestamp},
    store::{BacklogId, Marks, Position, Shelf, StoreError, Tally},
};

const PAGE_SLOTS: u64 = 64;
pub const PACK_BYTES: usize = 64 << 10;

/// In the order of their positions.
pub type Page = VecDeque<Slot>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slot {
    /// From the page's first position.
    pub step: u8,
    pub pack: PackId,
    pub offset: u32,
    pub size: u32,
    pub expiration: Timestamp,
    pub marks: Option<Marks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PackId {
    /// One page refers to it.
    Private(u64),
    /// A topic's messages, stored once for many pages. A record counts those pages.
    Shared(u64),
}

impl PackId {
    pub fn number(self) -> u64 {
        let (Self::Private(number) | Self::Shared(number)) = self;
        number
    }
}

impl Tally {
    /// Counts a message in, behind the others of its lane.
    pub(super) fn count(&mut self, position: Position, size: u32, expiration: Timestamp) {
        self.counts[position.lane()] += 1;
        self.tails[position.lane()] = position.number() + 1;
        self.bytes += u64::from(size);
        if expiration != 0 {
            self.first_expiry = Some(expiration.min(self.first_expiry.unwrap_or(!0)));
        }
    }
}

/// The message that starts at an offset in a pack, and its bytes.
pub fn record(pack: &[u8], offset: usize) -> Result<(Message, &[u8]), StoreError> {
    let bytes = pack.get(offset..).filter(|bytes| !bytes.is_empty());
    let bytes = bytes.ok_or_else(|| StoreError::Damaged("a message's body is missing".into()))?;
    let (message, rest) = decode_first(bytes)?;
    Ok((message, &bytes[..bytes.len() - rest.len()]))
}

/// The first position of the page that holds this one, and the step from there.
pub fn locate(position: Position) -> (Position, u8) {
    let step = position.0 % PAGE_SLOTS;
    (Position(position.0 - step), step as u8)
}

/// The stored pages that overlap a span, each with its first position.
pub fn pages<'a>(
    database: &Database,
    snapshot: &'a Snapshot,
    (shelf, backlog): (Shelf, BacklogId),
    span: &Range<Position>,
) -> impl Iterator<Item = Result<(Position, Page), StoreError>> + use<'a> {
    let key = |position| keys::page(shelf, backlog, position);
    scan(snapshot, database.index(), key(locate(span.start).0)..key(span.end)).map(|found| {
        let (key, page) = found?;
        Ok((place(&key, &page)?.1, page))
    })
}

/// The backlog and the first position of a stored page, if all its positions can be.
pub fn place(key: &[u8], page: &Page) -> Result<(BacklogId, Position), StoreError> {
    let [backlog, first] = keys::numbers(key)?;
    let starts_a_page = Position(first) < Position::END && first % PAGE_SLOTS == 0;
    let steps = page.iter().map(|slot| u64::from(slot.step)).chain([PAGE_SLOTS]);
    match starts_a_page && steps.is_sorted_by(|one, next| one < next) {
        true => Ok((BacklogId(backlog), Position(first))),
        false => Err(StoreError::Damaged("a page has positions that cannot be".into())),
    }
}
