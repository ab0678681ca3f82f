//! The parts that `benches/micro` times, and the unit tests' ways to drive them. This is no API.

#[path = "protocol/amqp/tests/frames.rs"]
pub mod amqp;
#[path = "protocol/openwire/tests/frames.rs"]
pub mod openwire;
#[path = "backlog/tests/scenario.rs"]
pub mod scenario;
#[path = "store/tests/words.rs"]
pub mod store;

pub use crate::{
    backlog::{Command as BacklogCommand, Round, Terms, Verdict},
    command::{
        Answer, Command, Consume, ConsumerId, Delivery, Event, Receipt, Request, SessionId, Tag,
    },
    message::{Message, Properties},
    protocol::{
        NO_ENVELOPE, Output, Protocol,
        amqp::Amqp,
        native::{ClientSide, Native},
        openwire::OpenWire,
        stomp::Stomp,
    },
    selector::{Selector, SelectorIndex},
    store::{Change, Entry, Marks, Opened, Position, Shelf, rocks::open as open_rocks},
};
