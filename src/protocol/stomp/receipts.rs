//! The frames that a client is waiting for.

use std::collections::BTreeMap;

use super::Mistake;
use crate::{command::Receipt, message::Text};

/// Of the ids of all receipts that are owed.
const OWED_BYTES: usize = 64 << 20;

pub enum Owed {
    Connected,
    Receipt(Text),
    /// That of a SUBSCRIBE, which this subscription's messages wait for.
    Subscribed(Text, i64),
    /// A later request of the same frame brings the receipt.
    OnlyError(Text),
}

impl Owed {
    pub fn id(&self) -> Option<&Text> {
        match self {
            Self::Connected => None,
            Self::Receipt(id) | Self::Subscribed(id, _) | Self::OnlyError(id) => Some(id),
        }
    }

    fn size(&self) -> usize {
        self.id().map_or(0, |id| id.len())
    }
}

#[derive(Default)]
pub struct Receipts {
    /// In the order of their frames.
    owed: BTreeMap<u64, Owed>,
    bytes: usize,
    last: u64,
}

impl Receipts {
    pub fn next_number(&mut self) -> Receipt {
        self.last += 1;
        Receipt(self.last)
    }

    pub fn owe(&mut self, owed: Owed) -> Result<Receipt, Mistake> {
        if self.bytes > OWED_BYTES {
            return Err("the client keeps asking for receipts and reads none".into());
        }
        let receipt = self.next_number();
        self.bytes += owed.size();
        self.owed.insert(receipt.0, owed);
        Ok(receipt)
    }

    pub fn take(&mut self, receipt: Receipt) -> Option<Owed> {
        self.owed.remove(&receipt.0).inspect(|owed| self.bytes -= owed.size())
    }

    /// A receipt for a frame behind a refused one would suggest that all before it went well.
    pub fn withhold_after(&mut self, refused: Receipt) {
        self.bytes -= self.owed.split_off(&refused.0).values().map(Owed::size).sum::<usize>();
    }

    pub fn is_empty(&self) -> bool {
        self.owed.is_empty()
    }
}
