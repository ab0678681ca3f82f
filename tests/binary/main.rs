//! The `postino` binary, as operators, clients and broken peers meet it.

mod configuration;
#[path = "../../src/protocol/openwire/tests/frames.rs"]
pub mod frames;
mod openwire;
mod policies;
mod process;
mod serving;
mod socket;
