//! Requests that have not left yet, in batches.

use std::collections::VecDeque;

use crate::command::{Ack, Command, DeliveryRef, Outcome, Request, Tag};

/// Small enough that the broker works on one batch while the program fills the next.
const BATCH_BYTES: usize = 512 << 10;

/// How many consumers can take turns at acknowledging, and still each send one range.
const ACKS_SEARCHED: usize = 16;

#[derive(Default)]
pub struct Batch {
    pub requests: Vec<Request>,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Outgoing {
    batches: VecDeque<Batch>,
    /// The next batch is likely to be as long as the last.
    last_length: usize,
}

impl Outgoing {
    pub fn push(&mut self, request: Request) {
        let bytes = match &request.command {
            Command::Send { message, .. } => message.size(),
            _ => size_of::<Request>(),
        };
        let batch = match self.batches.back_mut() {
            Some(batch) if batch.bytes < BATCH_BYTES => batch,
            _ => {
                let requests = Vec::with_capacity(self.last_length);
                self.batches.push_back_mut(Batch { requests, bytes: 0 })
            }
        };
        batch.bytes += bytes;
        batch.requests.push(request);
    }

    pub fn pop(&mut self) -> Option<Batch> {
        self.batches.pop_front().inspect(|batch| self.last_length = batch.requests.len())
    }

    pub fn into_requests(self) -> impl Iterator<Item = Request> {
        self.batches.into_iter().flat_map(|batch| batch.requests)
    }

    /// Stretches a waiting ack that ends at `previous` to cover `ack` too, if there is one.
    /// An ack never moves ahead of anything but other consumers' acks.
    pub fn stretch(&mut self, previous: Tag, ack: &Ack) -> bool {
        let Some(batch) = self.batches.back_mut() else { return false };
        let trailing = batch.requests.iter_mut().rev().take(ACKS_SEARCHED);
        let mut acks = trailing.map_while(|request| match request {
            Request { receipt: None, command: Command::Ack(ack) } => Some(ack),
            _ => None,
        });
        let Some(waiting) = acks.find(|waiting| waiting.consumer == ack.consumer) else {
            return false;
        };
        let joins = waiting.last == DeliveryRef::Tag(previous)
            && waiting.transaction == ack.transaction
            && matches!((&waiting.outcome, &ack.outcome), (Outcome::Consumed, Outcome::Consumed));
        if joins {
            waiting.last = ack.last;
        }
        joins
    }
}
