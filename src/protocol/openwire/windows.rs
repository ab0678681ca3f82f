//! The producers that stop sending until ProducerAcks give their bytes back.

use foldhash::HashMap;

use super::{
    fields::Producer,
    receipts::{Owed, WINDOW_SLOTS},
};
use crate::command::{Cause, Refusal};

const PRODUCERS: usize = 250_000;

/// What a client charges itself for a message, beside its properties and content.
const CHARGED_OVERHEAD: usize = 1024;

/// Each producer has a slot: a number short enough to ride in a receipt.
#[derive(Default)]
pub struct Windows {
    slots: HashMap<Producer, u32>,
    producers: HashMap<u32, Producer>,
    last_slot: u32,
}

impl Windows {
    pub fn open(&mut self, producer: Producer) -> Result<(), Refusal> {
        if self.slots.len() >= PRODUCERS && !self.slots.contains_key(&producer) {
            let reason =
                format!("a connection may have {PRODUCERS} producers with a window: close some");
            return Err(Cause::Full.because(reason));
        }
        self.slots.entry(producer).or_insert_with(|| {
            self.last_slot = (self.last_slot + 1) % WINDOW_SLOTS;
            self.producers.insert(self.last_slot, producer);
            self.last_slot
        });
        Ok(())
    }

    pub fn close(&mut self, producer: Producer) {
        if let Some(slot) = self.slots.remove(&producer) {
            self.producers.remove(&slot);
        }
    }

    pub fn close_all(&mut self, closed: impl Fn(&Producer) -> bool) {
        for (_, slot) in self.slots.extract_if(|producer, _| closed(producer)) {
            self.producers.remove(&slot);
        }
    }

    /// What a send with this many bytes of properties and content is owed, if it has a window.
    pub fn charge(&self, producer: Producer, bytes: usize) -> Option<Owed> {
        let slot = *self.slots.get(&producer)?;
        Some(Owed::Window { slot, size: (CHARGED_OVERHEAD + bytes).try_into().unwrap_or(u32::MAX) })
    }

    /// `None` once the producer has closed.
    pub fn producer(&self, slot: u32) -> Option<Producer> {
        self.producers.get(&slot).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::SessionId;

    #[test]
    fn only_so_many_producers_have_a_window_at_once() {
        let producer = |number| Producer { session: SessionId(1), number: number as i64 };
        let mut windows = Windows::default();
        assert_eq!((0..).find(|&n| windows.open(producer(n)).is_err()), Some(PRODUCERS));
        windows.close(producer(0));
        assert_eq!(windows.open(producer(PRODUCERS)), Ok(()));
    }
}
