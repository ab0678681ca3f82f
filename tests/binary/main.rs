//! The `postino` binary, as operators, clients and broken peers meet it.

mod admin;
mod configuration;
mod costly;
mod crowds;
#[path = "../../src/protocol/openwire/tests/frames.rs"]
pub mod frames;
mod hoarding;
mod native;
mod openwire;
mod policies;
mod process;
mod serving;
mod socket;
