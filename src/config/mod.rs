//! Settings, with the defaults that a broker runs on.

mod access;
mod budget;
mod clock;
mod limits;
mod origins;
mod policies;
mod policy;
mod reloadable;
mod tls;

pub use access::{Access, PASSWORD_BYTES, Permission, Role, User, check_pattern};
#[cfg(feature = "cli")]
pub use access::{check_grant, check_hash, check_role_name, hash_password};
pub use budget::{Budget, Stake};
pub use clock::Clock;
pub use limits::Limits;
pub use origins::Origins;
#[cfg(feature = "admin")]
pub use origins::is_loopback;
pub use policies::Policies;
pub use policy::{Policy, Redelivery, WhenFull};
pub use reloadable::{DurableSubscription, Reloadable};
pub use tls::{Tls, cryptography};
