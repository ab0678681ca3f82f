//! Deletes backlogs. A deep one goes a step with each write, so that no commit waits long for it.

use foldhash::HashSet;

use super::{Edit, PageId};
use crate::store::{
    BacklogId, Position, Shelf, StoreError,
    rocks::{keys, page},
};

const STEP_PAGES: usize = 256;

impl Edit<'_> {
    pub(super) fn delete(&mut self, backlog: BacklogId) -> Result<(), StoreError> {
        let key = |kind| keys::numbered(kind, &[backlog.0]);
        if self.editor.tallies.remove(&backlog).is_some() {
            self.batch.delete_cf(self.database.index(), key(keys::DEFINITION));
            self.batch.delete_cf(self.database.index(), key(keys::TALLY));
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

    /// The page stays in the cache, empty, so that no later change releases its packs again.
    fn clear(&mut self, id @ (_, _, shelf): PageId) -> Result<(), StoreError> {
        let mut packs = HashSet::default();
        for slot in std::mem::take(self.page(id)?) {
            self.note_waste(shelf, slot.pack, slot.size.into());
            if packs.insert(slot.pack) {
                self.release(shelf, slot.pack);
            }
        }
        Ok(())
    }
}
