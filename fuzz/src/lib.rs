//! The broker's parsers, compiled from its own sources without its actors and its store.

pub mod stomp;
pub mod targets;

#[path = "../../src/command/mod.rs"]
pub mod command;
#[path = "../../src/faults.rs"]
pub mod faults;
#[path = "../../src/protocol/openwire/tests/frames.rs"]
pub mod frames;
#[path = "../../src/message/mod.rs"]
pub mod message;
#[path = "../../src/protocol/mod.rs"]
pub mod protocol;
#[path = "../../src/broker/schedule.rs"]
pub mod schedule;
#[path = "../../src/selector/mod.rs"]
pub mod selector;

#[path = "../../src/config"]
pub mod config {
    mod clock;
    mod limits;
    mod origins;

    pub use self::{clock::*, limits::*, origins::*};
}

#[path = "../../src/store"]
pub mod store {
    mod entry;
    mod record;

    pub use self::{entry::*, record::*};
}
