//! The Rust API: the same types for an embedded broker and a remote one.
//!
//! The handles here are thin. They share one [`state::State`] for each connection, which does no
//! I/O; a [`driver`] task moves batches between it and a link to the broker.

mod advisory;
mod browser;
mod connection;
mod consumer;
mod delivery;
mod driver;
mod endpoint;
mod error;
mod message;
mod pool;
mod producer;
mod receipt;
mod received;
mod session;
mod socket;
mod state;
mod tls;
mod xa;

pub use advisory::Advisory;
pub use browser::Browser;
pub use connection::{ConnectOptions, Connection, connect};
pub use consumer::{Consumer, ConsumerBuilder};
pub use delivery::Delivery;
pub use endpoint::Endpoint;
pub use error::{Error, Result};
pub use message::{Message, Priority};
pub use pool::{Job, JobResult, Pool};
pub use producer::Producer;
pub use receipt::Receipt;
pub use received::Received;
pub use session::{AckMode, Session};
pub use xa::{Vote, XaSession};
#[cfg(feature = "cli")]
pub use {
    socket::{address, dial},
    tls::Trust,
};
