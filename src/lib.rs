//! A JMS message broker.

pub mod command;
pub mod config;
pub mod message;
pub mod protocol;
pub mod selector;
