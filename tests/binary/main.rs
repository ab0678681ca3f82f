//! The `postino` binary, as operators, clients and broken peers meet it.

mod access;
mod admin;
mod cli;
mod configuration;
mod costly;
mod crowds;
#[path = "../support/postgres.rs"]
mod database;
#[path = "../../src/protocol/openwire/tests/frames.rs"]
pub mod frames;
mod hoarding;
mod http;
mod manual;
mod native;
mod openwire;
mod operating;
mod policies;
mod postgres;
mod process;
mod reloading;
mod serving;
mod socket;
mod standby;
mod trespassing;
mod why;
