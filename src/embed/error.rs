//! Why a broker does not start, or keeps its settings.

use std::{error::Error, io, net::SocketAddr};

use crate::store::StoreError;

/// Why a broker does not start, or a [reload](crate::Broker::reload) is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The builder names no folder and no database.
    #[error("say where messages are kept, with `data(folder)` or `temporary()`")]
    NoStore,
    /// An address cannot be parsed or resolved.
    #[error("{0:?} is not an address: write it as host:port, such as 127.0.0.1:61616")]
    BadAddress(String),
    /// Other machines could connect, and nothing says who may.
    #[error(
        "{0} is not a loopback address, and there are no users to guard it: add one with \
         `postino user add NAME --role admin`, or let everyone in with `--anonymous admin`"
    )]
    NotLoopback(SocketAddr),
    /// A port cannot be opened.
    #[error("cannot listen on {address}: {cause}; free it, or choose another address")]
    Listen {
        /// Where it was to listen.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// A limit, policy, user, role, declaration or certificate cannot work.
    #[error("{0}")]
    BadSetting(String),
    /// Another broker has the data folder open.
    #[error("{0}")]
    Locked(String),
    /// Another broker took the database over during the start. Start again to stand by for it.
    #[error("{0}")]
    Deposed(String),
    /// The data folder or the database cannot be used.
    #[error(transparent)]
    Store(Box<dyn Error + Send + Sync>),
    /// The system refused a thread or a file.
    #[error("cannot start the broker: {0}")]
    System(#[from] io::Error),
}

impl From<StoreError> for StartError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Locked(_) => Self::Locked(error.to_string()),
            StoreError::Deposed(_) => Self::Deposed(error.to_string()),
            _ => Self::Store(error.into()),
        }
    }
}
