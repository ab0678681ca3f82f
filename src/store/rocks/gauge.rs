//! How much room the disk has left for messages.
//!
//! Acknowledging writes, and so does giving space back, so producers are refused well before the
//! disk is full.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use nix::sys::statvfs::statvfs;

use crate::store::Shelf;

const MIB: u64 = 1 << 20;

/// For a log, the table that it becomes, and the next log.
const RESERVE: u64 = 96 * MIB;

/// Compacting needs as much again as the tables that it takes, which are seldom more than this.
const COMPACTION_RESERVE: u64 = 512 * MIB;

pub struct Gauge {
    folder: PathBuf,
    free: AtomicU64,
    tables: AtomicU64,
    short: AtomicBool,
}

impl Gauge {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, free: 0.into(), tables: 0.into(), short: false.into() }
    }

    /// It never says no on an old reading.
    pub fn has_room(&self, bytes: u64, shelf: Shelf) -> bool {
        // Most messages that may be spilled never are, so they are refused last.
        let reserve = if shelf == Shelf::Kept { self.reserve() } else { self.reserve() / 2 };
        // A message is in a log and in a table for a while.
        let needed = reserve + 2 * bytes;
        needed < self.free.load(Relaxed) || needed < self.measure()
    }

    pub fn is_short(&self) -> bool {
        self.short.load(Relaxed)
    }

    pub fn set_tables(&self, bytes: u64) {
        self.tables.store(bytes, Relaxed);
    }

    /// For when no more readings will be taken, while others may go on filling the disk.
    pub fn forget(&self) {
        self.free.store(0, Relaxed);
    }

    pub fn measure(&self) -> u64 {
        // A file system that gives no size is taken to have room.
        let disk = statvfs(&self.folder).ok().filter(|disk| disk.blocks() > 0);
        let free =
            disk.map_or(u128::MAX, |it| it.blocks_available() as u128 * it.fragment_size() as u128);
        let free = free.try_into().unwrap_or(u64::MAX);
        self.free.store(free, Relaxed);
        let reserve = self.reserve();
        if free <= reserve + MIB && !self.short.swap(true, Relaxed) {
            let (folder, free, reserve) = (&self.folder, free / MIB, reserve / MIB);
            tracing::warn!("{folder:?} has {free} MiB free: sends are refused below {reserve} MiB");
        } else if free > reserve + RESERVE / 4 && self.short.swap(false, Relaxed) {
            tracing::info!("{:?} has room again", self.folder);
        }
        free
    }

    fn reserve(&self) -> u64 {
        RESERVE + self.tables.load(Relaxed).min(COMPACTION_RESERVE)
    }
}
