//! Each session's sends and its transaction.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker},
};

use super::{State, Ticket, pending::Purpose};
use crate::{
    client::{AckMode, Error, Result},
    command::{Command, Seen, SessionId, TransactionId, Xid},
    message::{Message, MessageId, ProducerId},
};

/// How many bytes of sends a session may have unconfirmed before the next one waits.
const WINDOW_BYTES: usize = 8 << 20;

/// What is not stored needs no room to wait for a sync, and would only delay the acks behind it.
const NON_PERSISTENT_WEIGHT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain(AckMode),
    Xa,
}

impl Mode {
    pub fn is_transacted(self) -> bool {
        matches!(self, Self::Xa | Self::Plain(AckMode::Transacted))
    }
}

#[derive(Default)]
enum Work {
    #[default]
    Idle,
    Open(TransactionId),
    /// The transaction went with its link, and the program has yet to end it.
    Lost(String),
}

pub struct SessionState {
    pub mode: Mode,
    work: Work,
    /// Persistent messages are numbered apart, so that the broker sees no gaps among those that
    /// it must remember.
    sequences: [i64; 2],
    unconfirmed_bytes: usize,
    blocked: Vec<Waker>,
    /// Acks outside transactions: how many in all, and how many of them a flush has confirmed.
    pub acks: u64,
    confirmed_acks: u64,
    acks_lost: Option<Error>,
    failed_send: Option<Error>,
}

impl SessionState {
    pub fn lose_link(&mut self, reason: &str) {
        if matches!(self.work, Work::Open(_)) {
            self.work = Work::Lost(reason.into());
        }
        if self.confirmed_acks < self.acks {
            self.confirmed_acks = self.acks;
            self.acks_lost = Some(Error::OutcomeUnknown(reason.into()));
        }
    }
}

pub fn rolled_back(reason: &str) -> Error {
    Error::RolledBack(format!("the connection broke ({reason}); end it and do its work again"))
}

fn illegal<T>(advice: &str) -> Result<T> {
    Err(Error::IllegalState(advice.into()))
}

impl State {
    pub fn open_session(&mut self, mode: Mode) -> Result<SessionId> {
        self.check_open()?;
        let id = SessionId(self.number());
        let session = SessionState {
            mode,
            work: Work::Idle,
            sequences: [0; 2],
            unconfirmed_bytes: 0,
            blocked: Vec::new(),
            acks: 0,
            confirmed_acks: 0,
            acks_lost: None,
            failed_send: None,
        };
        self.sessions.insert(id, session);
        Ok(id)
    }

    pub(super) fn session(&mut self, id: SessionId) -> Result<&mut SessionState> {
        self.sessions.get_mut(&id).ok_or_else(|| self.ended.clone().unwrap_or(Error::Closed))
    }

    /// `None` if it was closed already.
    pub fn close_session(&mut self, id: SessionId) -> Option<Ticket> {
        self.wind_up(id)
            .then(|| self.ask_for(Purpose::Call, Command::CloseSession(id, Seen::Nothing)))
    }

    /// Gives back all that a session holds, if it is still open.
    pub(super) fn wind_up(&mut self, id: SessionId) -> bool {
        let Some(session) = self.sessions.remove(&id) else { return false };
        self.woken.extend(session.blocked);
        self.failed_send = self.failed_send.take().or(session.failed_send);
        // Consumers go first, or what the rollback returns could be delivered to them again.
        for consumer in Vec::from_iter(self.consumers.keys().copied().filter(|c| c.session == id)) {
            if let Some(ticket) = self.close_consumer(consumer) {
                self.abandon(ticket);
            }
        }
        if let Work::Open(transaction) = session.work {
            self.tell(Command::Rollback(transaction));
        }
        true
    }

    /// The transaction that the session's next send or receipt belongs to, begun if need be.
    pub(super) fn enlist(&mut self, id: SessionId) -> Result<Option<TransactionId>> {
        let session = self.session(id)?;
        match (&session.work, session.mode) {
            (Work::Open(transaction), _) => Ok(Some(transaction.clone())),
            (Work::Lost(reason), _) => Err(rolled_back(reason)),
            (Work::Idle, Mode::Xa) => illegal("an XA session works only between `start` and `end`"),
            (Work::Idle, Mode::Plain(AckMode::Transacted)) => {
                let transaction = TransactionId::Local(self.number());
                self.session(id)?.work = Work::Open(transaction.clone());
                self.tell(Command::Begin(transaction.clone()));
                Ok(Some(transaction))
            }
            (Work::Idle, Mode::Plain(_)) => Ok(None),
        }
    }

