//! Copies of what arrives at a destination, for an operator who watches. It holds nobody back.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::mpsc;

use crate::message::Message;

/// Once this much is unread, messages are missed.
const UNREAD_BYTES: usize = 16 << 20;

const STEP_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Lag {
    bytes: AtomicUsize,
    missed: AtomicU64,
}

/// The end that a queue or a topic feeds.
pub struct Tap(mpsc::UnboundedSender<Arc<Message>>, Arc<Lag>);

pub struct Tail(mpsc::UnboundedReceiver<Arc<Message>>, Arc<Lag>);

pub fn tail() -> (Tap, Tail) {
    let ((sender, receiver), lag) = (mpsc::unbounded_channel(), Arc::<Lag>::default());
    (Tap(sender, lag.clone()), Tail(receiver, lag))
}

#[derive(Default)]
pub struct Taps(Vec<Tap>);

impl Taps {
    pub fn add(&mut self, tap: Tap) {
        self.0.retain(|tap| !tap.0.is_closed());
        self.0.push(tap);
    }

    pub fn feed<'a>(&mut self, messages: impl Iterator<Item = &'a Arc<Message>> + Clone) {
        self.0.retain(|Tap(sender, lag)| {
            for message in messages.clone() {
                if lag.bytes.load(Relaxed) < UNREAD_BYTES {
                    lag.bytes.fetch_add(message.size(), Relaxed);
                    let _ = sender.send(message.clone());
                } else {
                    lag.missed.fetch_add(1, Relaxed);
                }
            }
            !sender.is_closed()
        });
    }
}

impl Tail {
    /// Some messages, and how many were missed. `None` once the destination has gone.
    pub async fn next(&mut self) -> Option<(Vec<Arc<Message>>, u64)> {
        let first = self.0.recv().await?;
        let (mut bytes, mut messages) = (first.size_to_show(), vec![first]);
        while bytes < STEP_BYTES
            && let Ok(message) = self.0.try_recv()
        {
            bytes += message.size_to_show();
            messages.push(message);
        }
        self.1.bytes.fetch_sub(messages.iter().map(|it| it.size()).sum(), Relaxed);
        Some((messages, self.1.missed.swap(0, Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::message::{Destination, MessageId};

    #[test]
    fn a_tail_that_is_not_read_misses_messages_and_counts_them() {
        let ((tap, mut tail), mut taps) = (tail(), Taps::default());
        taps.add(tap);
        let message = Arc::new(Message::new(MessageId::default(), Destination::queue("q")));
        taps.feed(std::iter::repeat_n(&message, 50_000));
        drop(taps);
        let (mut got, mut missed) = (0, 0);
        while let Some((messages, more)) = block_on(tail.next()) {
            (got, missed) = (got + messages.len(), missed + more as usize);
        }
        assert_eq!((got, got + missed), (UNREAD_BYTES.div_ceil(message.size()), 50_000));
    }
}
