//! Finds out, without changing anything, whether a store still has all that it confirmed.

use std::path::Path;

use super::{
    database::{Database, Rigour},
    folder::{self, DATABASE, unreadable},
    log::{self, Log},
};
use crate::store::StoreError;

/// It reads the logs whole, but of the tables only their sizes.
pub fn audit(folder: &Path) -> Result<Vec<Log>, StoreError> {
    let (synced, files) = (folder::last_synced(folder)?, folder.join(DATABASE));
    // The data folder itself holds no logs.
    let tables = Database::read_only(&files, folder, Rigour::Strict)?;
    for table in tables.0.live_files()? {
        let file = files.join(table.name.trim_start_matches('/'));
        let size = file.metadata().map_err(unreadable(&file))?.len();
        if size != table.size as u64 {
            let problem = format!("{} has {size} bytes, not {}", file.display(), table.size);
            return Err(StoreError::Damaged(problem));
        }
    }
    let (logs, reached) = log::follow(&files, tables.last_write()?)?;
    if reached < synced {
        let blame = blame(&files, &logs, tables.first_live_log()?);
        let problem = format!("{blame}: {synced} writes were confirmed, but they end at {reached}");
        return Err(StoreError::Damaged(problem));
    }
    Ok(logs)
}

fn blame(files: &Path, logs: &[Log], first_live: u64) -> String {
    let last_good = logs.iter().rfind(|log| log.continues).map(|log| log.number);
    let from = last_good.unwrap_or(first_live);
    let suspects = logs.iter().filter(|log| log.number >= from);
    let names: Vec<_> = suspects.map(|log| log.file.display().to_string()).collect();
    let first = files.join(format!("{first_live:06}.log"));
    match names.join(" or ") {
        names if names.is_empty() => format!("the log {} or later is missing", first.display()),
        names if last_good.is_some() => format!("{names} breaks off"),
        // A manifest that lacks its last flush waits for a log that has rightly gone.
        names => format!("{names} is garbled, or the log before it or the MANIFEST's end is lost"),
    }
}
