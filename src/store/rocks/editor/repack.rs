//! Moves messages that their neighbours have left behind into small packs, so that each pins
//! little more than itself.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::{Edit, PageId};
use crate::store::{
    StoreError,
    rocks::{
        keys,
        page::{self, PACK_BYTES, PackId, Page},
    },
};

/// A page that is being consumed is empty long before this.
const PATIENCE: Duration = Duration::from_secs(1);

const STEP_PAGES: usize = 32;

/// A smaller saving is not worth a write.
const LEAST_SAVING: usize = 2 << 10;

/// Pages that have lost a part of some pack, and when they last did.
#[derive(Default)]
pub struct Thinned {
    pages: HashMap<PageId, Instant>,
    pub next_look: Option<Instant>,
}

impl Thinned {
    pub fn add(&mut self, id: PageId) {
        let now = Instant::now();
        self.pages.insert(id, now);
        self.next_look.get_or_insert(now + PATIENCE);
    }

    pub fn remove(&mut self, id: &PageId) {
        self.pages.remove(id);
    }

    fn take_stale(&mut self) -> Vec<PageId> {
        let now = self.next_look.map(|_| Instant::now());
        let Some(now) = now.filter(|&now| Some(now) >= self.next_look) else { return Vec::new() };
        let stale = self.pages.extract_if(|_, since| now >= *since + PATIENCE);
        let stale: Vec<_> = stale.take(STEP_PAGES).map(|(id, _)| id).collect();
        if self.pages.is_empty() {
            *self = Self::default();
        } else if stale.len() < STEP_PAGES {
            self.next_look = Some(now + PATIENCE);
        }
        stale
    }
}

impl Edit<'_> {
    /// It reads pages from the database, so it must come before any other change.
    pub(super) fn repack(&mut self) -> Result<(), StoreError> {
        for id @ (backlog, first, shelf) in self.editor.thinned.take_stale() {
            let key = keys::page(shelf, backlog, first);
            let slots: Page = self.database.get(&key)?.unwrap_or_default();
            let packs: HashSet<_> = slots.iter().map(|slot| slot.pack).collect();
            packs.into_iter().try_for_each(|pack| self.leave_pack(id, &slots, pack))?;
        }
        Ok(())
    }

    fn leave_pack(&mut self, id: PageId, slots: &Page, old: PackId) -> Result<(), StoreError> {
        let (database, shelf) = (self.database, id.2);
        let own = || slots.iter().filter(|slot| slot.pack == old);
        if own().any(|slot| slot.size as usize > PACK_BYTES) {
            return Ok(());
        }
        let stored =
            database.0.get_pinned_cf(database.bodies(), keys::pack(shelf, old.number()))?;
        let stored = stored.as_deref().unwrap_or_default();
        let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
        for slot in own() {
            offsets.push(bytes.len() as u32);
            bytes.extend_from_slice(page::record(stored, slot.offset as usize)?.1);
        }
        // Each page that shares the pack would make a copy of its own.
        let holders = keys::numbered(keys::HOLDERS, &[old.number()]);
        let copies = database.get::<i64>(&holders)?.unwrap_or(1) as usize;
        if 2 * copies * bytes.len() + LEAST_SAVING > stored.len() {
            return Ok(());
        }
        let new = PackId::Private(self.editor.next_pack + self.packs.len() as u64);
        self.packs.push((shelf, bytes));
        let moved = self.page(id)?.iter_mut().filter(|slot| slot.pack == old);
        moved.zip(offsets).for_each(|(slot, offset)| (slot.pack, slot.offset) = (new, offset));
        self.note_waste(shelf, old, stored.len() as u64);
        self.release(shelf, old);
        Ok(())
    }
}
