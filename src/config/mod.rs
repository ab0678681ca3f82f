//! Settings, with the defaults that a broker runs on.

mod clock;
mod limits;
mod policies;
mod policy;

pub use clock::Clock;
pub use limits::Limits;
pub use policies::Policies;
pub use policy::{Policy, Redelivery, WhenFull};
