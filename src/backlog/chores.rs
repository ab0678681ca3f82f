//! Takes waiting messages away for an operator. Chores are done in turn, between reads.

use std::{collections::VecDeque, ops::Range};

use super::{Backlog, Ranges, paging::READ_SPANS, stock::Held};
use crate::store::{Change, Entry, Found, Position};

#[derive(Debug)]
pub enum Chore {
    /// Holds those of these that still wait, for whoever asked to log their removal or to settle
    /// them as unseen. They must have been read since a [`Watch`](super::Command::Watch).
    Seize(Vec<Entry>),
    /// Removes the first of what waits in these spans, without reading a body.
    Clear(Ranges<Position>),
}

#[derive(Debug, Default)]
pub struct Done {
    pub seized: Vec<Entry>,
    pub cleared: u64,
    /// What is yet to be cleared.
    pub left: Ranges<Position>,
}

#[derive(Debug, Default)]
pub struct Chores {
    pub queue: VecDeque<Chore>,
    /// The clearing that waits for the store's count.
    counting: Option<Done>,
    watchers: usize,
    /// What has left the stock while somebody watches: an earlier read is no proof that it waits.
    stirred: Ranges<Position>,
}

impl Chores {
    pub fn watch(&mut self, begins: bool) {
        self.watchers = if begins { self.watchers + 1 } else { self.watchers - 1 };
        if self.watchers == 0 {
            self.stirred.clear();
        }
    }

    pub fn stir(&mut self, span: Range<Position>) {
        if self.watchers > 0 {
            self.stirred.insert(span);
        }
    }
}

impl Backlog {
    /// Call it while no read is under way. Returns gaps that the store must count next.
    pub(super) fn do_chores(&mut self) -> Option<Vec<Range<Position>>> {
        loop {
            let done = match self.chores.queue.pop_front()? {
                Chore::Seize(entries) => {
                    let seized = entries.into_iter().filter_map(|it| self.seize(it)).collect();
                    Done { seized, ..Done::default() }
                }
                Chore::Clear(left) => {
                    let cached = left.iter().flat_map(|span| self.stock.cache().range(span));
                    let cached: Vec<_> = cached.map(|(&position, _)| position).collect();
                    let cleared = cached.len() as u64;
                    cached.into_iter().for_each(|position| self.remove_cached(position));
                    self.counted.dequeued += cleared;
                    let gaps = left.iter().flat_map(|span| self.stock.gaps().within(span));
                    let gaps: Vec<_> = gaps.take(READ_SPANS).collect();
                    if !gaps.is_empty() {
                        self.chores.counting = Some(Done { cleared, left, ..Done::default() });
                        return Some(gaps);
                    }
                    Done { cleared, ..Done::default() }
                }
            };
            self.effects.done.push(done);
        }
    }

    fn seize(&mut self, read: Entry) -> Option<Entry> {
        let position = read.position;
        let entry = self.stock.take(position).or_else(|| {
            let waits =
                self.stock.may_wait(position) && self.chores.stirred.end_of(position).is_none();
            waits.then(|| self.stock.leave_gaps([position.alone()], 1)).and(Some(read))
        })?;
        self.stock.hold(position, Held::of(entry.clone()));
        Some(entry)
    }

    /// The store has counted all that is in these gaps.
    pub(super) fn clear_counted(&mut self, gaps: Vec<Range<Position>>, found: Found) {
        let Some(mut done) = self.chores.counting.take() else { return };
        done.left.remove(Position::START..gaps.last().map_or(found.end, |gap| gap.end));
        done.cleared += found.passed;
        self.counted.dequeued += found.passed;
        self.bytes -= found.passed_bytes;
        self.bytes_gone += found.passed_bytes;
        self.replies = Default::default();
        gaps.iter().for_each(|gap| self.chores.stir(gap.clone()));
        self.stock.leave_gaps(gaps.iter().cloned(), found.passed as usize);
        self.effects.changes.push(Change::Clear(self.id, gaps));
        self.effects.done.push(done);
    }
}
