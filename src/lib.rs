//! A JMS message broker.

#[cfg(feature = "admin")]
pub mod admin;
mod client;
pub mod command;
pub mod config;
pub mod message;
pub mod protocol;
pub mod selector;
pub mod server;

pub use client::{
    AckMode, Advisory, Browser, ConnectOptions, Connection, Consumer, ConsumerBuilder, Delivery,
    Endpoint, Error, Job, JobResult, Message, Pool, Priority, Producer, Receipt, Received, Result,
    Session, Vote, XaSession, connect,
};
pub use command::Xid;
pub use message::{Content, Destination, DestinationKind, Text, Value};
