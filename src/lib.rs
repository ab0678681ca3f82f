//! A JMS message broker: queues, topics, selectors, durable subscriptions, transactions and
//! redelivery.
//!
//! [`Broker`] runs one inside your program, and [`connect`] reaches one over the network.

// Imports point down this list, never up.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(any(test, fuzzing))]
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
    DurableSubscription, Limits, Origins, Permission, Policy, Redelivery, Role, Tls, User, WhenFull,
};
pub use embed::{Broker, BrokerBuilder, StartError};
pub use message::{Content, Destination, DestinationKind, Text, Value};
pub use store::StoreError;

/// Runs the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
