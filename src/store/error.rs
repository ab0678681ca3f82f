//! Why a store cannot be opened, or cannot go on.

use std::{io, path::PathBuf};

/// A fault of the data folder, or of the disk under it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("the data folder {0:?} is in use by another broker: stop it, or choose another folder")]
    Locked(PathBuf),
    #[error("{0:?} holds files that are not postino's: choose an empty or a new data folder")]
    Foreign(PathBuf),
    #[error("the data folder {folder:?} has format {found}, which needs a newer postino")]
    Newer { folder: PathBuf, found: u32 },
    #[error("cannot write to the data folder {folder:?}: {cause}")]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error("there is no postino store in {0:?}: name a broker's data folder")]
    Absent(PathBuf),
    #[error("cannot salvage into {0:?}: choose a new or empty folder outside the store")]
    Occupied(PathBuf),
    #[error("the store is damaged: {0}; restore a backup, or run `postino store salvage`")]
    Damaged(String),
    #[error("no backup was made: {0}")]
    NoBackup(String),
    #[error("the disk is full, so free some of it: {0}")]
    Full(String),
    #[error("the store failed, so check its disk: {0}")]
    Failed(String),
}
