//! Why a store cannot be opened, or cannot go on.

use std::{io, path::PathBuf};

/// A fault of the data folder or the database, or of the disk under it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("the data folder {0:?} is in use by another broker: stop it, or choose another folder")]
    Locked(PathBuf),
    #[error("{0:?} holds files that are not postino's: choose an empty or a new data folder")]
    Foreign(PathBuf),
    #[error("the data folder {folder:?} has format {found}, which needs a newer postino")]
    Newer { folder: PathBuf, found: u32 },
    #[error("a URL was given as the data folder: a database goes with `--store` or `store copy`")]
    NotAFolder,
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
    #[error("the database's URL cannot be used: {0}")]
    BadUrl(String),
    #[error("cannot log in to {0}; check the URL, its password, sslmode and sslrootcert")]
    Refused(String),
    #[error("the database cannot be used: {0}")]
    Database(String),
    #[error("this broker no longer serves, since {0}")]
    Deposed(&'static str),
    #[error(
        "the database is at write {found}, though it has confirmed write {made}: it was restored, \
         or has failed over to a replica that is not synchronous; start again to go on from there"
    )]
    Rewound { found: i64, made: i64 },
    #[error("{database} is in use by {holder}: stop that broker, and every standby")]
    InUse { database: String, holder: String },
    #[error("{0} already holds a broker's data: copy to a new folder or an empty database")]
    NotEmpty(String),
    #[error("a `postino store copy` to this store did not finish: delete it, and copy again")]
    Unfinished,
    #[error("the copy's {0} differ from the original's: check the original, and copy again")]
    Unequal(&'static str),
}

#[cfg(feature = "postgres")]
impl StoreError {
    pub(super) const REPLACED: Self = Self::Deposed("another has taken over");
}
