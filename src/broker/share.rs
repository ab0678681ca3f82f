//! The work of a transaction, or a session's part of it.

use std::sync::Arc;

use actix::Addr;

use super::{
    hub::Hub,
    journal::Notice,
    latch::Latch,
    session::{Session, Task, Tasks, Unacked},
};
use crate::{
    backlog::ConsumerKey,
    command::{Cause, Refusal},
    config::Limits,
    message::Message,
    store::{BacklogId, Ticket},
};

#[derive(Default)]
pub struct Share {
    pub sends: Vec<Arc<Message>>,
    /// What the sends count as against limits.
    pub bytes: usize,
    /// Its client would not send them again after a break.
    pub sent_once: bool,
    pub claims: Vec<Claim>,
    /// Why it cannot commit.
    pub failure: Option<Refusal>,
}

/// Messages that were acknowledged in the transaction.
pub enum Claim {
    Of(Addr<Session>, ConsumerKey, Vec<Unacked>),
    /// By a branch that was prepared before the broker started.
    Recovered(Vec<(BacklogId, Ticket)>),
}

impl Share {
    pub fn merge(&mut self, mut other: Self) {
        self.sends.append(&mut other.sends);
        self.bytes += other.bytes;
        self.sent_once |= other.sent_once;
        self.claims.append(&mut other.claims);
        self.failure = self.failure.take().or(other.failure);
    }

    pub fn is_empty(&self) -> bool {
        self.sends.is_empty() && self.claims.is_empty()
    }

    /// Whether a failover client, which replays sends but no acks, would bring all of it again.
    pub fn is_replayable(&self) -> bool {
        self.claims.is_empty() && self.failure.is_none() && !self.sent_once
    }

    pub fn acks(&self) -> Vec<(BacklogId, Ticket)> {
        let mut acks = Vec::new();
        for claim in &self.claims {
            match claim {
                Claim::Of(_, _, unacked) => acks.extend(unacked.iter().map(Unacked::claim)),
                Claim::Recovered(tickets) => acks.extend(tickets),
            }
        }
        acks
    }

    /// Gives the acknowledged messages back. If their consumers are `closing`, the close decides
    /// what becomes of them.
    pub fn roll_back(self, hub: &Hub, closing: bool, latch: &Latch) {
        for claim in self.claims {
            let latch = latch.clone();
            match claim {
                Claim::Of(session, key, unacked) => {
                    // An actor whose last address is dropped on another thread can stop with mail
                    // unread, so the mail carries one.
                    let kept_alive = session.clone();
                    let latch = Latch::new(|| drop((latch, kept_alive)));
                    session.do_send(Tasks::of(Task::Restore { key, unacked, closing }, latch));
                }
                Claim::Recovered(tickets) => hub.journal.do_send(Notice::Return(tickets, latch)),
            }
        }
    }
}

/// Checks the size of a whole transaction's sends.
pub fn check_size(bytes: usize, limits: &Limits) -> Result<(), Refusal> {
    let limit = limits.transaction_bytes;
    if bytes > limit {
        let reason = format!("a transaction is limited to {limit} bytes: commit more often");
        return Err(Cause::TooLarge.because(reason));
    }
    Ok(())
}
