//! Shares out the files that the process may open, so that sockets never take the store's.

use nix::sys::resource::{Resource, getrlimit};

/// For the store, the admin port, and a program that embeds the broker.
const RESERVED: usize = 2048;

fn allowed() -> usize {
    let soft = getrlimit(Resource::RLIMIT_NOFILE).ok().and_then(|(soft, _)| soft.try_into().ok());
    soft.unwrap_or(usize::MAX)
}

pub fn for_clients() -> usize {
    allowed() - RESERVED.min(allowed() / 4 * 3)
}

#[cfg(feature = "admin")]
pub fn for_admin() -> usize {
    (RESERVED / 2).min(allowed() / 8)
}
