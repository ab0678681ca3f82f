//! The data folder: whose it is, who has it open, and how far its log was synced.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
};

use crate::store::StoreError;

const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "postino.format";
const FORMAT_PREFIX: &str = "postino store format ";
const SYNCED_FILE: &str = "synced";

/// Holds the folder's lock until it is dropped.
pub struct Folder {
    path: PathBuf,
    _format: File,
    synced: File,
}

impl Folder {
    pub fn claim(path: &Path) -> Result<Self, StoreError> {
        let unwritable = |cause| StoreError::Unwritable { folder: path.into(), cause };
        let open = |name| {
            let mut options = File::options();
            options.read(true).write(true).create(true).open(path.join(name)).map_err(unwritable)
        };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unwritable)?;
        if is_foreign(path).map_err(unwritable)? {
            return Err(StoreError::Foreign(path.into()));
        }
        let mut format = open(FORMAT_FILE)?;
        format.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::Locked(path.into()),
            TryLockError::Error(cause) => unwritable(cause),
        })?;
        let text = io::read_to_string(&format).map_err(unwritable)?;
        match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|number| number.parse().ok()) {
            Some(FORMAT) => {}
            Some(found) => return Err(StoreError::Newer { folder: path.into(), found }),
            None if text.is_empty() => {
                let line = format!("{FORMAT_PREFIX}{FORMAT}\n");
                format.write_all(line.as_bytes()).map_err(unwritable)?;
                format.sync_all().map_err(unwritable)?;
            }
            None => return Err(StoreError::Foreign(path.into())),
        }
        let folder = Self { path: path.into(), _format: format, synced: open(SYNCED_FILE)? };
        fs::create_dir_all(folder.database()).map_err(unwritable)?;
        // The entries just made must outlast a power cut, like the messages below them.
        File::open(path).and_then(|entries| entries.sync_all()).map_err(unwritable)?;
        Ok(folder)
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("rocksdb")
    }

    /// RocksDB opens a log that is damaged half-way as if it ended there. This number, which may
    /// lag but never leads, tells that from a torn last write.
    pub fn last_synced(&self) -> u64 {
        let mut number = [0; 8];
        self.synced.read_exact_at(&mut number, 0).map_or(0, |()| u64::from_be_bytes(number))
    }

    pub fn note_synced(&self, sequence: u64) -> Result<(), StoreError> {
        let written = self.synced.write_all_at(&sequence.to_be_bytes(), 0);
        written.map_err(|cause| StoreError::Unwritable { folder: self.path.clone(), cause })
    }
}

/// Hidden files and `lost+found` are what an empty volume comes with.
fn is_foreign(path: &Path) -> io::Result<bool> {
    let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    Ok(!names.iter().any(|name| name == FORMAT_FILE)
        && names.iter().any(|name| name != "lost+found" && name.as_encoded_bytes()[0] != b'.'))
}
