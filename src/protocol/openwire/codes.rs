//! The numbers by which OpenWire names its types.

use crate::message::{BodyKind, DestinationKind};

pub const NULL: u8 = 0;
pub const WIRE_FORMAT_INFO: u8 = 1;
pub const BROKER_INFO: u8 = 2;
pub const CONNECTION_INFO: u8 = 3;
pub const SESSION_INFO: u8 = 4;
pub const CONSUMER_INFO: u8 = 5;
pub const PRODUCER_INFO: u8 = 6;
pub const TRANSACTION_INFO: u8 = 7;
pub const DESTINATION_INFO: u8 = 8;
pub const REMOVE_SUBSCRIPTION_INFO: u8 = 9;
pub const KEEP_ALIVE_INFO: u8 = 10;
pub const SHUTDOWN_INFO: u8 = 11;
pub const REMOVE_INFO: u8 = 12;
pub const CONTROL_COMMAND: u8 = 14;
pub const FLUSH_COMMAND: u8 = 15;
pub const CONNECTION_ERROR: u8 = 16;
pub const CONSUMER_CONTROL: u8 = 17;
pub const CONNECTION_CONTROL: u8 = 18;
pub const PRODUCER_ACK: u8 = 19;
pub const MESSAGE_PULL: u8 = 20;
pub const MESSAGE_DISPATCH: u8 = 21;
pub const MESSAGE_ACK: u8 = 22;
pub const RESPONSE: u8 = 30;
pub const EXCEPTION_RESPONSE: u8 = 31;
pub const DATA_ARRAY_RESPONSE: u8 = 33;
pub const INTEGER_RESPONSE: u8 = 34;
pub const BROKER_SUBSCRIPTION_INFO: u8 = 92;

pub const MESSAGE_ID: u8 = 110;
pub const LOCAL_TRANSACTION_ID: u8 = 111;
pub const XA_TRANSACTION_ID: u8 = 112;
pub const CONNECTION_ID: u8 = 120;
pub const SESSION_ID: u8 = 121;
pub const CONSUMER_ID: u8 = 122;
pub const PRODUCER_ID: u8 = 123;
pub const BROKER_ID: u8 = 124;

/// Defines a pair of functions between an enum and its codes, from one table.
macro_rules! table {
    ($kind:ident, $from_code:ident, $to_code:ident: $($code:literal = $variant:ident),*) => {
        pub fn $from_code(code: u8) -> Option<$kind> {
            match code {
                $($code => Some($kind::$variant),)*
                _ => None,
            }
        }

        pub fn $to_code(kind: $kind) -> u8 {
            match kind {
                $($kind::$variant => $code,)*
            }
        }
    };
}

table!(BodyKind, body_kind, of_message:
    23 = Empty, 24 = Bytes, 25 = Map, 26 = Object, 27 = Stream, 28 = Text, 29 = Blob);

table!(DestinationKind, destination_kind, of_destination:
    100 = Queue, 101 = Topic, 102 = TempQueue, 103 = TempTopic);

/// What a type that clients have no use for belongs to.
pub fn foreign_feature(code: u8) -> Option<&'static str> {
    match code {
        BROKER_INFO | 90..=BROKER_SUBSCRIPTION_INFO => Some(BROKER_LINKS),
        CONTROL_COMMAND => Some("control commands"),
        40 => Some("discovery events"),
        50..=55 => Some("journal records"),
        60 | 61 | 65 => Some("UDP transports"),
        _ => None,
    }
}

pub const BROKER_LINKS: &str = "broker-to-broker links (networks of brokers)";
