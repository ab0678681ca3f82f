//! What the HTTP API takes and gives, as plain data. The CLI uses the same types.
//!
//! Times are milliseconds since 1970. A *target* is `queue://name`, `topic://name`,
//! `subscription://id`, or a queue's bare name.

mod message;
mod requests;
mod value;

pub use self::{message::*, requests::*};
pub use crate::command::reports::*;
