//! Ends, prepares and finishes XA branches.

use tokio::sync::oneshot;

use super::{Connection, Reply, STORED};
use crate::{
    broker::{
        branches::{self, Ending, Stage, Taken},
        journal::Job,
        latch::Latch,
        routing,
        share::Share,
    },
    command::{Answer, Cause, Receipt, Refusal, TransactionId, Xid},
    store::{Branch, Change, Shelf},
};

impl Connection {
    pub(super) async fn end(&mut self, xid: &Xid) -> Result<(), Refusal> {
        let Some(transaction) = self.transactions.remove(&TransactionId::Xa(xid.clone())) else {
            return self
                .hub
                .branches(|all| all.stage(xid))
                .map(drop)
                .ok_or_else(|| branches::unknown(xid));
        };
        if transaction.is_replay {
            return Ok(());
        }
        let mut share = self.gather(transaction).await;
        share.sent_once = !self.login().replays && !share.sends.is_empty();
        let too_late = self.hub.branches(|all| {
            if let Err(refusal) = all.check_bytes(xid, share.bytes, &self.hub.settings.limits) {
                share = Share { claims: share.claims, failure: Some(refusal), ..Share::default() };
            }
            all.hand_in(xid, self.peer.id, share)
        });
        let Some(too_late) = too_late else { return Ok(()) };
        Err(self.rolled_back(too_late, &branches::unknown(xid)))
    }

    /// Ends this connection's part if the client has not, and takes the branch's work.
    async fn take(&mut self, xid: &Xid, needs: Option<Stage>) -> Result<Taken, Refusal> {
        if self.transactions.contains_key(&TransactionId::Xa(xid.clone())) {
            self.end(xid).await?;
        }
        let taken = self.hub.branches(|all| {
            all.check_owner(xid, self.identity()).and_then(|()| all.take(xid, needs))
        });
        if taken.as_ref().is_err_and(|refusal| refusal.cause == Cause::UnknownTransaction) {
            // "Unknown" tells the manager to forget the branch, so its end must be on disk first.
            self.hub.synced().await;
        }
        taken
    }

    pub(super) async fn prepare(
        &mut self,
        xid: Xid,
        receipt: Option<Receipt>,
    ) -> Result<Reply, Refusal> {
        self.hub.branches(|all| all.check_owner(&xid, self.identity()))?;
        if self.login().resends && self.hub.branches(|all| all.stage(&xid)) == Some(Stage::Prepared)
        {
            self.end(&xid).await?;
            return Ok(Reply::Synced(Answer::Prepared));
        }
        let Taken { mut share, resends, owner, .. } = self.take(&xid, Some(Stage::Active)).await?;
        let (synced, stored) = oneshot::channel();
        let logged = match share.failure.take() {
            Some(failure) => Err(failure),
            None if share.is_empty() => {
                // A replay of a committed branch has no acks, and may well end up here.
                self.hub
                    .branches(|all| all.end(&xid, all.ending(&xid).unwrap_or(Ending::RolledBack)));
                return Ok(Reply::Now(Answer::ReadOnly));
            }
            None => {
                let removals = share.acks();
                let acks =
                    removals.iter().filter(|(_, it)| it.shelf == Shelf::Kept).copied().collect();
                let sends = share.sends.clone();
                let branch = Branch { resends: resends && !sends.is_empty(), sends, acks, owner };
                let job = Job {
                    changes: vec![Change::Branch(Box::new(xid.clone()), Some(Box::new(branch)))],
                    ..Job::then(move || _ = synced.send(()))
                };
                let parcels = routing::route(&self.hub, share.sends.clone(), true).await;
                self.log_within_limits(Job { parcels, removals, resends, ..job }, true).await
            }
        };
        if let Err(cause) = logged {
            // If this answer is lost, a replay without the acks must not succeed instead.
            self.hub.branches(|all| all.end(&xid, Ending::Lost));
            return Err(self.rolled_back(share, &cause));
        }
        self.hub.branches(|all| all.prepared(&xid, share));
        // The sync may be over already. Had the journal voted, a commit on another connection
        // could have found the branch still busy.
        let vote = self.reply(receipt, Ok(Answer::Prepared));
        actix_rt::spawn(async { stored.await.map(|()| vote()) });
        Ok(Reply::Arranged)
    }

    pub(super) async fn commit_branch(
        &mut self,
        xid: Xid,
        prepared: bool,
        receipt: Option<Receipt>,
    ) -> Result<Reply, Refusal> {
        if self.is_asked_again(&xid, Ending::Committed) {
            return STORED;
        }
        let needs = if prepared { Stage::Prepared } else { Stage::Active };
        let Taken { mut share, resends, .. } = self.take(&xid, Some(needs)).await?;
        let result = if prepared {
            // It was promised, so no limit applies any more.
            let changes = vec![Change::Branch(Box::new(xid.clone()), None)];
            let room = self.room_to_commit(share.bytes).await;
            let mut job = self.job(&mut share, resends, receipt).await;
            let confirm = job.then.take();
            job.then = Some(Box::new(|| {
                drop(room);
                confirm.into_iter().for_each(|confirm| confirm());
            }));
            self.hub.journal.do_send(Job { changes, ..job });
            Ok(Reply::Arranged)
        } else {
            self.commit(share, resends, receipt).await
        };
        let ending = if result.is_ok() { Ending::Committed } else { Ending::RolledBack };
        self.hub.branches(|all| all.end(&xid, ending));
        result
    }

    pub(super) async fn roll_back_branch(
        &mut self,
        xid: Xid,
        receipt: Option<Receipt>,
    ) -> Result<Reply, Refusal> {
        if self.is_asked_again(&xid, Ending::RolledBack) || self.is_asked_again(&xid, Ending::Lost)
        {
            return STORED;
        }
        let Taken { share, was, .. } = self.take(&xid, None).await?;
        if was == Stage::Prepared {
            // Its messages must not be consumed while the store still says that it locks them.
            let (latch, erased) = Latch::awaited();
            let changes = vec![Change::Branch(Box::new(xid.clone()), None)];
            self.hub.journal.do_send(Job { changes, ..Job::then(|| drop(latch)) });
            erased.await;
        }
        share.roll_back(&self.hub, false, &self.reply_after_sync(receipt, Ok(Answer::Done)));
        self.hub.branches(|all| all.end(&xid, Ending::RolledBack));
        Ok(Reply::Arranged)
    }

    /// Whether a failover client repeats a request whose answer it lost.
    fn is_asked_again(&self, xid: &Xid, ending: Ending) -> bool {
        self.login().resends
            && self.hub.branches(|all| all.stage(xid).is_none() && all.ending(xid) == Some(ending))
    }
}
