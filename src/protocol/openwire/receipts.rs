//! What a client is owed for a request, packed into the request's receipt.
//!
//! A table by command id would not do: a failover client's replay repeats ids.

use crate::command::Receipt;

/// How many windowed producers a receipt can tell apart.
pub const WINDOW_SLOTS: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owed {
    /// A response to the command of this id.
    Response(i32),
    /// The same, with any refusal as an XAException.
    XaResponse(i32),
    /// The same if the client asked for one; we need the outcome either way.
    Login(Option<i32>),
    /// A ProducerAck that gives `size` bytes back to the window in `slot`.
    Window { slot: u32, size: u32 },
}

impl From<Owed> for Receipt {
    fn from(owed: Owed) -> Self {
        let (high, low) = match owed {
            Owed::Response(id) => (0, id as u32),
            Owed::XaResponse(id) => (1, id as u32),
            Owed::Login(Some(id)) => (2, id as u32),
            Owed::Login(None) => (3, 0),
            Owed::Window { slot, size } => (WINDOW_SLOTS + slot, size),
        };
        Self(u64::from(high) << 32 | u64::from(low))
    }
}

impl From<Receipt> for Owed {
    fn from(Receipt(bits): Receipt) -> Self {
        let low = bits as u32;
        match (bits >> 32) as u32 {
            0 => Self::Response(low as i32),
            1 => Self::XaResponse(low as i32),
            2 => Self::Login(Some(low as i32)),
            3..WINDOW_SLOTS => Self::Login(None),
            high => Self::Window { slot: high - WINDOW_SLOTS, size: low },
        }
    }
}
