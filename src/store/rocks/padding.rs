//! Keeps zeros ahead of small writes in the live log.
//!
//! Syncing a file that has grown takes a second write, for its length. Recycled logs are spared
//! that, but there are none after a start or an idle spell.

use std::{
    fs::File,
    io::{self, Write},
    mem,
    path::Path,
};

use super::{database::LOG_BYTES, folder::numbered};

const STRETCH_BYTES: u64 = 512 << 10;

/// With fewer syncs to a stretch, writing it twice costs more than it saves.
const LEAST_SYNCS: u32 = 32;

/// What has been written in this stretch.
#[derive(Default)]
pub struct Padding {
    bytes: u64,
    syncs: u32,
}

impl Padding {
    pub fn note(&mut self, bytes: u64, is_synced: bool) {
        self.bytes += bytes;
        self.syncs += u32::from(is_synced);
    }

    /// Pads the next stretch if the last one called for it.
    pub fn renew(&mut self, database: &Path) {
        if self.bytes >= STRETCH_BYTES && mem::take(self).syncs >= LEAST_SYNCS {
            // It only saves time. Whatever is wrong with the disk, the next write will tell.
            let _ = pad(database);
        }
    }
}

/// Appending can never cover what RocksDB has written, whichever thread is writing.
fn pad(database: &Path) -> io::Result<()> {
    let Some((_, log)) = numbered(database, "log").ok().and_then(|mut logs| logs.pop()) else {
        return Ok(());
    };
    let mut log = File::options().append(true).open(log)?;
    if log.metadata()?.len() < LOG_BYTES {
        log.write_all(&vec![0; STRETCH_BYTES as usize])?;
    }
    Ok(())
}
