//! The data folder: whose it is, who has it open, and how far its log was synced.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
};

use crate::store::StoreError;

const FORMAT: u32 = 1;
pub const FORMAT_FILE: &str = "postino.format";
const FORMAT_PREFIX: &str = "postino store format ";
pub const SYNCED_FILE: &str = "synced";
pub const DATABASE: &str = "rocksdb";
pub const BACKUP_PREFIX: &str = ".backup-";

/// Holds the folder's lock until it is dropped.
pub struct Folder {
    pub path: PathBuf,
    /// The format is written last, so a store without one has never confirmed anything.
    pub is_new: bool,
    format: File,
    synced: File,
}

impl Folder {
    pub fn claim(path: &Path) -> Result<Self, StoreError> {
        let unwritable = |cause| StoreError::Unwritable { folder: path.into(), cause };
        let open = |name, create| {
            let file = path.join(name);
            let opened = File::options().read(true).write(true).create(create).open(&file);
            opened.map_err(|cause| match cause.kind() {
                ErrorKind::NotFound => missing(&file),
                _ => unwritable(cause),
            })
        };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unwritable)?;
        let is_store = is_store(path);
        if !is_store && !is_empty(path).map_err(unwritable)? {
            return Err(StoreError::Foreign(path.into()));
        }
        let format = open(FORMAT_FILE, !is_store)?;
        format.try_lock().map_err(|error| not_locked(path, error))?;
        let is_new = !has_format(path)?;
        if is_new {
            // Or a power cut could leave the other entries without the one that says whose they are.
            sync_entries(path).map_err(unwritable)?;
            fs::create_dir_all(path.join(DATABASE)).map_err(unwritable)?;
        }
        Ok(Self { path: path.into(), is_new, format, synced: open(SYNCED_FILE, is_new)? })
    }

    /// Ends the making of a store, once the database has synced its first write.
    pub fn establish(&self, written: u64) -> Result<(), StoreError> {
        let steps = || {
            self.write_mark(written)?;
            self.synced.sync_all()?;
            sync_entries(&self.path)?;
            // A folder that was just made is named only in its parent, which we may not read.
            self.path.ancestors().skip(1).for_each(|parent| _ = sync_entries(parent));
            self.format.write_all_at(format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes(), 0)?;
            self.format.sync_all()
        };
        steps().map_err(|cause| StoreError::Unwritable { folder: self.path.clone(), cause })
    }

    /// See [`last_synced`]. It is not synced itself: that would double the cost of a commit.
    pub fn note_synced(&self, written: u64) -> Result<(), StoreError> {
        match self.write_mark(written) {
            Err(cause) if cause.kind() != ErrorKind::StorageFull => {
                Err(StoreError::Unwritable { folder: self.path.clone(), cause })
            }
            _ => Ok(()),
        }
    }

    fn write_mark(&self, written: u64) -> io::Result<()> {
        self.synced.write_all_at([written, !written].map(u64::to_be_bytes).as_flattened(), 0)
    }
}

/// Closing the file would leave the lock to a process that another thread is just starting.
impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.format.unlock();
    }
}

/// A log that is damaged half-way looks like one whose last write was torn. The number of the
/// last write that was synced, which may lag but never leads, tells the two apart.
pub fn last_synced(folder: &Path) -> Result<u64, StoreError> {
    let file = folder.join(SYNCED_FILE);
    match read(&file)?.as_chunks() {
        ([number, check], []) if u64::from_be_bytes(*number) == !u64::from_be_bytes(*check) => {
            Ok(u64::from_be_bytes(*number))
        }
        _ => Err(garbled(&file)),
    }
}

/// False while the store is being made. A power cut then can leave zeros in the file.
pub fn has_format(folder: &Path) -> Result<bool, StoreError> {
    let file = folder.join(FORMAT_FILE);
    let bytes = read(&file)?;
    let text = String::from_utf8_lossy(&bytes);
    match text.trim().strip_prefix(FORMAT_PREFIX).and_then(|number| number.parse().ok()) {
        Some(FORMAT) => Ok(true),
        Some(found @ FORMAT..) => Err(StoreError::Newer { folder: folder.into(), found }),
        None if bytes.iter().all(|&byte| byte == 0) => Ok(false),
        _ => Err(garbled(&file)),
    }
}

/// Keeps brokers out of a folder while it is read, and writes nothing.
#[cfg(any(feature = "cli", test, fuzzing))]
pub fn borrow(folder: &Path) -> Result<Option<File>, StoreError> {
    if !is_store(folder) {
        return Err(StoreError::Absent(folder.into()));
    }
    let Ok(format) = File::open(folder.join(FORMAT_FILE)) else { return Ok(None) };
    format.try_lock_shared().map_err(|error| not_locked(folder, error))?;
    Ok(Some(format))
}

pub fn is_store(folder: &Path) -> bool {
    let has = |name| folder.join(name).exists();
    has(FORMAT_FILE) || has(SYNCED_FILE) && has(DATABASE)
}

/// Hidden files and `lost+found` are what an empty volume comes with.
pub fn is_empty(path: &Path) -> io::Result<bool> {
    let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    Ok(names.iter().all(|name| name == "lost+found" || name.as_encoded_bytes()[0] == b'.'))
}

/// The files that RocksDB calls `NUMBER.extension`, by their numbers.
pub fn numbered(database: &Path, extension: &str) -> Result<Vec<(u64, PathBuf)>, StoreError> {
    let mut files = Vec::new();
    for entry in fs::read_dir(database).map_err(unreadable(database))? {
        let file = entry.map_err(unreadable(database))?.path();
        let number = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        if let Some(number) = number.filter(|_| file.extension().is_some_and(|it| it == extension))
        {
            files.push((number, file));
        }
    }
    files.sort();
    Ok(files)
}

fn read(file: &Path) -> Result<Vec<u8>, StoreError> {
    fs::read(file).map_err(unreadable(file))
}

fn sync_entries(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn not_locked(folder: &Path, error: TryLockError) -> StoreError {
    match error {
        TryLockError::WouldBlock => StoreError::Locked(folder.into()),
        TryLockError::Error(cause) => StoreError::Unwritable { folder: folder.into(), cause },
    }
}

pub fn unreadable(file: &Path) -> impl Fn(io::Error) -> StoreError {
    move |cause| match cause.kind() {
        ErrorKind::NotFound => missing(file),
        _ => StoreError::Failed(format!("{}: {cause}", file.display())),
    }
}

fn missing(file: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is missing", file.display()))
}

fn garbled(file: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is garbled", file.display()))
}

/// Those that a kill has cut short.
pub fn remove_backups(data: &Path) {
    for entry in fs::read_dir(data).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(BACKUP_PREFIX.as_bytes()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
