//! Settings, with the defaults that a broker runs on.

mod access;
mod clock;
mod limits;
mod origins;
mod policies;
mod policy;
mod reloadable;
mod tls;

pub use access::{Access, Permission, Role, User, check_pattern};
pub use clock::Clock;
pub use limits::Limits;
pub use origins::Origins;
pub use policies::Policies;
pub use policy::{Policy, Redelivery, WhenFull};
pub use reloadable::{DurableSubscription, Reloadable};
pub use tls::{Tls, cryptography};
