//! The numbers that the specification gives to encodings and to described types.

pub const DESCRIBED: u8 = 0x00;
pub const NULL: u8 = 0x40;
pub const TRUE: u8 = 0x41;
pub const FALSE: u8 = 0x42;
pub const UINT_0: u8 = 0x43;
pub const ULONG_0: u8 = 0x44;
pub const LIST_0: u8 = 0x45;
pub const UBYTE: u8 = 0x50;
pub const BYTE: u8 = 0x51;
pub const UINT_8: u8 = 0x52;
pub const ULONG_8: u8 = 0x53;
pub const INT_8: u8 = 0x54;
pub const LONG_8: u8 = 0x55;
pub const BOOLEAN: u8 = 0x56;
pub const USHORT: u8 = 0x60;
pub const SHORT: u8 = 0x61;
pub const UINT: u8 = 0x70;
pub const INT: u8 = 0x71;
pub const FLOAT: u8 = 0x72;
pub const CHAR: u8 = 0x73;
pub const DECIMAL_32: u8 = 0x74;
pub const ULONG: u8 = 0x80;
pub const LONG: u8 = 0x81;
pub const DOUBLE: u8 = 0x82;
pub const TIMESTAMP: u8 = 0x83;
pub const DECIMAL_64: u8 = 0x84;
pub const DECIMAL_128: u8 = 0x94;
pub const UUID: u8 = 0x98;
pub const BINARY_8: u8 = 0xA0;
pub const STRING_8: u8 = 0xA1;
pub const SYMBOL_8: u8 = 0xA3;
pub const BINARY_32: u8 = 0xB0;
pub const STRING_32: u8 = 0xB1;
pub const SYMBOL_32: u8 = 0xB3;
pub const LIST_8: u8 = 0xC0;
pub const MAP_8: u8 = 0xC1;
pub const LIST_32: u8 = 0xD0;
pub const MAP_32: u8 = 0xD1;
pub const ARRAY_8: u8 = 0xE0;
pub const ARRAY_32: u8 = 0xF0;

/// What tells the form with a four-byte size from the form with a one-byte size.
pub const WIDE: u8 = 0x10;

/// Stands for a descriptor that is not listed here.
pub const UNKNOWN: u64 = u64::MAX;

macro_rules! descriptors {
    ($($constant:ident = $code:literal, $name:literal;)*) => {
        $(pub const $constant: u64 = $code;)*

        /// A peer may give a descriptor by its name.
        pub fn named(name: &[u8]) -> u64 {
            match name {
                $($name => $constant,)*
                _ => UNKNOWN,
            }
        }
    };
}

descriptors! {
    OPEN = 0x10, b"amqp:open:list";
    BEGIN = 0x11, b"amqp:begin:list";
    ATTACH = 0x12, b"amqp:attach:list";
    FLOW = 0x13, b"amqp:flow:list";
    TRANSFER = 0x14, b"amqp:transfer:list";
    DISPOSITION = 0x15, b"amqp:disposition:list";
    DETACH = 0x16, b"amqp:detach:list";
    END = 0x17, b"amqp:end:list";
    CLOSE = 0x18, b"amqp:close:list";
    ERROR = 0x1D, b"amqp:error:list";
    RECEIVED = 0x23, b"amqp:received:list";
    ACCEPTED = 0x24, b"amqp:accepted:list";
    REJECTED = 0x25, b"amqp:rejected:list";
    RELEASED = 0x26, b"amqp:released:list";
    MODIFIED = 0x27, b"amqp:modified:list";
    SOURCE = 0x28, b"amqp:source:list";
    TARGET = 0x29, b"amqp:target:list";
    COORDINATOR = 0x30, b"amqp:coordinator:list";
    DECLARE = 0x31, b"amqp:declare:list";
    DISCHARGE = 0x32, b"amqp:discharge:list";
    DECLARED = 0x33, b"amqp:declared:list";
    TRANSACTIONAL_STATE = 0x34, b"amqp:transactional-state:list";
    SASL_INIT = 0x41, b"amqp:sasl-init:list";
    SASL_RESPONSE = 0x43, b"amqp:sasl-response:list";
    HEADER = 0x70, b"amqp:header:list";
    DELIVERY_ANNOTATIONS = 0x71, b"amqp:delivery-annotations:map";
    MESSAGE_ANNOTATIONS = 0x72, b"amqp:message-annotations:map";
    PROPERTIES = 0x73, b"amqp:properties:list";
    APPLICATION_PROPERTIES = 0x74, b"amqp:application-properties:map";
    DATA = 0x75, b"amqp:data:binary";
    SEQUENCE = 0x76, b"amqp:amqp-sequence:list";
    VALUE = 0x77, b"amqp:amqp-value:*";
    FOOTER = 0x78, b"amqp:footer:map";
    NO_LOCAL_FILTER = 0x468C_0000_0003, b"apache.org:no-local-filter:list";
    SELECTOR_FILTER = 0x468C_0000_0004, b"apache.org:selector-filter:string";
}
