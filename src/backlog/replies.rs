//! Lets a consumer that selects one correlation id skip what others like it have looked at.
//!
//! Requesters that share a reply queue make such a consumer for each request, and would otherwise
//! each search all the replies that nobody came for.

use std::{collections::BTreeSet, hash::BuildHasher, ops::Range};

use foldhash::{HashMap, quality::FixedState};

use super::Ranges;
use crate::store::{Entry, Position};

/// Beyond this many messages, consumers search the rest for themselves.
const MOST_INDEXED: usize = 500_000;

#[derive(Debug, Default)]
pub struct Replies {
    /// Every waiting message in these that has a correlation id is indexed.
    covered: Ranges<Position>,
    by_hash: BTreeSet<(u64, Position)>,
    hashes: HashMap<Position, u64>,
    /// A message was left out, so nothing more can be covered.
    full: bool,
}

impl Replies {
    /// How far beyond `from` there is known to be nothing with this correlation id.
    pub fn skip(&self, id: &str, from: Position) -> Option<Position> {
        let (end, hash) = (self.covered.end_of(from)?, hash(id));
        let own = self.by_hash.range((hash, from)..(hash, end)).next();
        Some(own.map_or(end, |&(_, position)| position)).filter(|&to| to > from)
    }

    pub fn note(&mut self, entry: &Entry) {
        self.full |= self.hashes.len() >= MOST_INDEXED;
        if let Some(id) = entry.message.correlation_id.as_ref().filter(|_| !self.full) {
            self.hashes.entry(entry.position).or_insert_with(|| {
                self.by_hash.insert((hash(id), entry.position));
                hash(id)
            });
        }
    }

    /// Each waiting message in the span has been noted.
    pub fn cover(&mut self, span: Range<Position>) {
        if !self.full {
            self.covered.insert(span);
        }
    }

    pub fn uncover(&mut self, span: Range<Position>) {
        self.covered.remove(span);
    }

    pub fn forget(&mut self, position: Position) {
        if let Some(hash) = self.hashes.remove(&position) {
            self.by_hash.remove(&(hash, position));
        }
    }
}

fn hash(id: &str) -> u64 {
    FixedState::default().hash_one(id)
}