    /// Ready when the session may send, or is closed.
    pub fn poll_window(&mut self, id: SessionId, context: &Context) -> Poll<()> {
        let full = |session: &&mut SessionState| session.unconfirmed_bytes >= WINDOW_BYTES;
        let Some(session) = self.sessions.get_mut(&id).filter(full) else { return Poll::Ready(()) };
        if !session.blocked.iter().any(|waker| waker.will_wake(context.waker())) {
            session.blocked.push(context.waker().clone());
        }
        Poll::Pending
    }

    pub(super) fn identify(&mut self, id: SessionId, message: &mut Message) -> Result<()> {
        let sequence = &mut self.session(id)?.sequences[usize::from(message.persistent)];
        *sequence += 1;
        let (sequence, number) = (*sequence, message.persistent.into());
        let producer = ProducerId { connection: self.login.name.clone(), session: id.0, number };
        message.id = MessageId { producer, sequence, text: None };
        Ok(())
    }

    pub fn send(&mut self, id: SessionId, mut message: Arc<Message>) -> Result<Ticket> {
        self.identify(id, Arc::make_mut(&mut message))?;
        self.send_identified(id, message)
    }

    pub(super) fn send_identified(
        &mut self,
        id: SessionId,
        message: Arc<Message>,
    ) -> Result<Ticket> {
        let transaction = self.enlist(id)?;
        let bytes = message.size() * if message.persistent { 1 } else { NON_PERSISTENT_WEIGHT };
        self.session(id)?.unconfirmed_bytes += bytes;
        let command = Command::Send { session: id, transaction, message };
        Ok(self.ask_for(Purpose::Send { session: id, bytes }, command))
    }

    pub(super) fn confirm_send(&mut self, id: SessionId, bytes: usize) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        session.unconfirmed_bytes -= bytes;
        if session.unconfirmed_bytes < WINDOW_BYTES && !session.blocked.is_empty() {
            self.woken.extend(session.blocked.drain(..));
        }
    }

    pub fn flush(&mut self, id: SessionId) -> Result<Ticket> {
        let acks = self.session(id)?.acks;
        Ok(self.ask_for(Purpose::Flush { session: id, acks }, Command::Flush))
    }

    pub(super) fn confirm_acks(&mut self, id: SessionId, acks: u64) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.confirmed_acks = session.confirmed_acks.max(acks);
        }
    }

    pub(super) fn report_later(&mut self, id: SessionId, error: Error) {
        let first = match self.sessions.get_mut(&id) {
            // The commit reports it.
            Some(session) if session.mode.is_transacted() => return,
            Some(session) => &mut session.failed_send,
            None => &mut self.failed_send,
        };
        if first.is_none() {
            tracing::warn!("a send failed, and its receipt was dropped: {error}");
            *first = Some(error);
        }
    }

    /// The first failure that nobody was waiting for, since the last call.
    pub fn take_unreported(&mut self, id: SessionId) -> Result<()> {
        let session = self.session(id)?;
        session.failed_send.take().or(session.acks_lost.take()).map_or(Ok(()), Err)
    }

    /// Leaves the session with no transaction, and returns the one that it had.
    fn take_transaction(&mut self, id: SessionId) -> Result<Option<TransactionId>> {
        match std::mem::take(&mut self.session(id)?.work) {
            Work::Idle => Ok(None),
            Work::Open(transaction) => Ok(Some(transaction)),
            Work::Lost(reason) => Err(rolled_back(&reason)),
        }
    }

    /// Commits or rolls back. `None` if the transaction is empty.
    pub fn finish(
        &mut self,
        id: SessionId,
        command: fn(TransactionId) -> Command,
    ) -> Result<Option<Ticket>> {
        match self.session(id)?.mode {
            Mode::Plain(AckMode::Transacted) => {}
            Mode::Plain(_) => {
                return illegal("only an `AckMode::Transacted` session has transactions");
            }
            Mode::Xa => return illegal("an XA session's branches are finished by their xids"),
        }
        let transaction = self.take_transaction(id)?;
        Ok(transaction.map(|transaction| self.ask_for(Purpose::Call, command(transaction))))
    }

    pub fn start_branch(&mut self, id: SessionId, xid: Xid) -> Result<Ticket> {
        let session = self.session(id)?;
        if !matches!(session.work, Work::Idle) {
            return illegal("this session is in a branch already: `end` it first");
        }
        session.work = Work::Open(TransactionId::Xa(xid.clone()));
        self.ask(Command::Begin(TransactionId::Xa(xid)))
    }

    /// Steps out of a branch without telling the broker.
    pub fn leave_branch(&mut self, id: SessionId) -> Result<Xid> {
        match self.take_transaction(id)? {
            Some(TransactionId::Xa(xid)) => Ok(xid),
            _ => illegal("this session is in no branch: `start` one first"),
        }
    }
}
