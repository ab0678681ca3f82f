//! A JMS message broker: queues, topics, selectors, durable subscriptions, transactions and
//! redelivery. [`Broker`] runs one inside your program, and [`connect`] reaches one over the
//! network. Both give the same [`Connection`].
//!
//! ```
//! use postino::{AckMode, Broker};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let broker = Broker::builder().temporary().start().await?;
//! let connection = broker.connect().await?;
//! let orders = connection.session(AckMode::Client).await?.queue("orders");
//!
//! orders.send("two espressos").await?;
//! let mut consumer = orders.consumer().start().await?;
//! let order = consumer.receive().await?;
//! assert_eq!(order.text()?, "two espressos");
//! order.ack().await?;
//!
//! connection.close().await?;
//! broker.stop().await;
//! # Ok(()) }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | send | [`Session`], [`Producer`], [`Message`] |
//! | receive | [`ConsumerBuilder`], [`Delivery`], [`Received`] |
//! | have actix actors handle messages | [`ConsumerBuilder::pool`] |
//! | take part in distributed transactions | [`XaSession`] |
//! | set up an embedded broker | [`BrokerBuilder`], [`Policy`], [`Limits`], [`User`], [`Tls`] |
//! | test your handlers | [`testkit`] |
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `admin` | the HTTP port, with the console, the API and metrics |
//! | `postgres` | the PostgreSQL store, and standing by |
//! | `cli`, the default | both of those, and the `postino` binary |

// The benchmarks' feature makes private types reachable.
#![cfg_attr(not(feature = "internals"), warn(missing_docs))]

// Imports point down this list, never up.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(all(feature = "internals", not(test)))]
#[doc(hidden)]
pub mod internals;
pub mod testkit;

#[cfg(feature = "cli")]
mod import;

mod embed;

#[cfg(feature = "admin")]
mod admin;
mod server;

mod client;

mod protocol;

mod broker;

mod backlog;
mod store;

mod command;
mod selector;

mod config;
mod faults;
mod message;

pub use client::{
    AckMode, Advisory, Browser, ConnectOptions, Connection, Consumer, ConsumerBuilder, Delivery,
    Endpoint, Error, Job, JobResult, Message, Pool, Priority, Producer, Receipt, Received, Result,
    Session, Vote, XaSession, connect,
};
pub use command::{Counters, Xid};
pub use config::{
    DurableSubscription, Limits, Permission, Policy, Redelivery, Role, Tls, User, WhenFull,
};
pub use embed::{Broker, BrokerBuilder, StartError};
pub use message::{Content, Destination, DestinationKind, Text, Value};

/// Runs the manual's Rust programs as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/rust.md")]
    struct Rust;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
}
