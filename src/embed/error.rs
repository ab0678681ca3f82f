//! Why a broker does not start, or keeps its settings.

use std::{io, net::SocketAddr};

use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("say where messages are kept, with `data(folder)` or `temporary()`")]
    NoFolder,
    #[error("{0:?} is not an address: write it as host:port, such as 127.0.0.1:61616")]
    BadAddress(String),
    #[error(
        "{0} is not a loopback address, and there are no users to guard it: add one with \
         `postino user add NAME --role admin`, or let everyone in with `--anonymous admin`"
    )]
    NotLoopback(SocketAddr),
    #[error("cannot listen on {address}: {cause}; free it, or choose another address")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{0}")]
    BadSetting(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot start the broker: {0}")]
    System(#[from] io::Error),
}
