//! Clients that take messages and send others in one transaction, local or XA.

use super::{
    client::{Actor, outcome},
    stage::Phase,
};
use crate::{
    AckMode, Consumer, Error, Result, Session, Vote, XaSession, Xid,
    testkit::{
        history::{Event, Item, Outcome, Work},
        workload::{Inbox, Settlement, one_in},
    },
};

impl Actor<'_> {
    pub async fn move_locally(&mut self, inbox: Inbox) -> Result<()> {
        let session = self.connection.session(AckMode::Transacted).await?;
        let mut consumer = self.subscribe(&session, inbox).await?;
        while self.stage.phase.get() != Phase::Over {
            let (work, link, mut taken) = (self.new_work(), self.wire.link(), Vec::new());
            let filled =
                outcome(self.fill(&session, &mut consumer, inbox, work, &mut taken).await)?;
            if filled == Outcome::Done && !self.misbehaves(8) {
                self.stage.record(Event::Released(work));
                self.stage.record(Event::Ended(work, outcome(session.commit().await)?));
            } else {
                self.stage.record(Event::Ended(work, Outcome::Undone));
                let failure = self.new_work();
                for item in taken {
                    self.stage.record(Event::Settled(failure, item, Settlement::Fail));
                }
                session.rollback().await?;
                // A rollback succeeds on a broken link too, but then nothing says that it counted.
                let counted = link.is_some() && link == self.wire.link();
                let outcome = if counted { Outcome::Done } else { Outcome::Unknown };
                self.stage.record(Event::Ended(failure, outcome));
            }
            consumer = self.renew(consumer, &session, inbox).await?;
        }
        Ok(())
    }

    /// Acts as its own transaction manager, so that no branch stays in doubt.
    pub async fn move_in_branches(&mut self, inbox: Inbox) -> Result<()> {
        let xa = self.connection.xa_session().await?;
        let mut consumer = self.subscribe(&xa, inbox).await?;
        while self.stage.phase.get() != Phase::Over {
            let work = self.new_work();
            let xid = Xid::new(1, self.stage.run.clone(), work.to_string());
            if outcome(xa.start(&xid).await)? != Outcome::Done {
                continue;
            }
            let filled = outcome(self.fill(&xa, &mut consumer, inbox, work, &mut vec![]).await)?;
            let is_whole = (filled, in_branch(xa.end().await)?) == (Outcome::Done, Outcome::Done);
            let outcome = self.decide(&xa, &xid, work, is_whole).await?;
            self.stage.record(Event::Ended(work, outcome));
            consumer = self.renew(consumer, &xa, inbox).await?;
        }
        Ok(())
    }

    async fn fill(
        &mut self,
        session: &Session,
        consumer: &mut Consumer,
        inbox: Inbox,
        work: Work,
        taken: &mut Vec<Item>,
    ) -> Result<()> {
        for place in 0..self.rng.usize(1..8) {
            let Some((item, _)) = self.receive(consumer, inbox, place == 0).await? else { break };
            self.stage.record(Event::Settled(work, item, Settlement::Ack));
            taken.push(item);
            if self.stage.is_stormy() {
                // The commit reports a send that failed.
                drop(self.send(session, work).await?);
            }
        }
        Ok(())
    }

    async fn decide(
        &mut self,
        xa: &XaSession,
        xid: &Xid,
        work: Work,
        whole: bool,
    ) -> Result<Outcome> {
        if whole && one_in(4, &mut self.rng) {
            self.stage.record(Event::Released(work));
            return in_branch(xa.commit_one_phase(xid).await);
        }
        if whole && !self.misbehaves(12) {
            match xa.prepare(xid).await {
                Ok(Vote::ReadOnly) => return Ok(Outcome::Done),
                Ok(Vote::Prepared) => {
                    self.pause(20).await;
                    if !self.misbehaves(12) {
                        self.stage.record(Event::Released(work));
                        return self
                            .insist(async || xa.commit(xid).await)
                            .await
                            .and(Ok(Outcome::Done));
                    }
                }
                Err(error) => _ = in_branch(Err(error))?,
            }
        }
        self.insist(async || xa.rollback(xid).await).await.and(Ok(Outcome::Undone))
    }

    /// Asks until the branch is finished. If the broker has lost it, the checker finds out.
    async fn insist(&mut self, finish: impl AsyncFn() -> Result<()>) -> Result<()> {
        while in_branch(finish().await)? == Outcome::Unknown {
            self.pause(10).await;
        }
        Ok(())
    }
}

/// A branch that was not prepared ends with its link, and the broker then knows nothing of it.
fn in_branch(result: Result<()>) -> Result<Outcome> {
    match result {
        Err(Error::UnknownTransaction(_)) => Ok(Outcome::Undone),
        result => outcome(result),
    }
}
