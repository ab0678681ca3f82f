//! Where a broker keeps its messages.

use std::path::{self, PathBuf};

use tempfile::TempDir;

use super::StartError;
#[cfg(feature = "postgres")]
use crate::store::postgres::{self, Purpose};
use crate::store::{Opened, rocks};

#[derive(Clone, Debug)]
pub(super) enum Storage {
    At(PathBuf),
    Temporary,
    #[cfg(feature = "postgres")]
    Postgres(postgres::Url),
}

/// The data folder, if there is one. A temporary one goes with this.
#[derive(Default)]
pub(super) struct Folder {
    pub path: Option<PathBuf>,
    _temporary: Option<TempDir>,
}

impl Storage {
    /// Whether opening it can mean standing by.
    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::At(_) | Self::Temporary)
    }

    /// If another broker can take this one's place, how long a silence clients should bear.
    pub fn silence(&self) -> Option<std::time::Duration> {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => url.silence(),
            _ => None,
        }
    }

    pub async fn open(&self) -> Result<(Opened, Folder), StartError> {
        let on_disk = |path: PathBuf, _temporary| {
            rocks::open(&path).map(|opened| (opened, Folder { path: Some(path), _temporary }))
        };
        let (opened, folder) = match self {
            Self::At(folder) => on_disk(path::absolute(folder)?, None)?,
            Self::Temporary => {
                let temporary = tempfile::Builder::new().prefix("postino-").tempdir()?;
                on_disk(temporary.path().into(), Some(temporary))?
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => (postgres::open(url, Purpose::Serve).await?, Folder::default()),
        };
        if let Err(error) = opened.recovered.check_whole() {
            opened.store.close().await;
            return Err(error.into());
        }
        Ok((opened, folder))
    }
}
