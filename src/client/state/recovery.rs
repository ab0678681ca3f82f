//! What becomes of a connection's work when its link is lost.

use std::mem;

use foldhash::{HashMap, HashSet};

use super::{State, Ticket, pending::Purpose, replies::Replies, sessions::rolled_back};
use crate::{
    client::{Error, Result},
    command::{Answer, Command, Login, Request, TransactionId},
};

/// The fate of a request that has had no reply.
pub enum OnLoss {
    /// Doing it twice is the same as doing it once.
    Repeat(Command),
    /// The loss itself does what was asked.
    Done,
    RolledBack,
    /// It is rolled back, unless this transaction's commit has left.
    PartOf(TransactionId),
    /// As `Unknown`, and so are this transaction's sends.
    Commits(TransactionId),
    /// It can go on the next link only if it never left on this one.
    Unknown,
}

impl OnLoss {
    pub fn of(command: &Command, resends: bool) -> Self {
        use Command::*;
        match command {
            Begin(_) | End(_) => Self::RolledBack,
            Send { transaction: Some(id), .. } => Self::PartOf(id.clone()),
            Commit(id) => Self::Commits(id.clone()),
            Prepare(xid) => Self::Commits(TransactionId::Xa(xid.clone())),
            // The broker remembers only what it stores, and JMS has the others at most once.
            Send { message, .. } if resends && message.persistent => Self::Repeat(command.clone()),
            CreateDestination(_) | OpenProducer(_) | Consume(..) | Recover | Flush => {
                Self::Repeat(command.clone())
            }
            CloseSession(..) | CloseConsumer(..) | Rollback(TransactionId::Local(_)) => Self::Done,
            _ => Self::Unknown,
        }
    }
}

enum Fate {
    Again(Command),
    Answered(Result<Answer>),
}

impl State {
    pub fn login(&self) -> Login {
        self.login.clone()
    }

    pub fn link_restored(&mut self) {
        self.offline = false;
    }

    /// Answers what the loss decides, and queues what sets the next link up like this one.
    pub fn link_lost(&mut self, reason: &str) {
        self.losses += 1;
        self.offline = true;
        self.sessions.values_mut().for_each(|session| session.lose_link(reason));
        for consumer in Vec::from_iter(self.consumers.keys().copied()) {
            if let Some(command) = self.reset_consumer(consumer, reason) {
                let ticket = self.ask_for(Purpose::Consume(consumer), command);
                // Ahead of all else, and in their first order, which decides among exclusive ones.
                self.pending.slot(ticket).order = i64::MIN + consumer.number;
                self.abandon(ticket);
            }
        }
        let unsent = mem::take(&mut self.outgoing).into_requests();
        let mut unsent: HashMap<Ticket, Command> =
            unsent.filter_map(|request| Some((request.receipt?.into(), request.command))).collect();
        for temporary in self.temporaries.clone() {
            self.tell(Command::CreateDestination(temporary));
        }
        let unanswered = self.pending.unanswered();
        let have_left = unanswered.iter().filter(|ticket| !unsent.contains_key(ticket));
        let in_doubt = have_left
            .filter_map(|&ticket| match &self.pending.slot(ticket).on_loss {
                OnLoss::Commits(id) => Some(id.clone()),
                _ => None,
            })
            .collect();
        for ticket in unanswered {
            match self.fate(ticket, unsent.remove(&ticket), &in_doubt, reason) {
                Fate::Again(command) => {
                    self.enqueue(Request { receipt: Some(ticket.into()), command })
                }
                Fate::Answered(reply) => drop(self.answer(ticket, reply)),
            }
        }
    }

    fn fate(
        &mut self,
        ticket: Ticket,
        unsent: Option<Command>,
        in_doubt: &HashSet<TransactionId>,
        reason: &str,
    ) -> Fate {
        let slot = self.pending.slot(ticket);
        Fate::Answered(match (&slot.on_loss, unsent) {
            (OnLoss::Repeat(Command::Consume(id, _)), _) if !self.consumers.contains_key(id) => {
                Err(Error::Closed)
            }
            (OnLoss::Repeat(command), unsent) => {
                slot.may_be_done |= unsent.is_none() && matches!(command, Command::Send { .. });
                return Fate::Again(command.clone());
            }
            (OnLoss::Done, _) => Ok(Answer::Done),
            (OnLoss::PartOf(id), _) if in_doubt.contains(id) => {
                Err(Error::OutcomeUnknown(reason.into()))
            }
            (OnLoss::RolledBack | OnLoss::PartOf(_), _)
            | (_, Some(Command::Commit(TransactionId::Local(_)))) => Err(rolled_back(reason)),
            (OnLoss::Unknown, Some(Command::Ack(_))) => Err(Error::Returned),
            (OnLoss::Unknown | OnLoss::Commits(_), Some(command)) => return Fate::Again(command),
            (OnLoss::Unknown | OnLoss::Commits(_), None) => {
                Err(Error::OutcomeUnknown(reason.into()))
            }
        })
    }

    /// There will be no other link: fails all that waits, and every later call.
    pub fn give_up(&mut self, reason: &str) {
        self.link_lost(reason);
        self.ended.get_or_insert(Error::ConnectionLost(reason.into()));
        for ticket in self.pending.unanswered() {
            let error = match self.pending.slot(ticket).may_be_done {
                true => Error::OutcomeUnknown(reason.into()),
                false => Error::ConnectionLost(reason.into()),
            };
            self.answer(ticket, Err(error));
        }
        // Their tasks have been woken: by the loss, or by the answers to their sends.
        self.consumers.clear();
        self.sessions.clear();
        self.replies = Replies::default();
        self.outgoing = Default::default();
    }
}
