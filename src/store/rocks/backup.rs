//! A consistent copy of an open store. Its tables are hard links, so it takes little room or time.

use std::{error::Error, fs, path::Path};

use rocksdb::{WriteBatch, checkpoint::Checkpoint};
use tempfile::TempDir;

use super::{
    database::{Database, encode, scan},
    folder::{self, BACKUP_PREFIX, DATABASE, Folder},
    keys,
    recovery::Identity,
};
use crate::store::{StoreError, Tally};

/// The original goes on after the backup. Skipping its next runs keeps the two from sharing ids.
const SKIPPED_RUNS: u64 = 1024;

/// A checkpoint fails if RocksDB ends and shortens a log while that is being copied.
const ATTEMPTS: usize = 4;

pub fn take(database: &Database, data: &Path) -> Result<TempDir, StoreError> {
    let attempt = || copy(database, data);
    (1..ATTEMPTS)
        .fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))
        .map_err(|error| StoreError::NoBackup(error.to_string()))
}

fn copy(database: &Database, data: &Path) -> Result<TempDir, Box<dyn Error>> {
    let backup = tempfile::Builder::new().prefix(BACKUP_PREFIX).tempdir_in(data)?;
    let (folder, files) = (Folder::claim(backup.path())?, backup.path().join(DATABASE));
    fs::remove_dir(&files)?;
    // It flushes both families as one, so the tables end at a whole write. The logs were copied
    // while they were being written, and are not needed.
    Checkpoint::new(&database.0)?.create_checkpoint(&files)?;
    folder::numbered(&files, "log")?.into_iter().try_for_each(|(_, log)| fs::remove_file(log))?;

    let copy = Database::open(&files, false)?;
    copy.0.set_options_cf(copy.bodies(), &[("disable_auto_compactions", "true")])?;
    let mut batch = WriteBatch::default();
    for found in scan::<Tally>(&copy.0.snapshot(), copy.index(), keys::all(keys::TALLY)) {
        let (key, tally) = found?;
        batch.put_cf(copy.index(), key, encode(&Tally { horizon: tally.tails, ..tally }));
    }
    let mut identity: Identity = copy.get(&[keys::IDENTITY])?.unwrap_or_default();
    identity.runs += SKIPPED_RUNS;
    batch.put_cf(copy.index(), [keys::IDENTITY], encode(&identity));
    let written = copy.last_write()? + 1;
    copy.write(batch, written, true)?;
    copy.flush()?;
    drop(copy);
    folder.establish(written)?;
    Ok(backup)
}
