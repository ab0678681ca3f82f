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
    #[error("the store is damaged, so restore it from a backup: {0}")]
    Damaged(String),
    #[error("the store failed, so check its disk: {0}")]
    Failed(String),
}
