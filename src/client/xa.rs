//! Taking part in distributed transactions.

use std::ops::Deref;

use bytes::Bytes;

use super::{Result, Session};
use crate::command::{Answer, Command, TransactionId, Xid};

impl Xid {
    /// From the three parts that a transaction manager gives.
    pub fn new(format: i32, global: impl Into<Bytes>, branch: impl Into<Bytes>) -> Self {
        Self { format, global: global.into(), branch: branch.into() }
    }
}

/// A branch's answer to [`XaSession::prepare`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    /// It is stored, and waits through any restart to be committed or rolled back.
    Prepared,
    /// It had nothing to commit, and is finished.
    ReadOnly,
}

/// A [`Session`] that is also an XA resource. Any connection can finish a branch that has ended.
#[derive(Clone, Debug)]
pub struct XaSession(pub(super) Session);

impl XaSession {
    /// Begins, joins or resumes a branch. The session's sends and deliveries now belong to it.
    pub async fn start(&self, xid: &Xid) -> Result<()> {
        let ticket = self.shared().with(|state| state.start_branch(self.id(), xid.clone()))?;
        self.shared().reply(ticket).await.map(drop).inspect_err(|_| {
            let _ = self.shared().with(|state| state.leave_branch(self.id()));
        })
    }

    /// Ends or suspends the session's part in its branch.
    pub async fn end(&self) -> Result<()> {
        let xid = self.shared().with(|state| state.leave_branch(self.id()))?;
        self.command(Command::End(xid)).await
    }

    /// The first phase of a commit, for a branch that has ended.
    pub async fn prepare(&self, xid: &Xid) -> Result<Vote> {
        let answer = self.ask(Command::Prepare(xid.clone())).await?;
        Ok(if answer == Answer::ReadOnly { Vote::ReadOnly } else { Vote::Prepared })
    }

    /// Commits a prepared branch.
    pub async fn commit(&self, xid: &Xid) -> Result<()> {
        self.command(Command::CommitPrepared(xid.clone())).await
    }

    /// Commits a branch that has not been prepared.
    pub async fn commit_one_phase(&self, xid: &Xid) -> Result<()> {
        self.command(Command::Commit(TransactionId::Xa(xid.clone()))).await
    }

    /// Rolls a branch back, prepared or not.
    pub async fn rollback(&self, xid: &Xid) -> Result<()> {
        self.command(Command::Rollback(TransactionId::Xa(xid.clone()))).await
    }

    /// Lists the broker's prepared branches.
    pub async fn recover(&self) -> Result<Vec<Xid>> {
        match self.ask(Command::Recover).await? {
            Answer::InDoubt(xids) => Ok(xids),
            _ => Ok(Vec::new()),
        }
    }

    /// Gives up a prepared branch, which rolls it back.
    pub async fn forget(&self, xid: &Xid) -> Result<()> {
        self.command(Command::Forget(xid.clone())).await
    }

    async fn ask(&self, command: Command) -> Result<Answer> {
        self.shared().reply(self.shared().with(|state| state.ask(command))?).await
    }
}

impl Deref for XaSession {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}
