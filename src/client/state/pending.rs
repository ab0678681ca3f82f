//! Requests that wait for their replies.

use std::task::{Context, Poll, Waker};

use slab::Slab;

use super::{State, recovery::OnLoss};
use crate::{
    client::{Error, Result},
    command::{Answer, Command, ConsumerId, Receipt, Request, SessionId},
};

/// The right to one reply. Redeem it or abandon it, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(usize);

impl From<Receipt> for Ticket {
    fn from(receipt: Receipt) -> Self {
        Self(receipt.0 as usize)
    }
}

impl From<Ticket> for Receipt {
    fn from(ticket: Ticket) -> Self {
        Self(ticket.0 as u64)
    }
}

/// What a reply means to the state itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Call,
    Send {
        session: SessionId,
        bytes: usize,
    },
    /// Confirms the session's first so many acks.
    Flush {
        session: SessionId,
        acks: u64,
    },
    Consume(ConsumerId),
    Goodbye,
}

pub struct Slot {
    /// Keys are reused, so they do not say which request came first.
    pub order: i64,
    purpose: Purpose,
    pub on_loss: OnLoss,
    /// Whether a link that is now lost took it.
    pub may_be_done: bool,
    progress: Progress,
}

enum Progress {
    Awaited(Option<Waker>),
    Abandoned,
    Answered(Result<Answer>),
}

#[derive(Default)]
pub struct Pending {
    slots: Slab<Slot>,
    asked: i64,
}

impl Pending {
    /// Oldest first.
    pub fn unanswered(&self) -> Vec<Ticket> {
        let open =
            self.slots.iter().filter(|(_, slot)| !matches!(slot.progress, Progress::Answered(_)));
        let mut tickets: Vec<_> = open.map(|(key, _)| Ticket(key)).collect();
        tickets.sort_by_key(|ticket| self.slots[ticket.0].order);
        tickets
    }

    pub fn slot(&mut self, ticket: Ticket) -> &mut Slot {
        &mut self.slots[ticket.0]
    }
}

impl State {
    pub(super) fn ask_for(&mut self, purpose: Purpose, command: Command) -> Ticket {
        self.pending.asked += 1;
        let on_loss = OnLoss::of(&command, self.login.resends);
        let is_done = self.offline && matches!(on_loss, OnLoss::Done);
        let ticket = Ticket(self.pending.slots.insert(Slot {
            order: self.pending.asked,
            purpose,
            on_loss,
            may_be_done: false,
            progress: Progress::Awaited(None),
        }));
        if is_done {
            // The broker may be away for good. If it is not, this undoes what is queued for it.
            self.tell(command);
            self.answer(ticket, Ok(Answer::Done));
        } else {
            self.enqueue(Request { receipt: Some(ticket.into()), command });
        }
        ticket
    }

    pub(super) fn answer(&mut self, ticket: Ticket, reply: Result<Answer>) -> Purpose {
        let Some(slot) = self.pending.slots.get_mut(ticket.0) else { return Purpose::Call };
        let (purpose, failure) = (slot.purpose, reply.as_ref().err().cloned());
        match &mut slot.progress {
            Progress::Answered(_) => return Purpose::Call,
            Progress::Awaited(waker) => {
                self.woken.extend(waker.take());
                slot.progress = Progress::Answered(reply);
                // Lets go of a message that was kept to be sent again.
                slot.on_loss = OnLoss::Done;
            }
            Progress::Abandoned => {
                self.pending.slots.remove(ticket.0);
                self.overlook(purpose, reply);
            }
        }
        match (purpose, failure) {
            (Purpose::Send { session, bytes }, _) => self.confirm_send(session, bytes),
            (Purpose::Flush { session, acks }, None) => self.confirm_acks(session, acks),
            (Purpose::Consume(consumer), failure) => self.confirm_consumer(consumer, failure),
            _ => {}
        }
        purpose
    }

    /// The answer to a goodbye follows every refusal and every sync, but can overtake a receipt
    /// that waits for a queue on another thread, or for a full one.
    pub(super) fn confirm_overtaken_sends(&mut self) {
        for ticket in self.pending.unanswered() {
            if matches!(self.pending.slot(ticket).purpose, Purpose::Send { .. }) {
                self.answer(ticket, Ok(Answer::Done));
            }
        }
    }

    pub fn redeem(&mut self, ticket: Ticket, context: &Context) -> Poll<Result<Answer>> {
        if let Progress::Awaited(waker) = &mut self.pending.slot(ticket).progress {
            *waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        match self.pending.slots.remove(ticket.0).progress {
            Progress::Answered(reply) => Poll::Ready(reply),
            _ => unreachable!("an abandoned ticket is never redeemed"),
        }
    }

    pub fn abandon(&mut self, ticket: Ticket) {
        let slot = self.pending.slot(ticket);
        if let Progress::Answered(reply) =
            std::mem::replace(&mut slot.progress, Progress::Abandoned)
        {
            let purpose = self.pending.slots.remove(ticket.0).purpose;
            self.overlook(purpose, reply);
        }
    }

    /// A send that fails with nobody waiting is reported by its session's next flush.
    fn overlook(&mut self, purpose: Purpose, reply: Result<Answer, Error>) {
        if let (Purpose::Send { session, .. }, Err(error)) = (purpose, reply) {
            self.report_later(session, error);
        }
    }
}
