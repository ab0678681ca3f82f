//! Deletes backlogs and spans of them. A deep backlog goes a step with each write, so that no
//! commit waits long for it.

use std::ops::Range;

use super::{Edit, PageId};
use crate::store::{
    BacklogId, Position, Shelf, StoreError,
    rocks::{
        keys,
        page::{self, Page, Slot},
    },
};

const STEP_PAGES: usize = 256;

impl Edit<'_> {
    pub(super) fn delete(&mut self, backlog: BacklogId) -> Result<(), StoreError> {
        let key = |kind| keys::numbered(kind, &[backlog.0]);
        if self.editor.tallies.remove(&backlog).is_some() {
            self.batch.delete_cf(self.database.index(), key(keys::DEFINITION));
            self.batch.delete_cf(self.database.index(), key(keys::TALLY));
            self.batch.delete_cf(self.database.index(), key(keys::PAUSED));
        }
        // Some of these may not be stored yet.
        let own = (backlog, Position::START, Shelf::Kept)..(backlog, Position::END, Shelf::Kept);
        let cached: Vec<_> = self.editor.pages.range(own).map(|(id, _)| *id).collect();
        cached.into_iter().try_for_each(|id| self.clear(id))?;
        if let Some(rest) = self.clear_some(backlog, Position::START)? {
            self.batch.put_cf(self.database.index(), key(keys::DOOMED), super::encode(&()));
            self.editor.doomed.insert(backlog, rest);
        }
        Ok(())
    }

    pub(super) fn go_on_deleting(&mut self) -> Result<(), StoreError> {
        let Some((backlog, from)) = self.editor.doomed.pop_first() else { return Ok(()) };
        match self.clear_some(backlog, from)? {
            Some(rest) => drop(self.editor.doomed.insert(backlog, rest)),
            None => {
                let key = keys::numbered(keys::DOOMED, &[backlog.0]);
                self.batch.delete_cf(self.database.index(), key);
            }
        }
        Ok(())
    }

    /// Returns where to go on, if any pages are left.
    fn clear_some(
        &mut self,
        backlog: BacklogId,
        from: Position,
    ) -> Result<Option<Position>, StoreError> {
        let (database, snapshot) = (self.database, self.database.0.snapshot());
        let mut rest = None::<Position>;
        for shelf in [Shelf::Kept, Shelf::Spilled] {
            let pages = page::pages(database, &snapshot, (shelf, backlog), &(from..Position::END));
            for (count, stored) in pages.enumerate() {
                let (first, slots) = stored?;
                if count == STEP_PAGES {
                    rest = Some(rest.map_or(first, |rest| rest.min(first)));
                    break;
                }
                let id = (backlog, first, shelf);
                let cached = super::CachedPage { slots, ..Default::default() };
                self.editor.pages.entry(id).or_insert(cached);
                self.clear(id)?;
            }
        }
        Ok(rest)
    }

    #[cfg(any(feature = "admin", feature = "postgres", test))]
    pub(super) fn clear_span(
        &mut self,
        backlog: BacklogId,
        span: &Range<Position>,
    ) -> Result<(), StoreError> {
        let (database, snapshot) = (self.database, self.database.0.snapshot());
        for shelf in [Shelf::Kept, Shelf::Spilled] {
            for stored in page::pages(database, &snapshot, (shelf, backlog), span) {
                let (first, slots) = stored?;
                let cached = super::CachedPage { slots, ..Default::default() };
                self.editor.pages.entry((backlog, first, shelf)).or_insert(cached);
            }
        }
        let first = page::locate(span.start).0;
        let pages = (backlog, first, Shelf::Kept)..(backlog, span.end, Shelf::Kept);
        let pages: Vec<_> = self.editor.pages.range(pages).map(|(id, _)| *id).collect();
        pages.into_iter().try_for_each(|id| self.clear_within(id, span))
    }

    fn clear(&mut self, id: PageId) -> Result<(), StoreError> {
        self.clear_within(id, &(Position::START..Position::END))
    }

    /// The page stays in the cache, so that no later change releases its packs again.
    fn clear_within(&mut self, id: PageId, span: &Range<Position>) -> Result<(), StoreError> {
        let (_, first, shelf) = id;
        let page = self.cached_page(id)?;
        let goes = |slot: &Slot| span.contains(&Position(first.0 + u64::from(slot.step)));
        let (gone, left): (Page, Page) = page.slots.iter().copied().partition(goes);
        page.thinned |= !gone.is_empty();
        let mut packs: Vec<_> = left.iter().map(|slot| slot.pack).collect();
        page.slots = left;
        for slot in &gone {
            self.note_waste(shelf, slot.pack, slot.size.into());
            if !packs.iter().rev().any(|pack| *pack == slot.pack) {
                packs.push(slot.pack);
                self.release(shelf, slot.pack);
            }
        }
        self.count_out(id, gone.len() as u64, gone.iter().map(|slot| u64::from(slot.size)).sum())
    }
}
