//! A JMS message broker.

#[cfg(feature = "admin")]
pub mod admin;
pub mod command;
pub mod config;
pub mod message;
pub mod protocol;
pub mod selector;
pub mod server;
