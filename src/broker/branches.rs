//! The XA branches of the whole broker. Any connection can join or finish one.

use std::{
    collections::{VecDeque, hash_map::Entry},
    mem,
};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::{
    access::Identity,
    room::check_room,
    share::{Claim, Share, check_size},
};
use crate::{
    command::{Cause, Refusal, Xid},
    config::Limits,
    message::Text,
    store::{self, Change},
};

/// How many finished branches are remembered, for clients that reconnect and ask again.
const REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Active,
    Prepared,
    /// A connection has its work, and is about to log it.
    Busy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Committed,
    /// Rolled back with work that a client replaying the branch would not bring again.
    Lost,
    RolledBack,
}

struct Branch {
    stage: Stage,
    share: Share,
    /// Of its sends, also while they are taken.
    bytes: usize,
    resends: bool,
    owner: Option<Text>,
    /// The connections that have joined, and whether each still has work to hand in.
    members: HashMap<u64, bool>,
}

impl Branch {
    fn is_replayable(&self) -> bool {
        self.resends && self.members.len() == 1 && self.share.is_replayable()
    }
}

/// The work of a branch that is being prepared or finished.
pub struct Taken {
    pub share: Share,
    pub was: Stage,
    pub resends: bool,
    pub owner: Option<Text>,
}

#[cfg(feature = "admin")]
pub struct Work {
    pub xid: Xid,
    pub is_prepared: bool,
    pub sends: Vec<std::sync::Arc<crate::message::Message>>,
    pub acks: Vec<(store::BacklogId, store::Ticket)>,
}

#[derive(Default)]
pub struct Branches {
    open: HashMap<Xid, Branch>,
    bytes: usize,
    /// How many open branches each connection has joined.
    joined: HashMap<u64, usize>,
    endings: HashMap<Xid, Ending>,
    ended: VecDeque<Xid>,
    /// Those that the store has as [`store::Branch::UNREPLAYABLE`].
    marked: HashSet<Xid>,
    /// For the store. Log them before the lock is released, so that they keep their order.
    pub changes: Vec<Change>,
}

impl Branches {
    pub fn recovered(stored: Vec<(Xid, store::Branch)>) -> Self {
        let mut branches = Self::default();
        for (xid, branch) in stored {
            if branch == store::Branch::UNREPLAYABLE {
                branches.marked.insert(xid.clone());
                branches.remember(xid, Ending::Lost);
                continue;
            }
            let store::Branch { sends, acks, resends, owner } = branch;
            let bytes = sends.iter().map(|message| message.size()).sum();
            branches.bytes += bytes;
            let claims = vec![Claim::Recovered(acks)];
            let share = Share { sends, bytes, claims, ..Share::default() };
            let branch = Branch {
                stage: Stage::Prepared,
                share,
                bytes,
                resends,
                owner,
                members: HashMap::default(),
            };
            branches.open.insert(xid, branch);
        }
        branches
    }

    pub fn check_start(&self, xid: &Xid, connection: u64, limits: &Limits) -> Result<(), Refusal> {
        if self.open.contains_key(xid) {
            return Ok(());
        }
        let own = self.joined.get(&connection).unwrap_or(&0);
        check_room!(own + 1, limits.transactions_per_connection, "finish some")?;
        check_room!(self.open.len() + 1, limits.xa_branches, "finish some")
    }

    /// Whether the branch can take this many more bytes of sends.
    pub fn check_bytes(&self, xid: &Xid, more: usize, limits: &Limits) -> Result<(), Refusal> {
        let Some(branch) = self.open.get(xid).filter(|_| more > 0) else { return Ok(()) };
        check_size(branch.bytes + more, limits)?;
        check_room!(self.bytes + more, limits.xa_bytes, "finish some branches")
    }

    pub fn stage(&self, xid: &Xid) -> Option<Stage> {
        self.open.get(xid).map(|branch| branch.stage)
    }

    pub fn ending(&self, xid: &Xid) -> Option<Ending> {
        self.endings.get(xid).copied()
    }

    pub fn in_doubt(&self) -> Vec<Xid> {
        let prepared = self.open.iter().filter(|(_, branch)| branch.stage == Stage::Prepared);
        prepared.map(|(xid, _)| xid.clone()).collect()
    }

    /// A copy of what each open branch has been handed.
    #[cfg(feature = "admin")]
    pub fn work(&self) -> Vec<Work> {
        let work = |(xid, Branch { stage, share, .. }): (&Xid, &Branch)| Work {
            xid: xid.clone(),
            is_prepared: *stage == Stage::Prepared,
            sends: share.sends.clone(),
            acks: share.acks(),
        };
        self.open.iter().map(work).collect()
    }

    /// Those of them that this client may finish.
    pub fn in_doubt_of(&self, identity: &Identity) -> Vec<Xid> {
        self.in_doubt().into_iter().filter(|xid| self.check_owner(xid, identity).is_ok()).collect()
    }

    /// A branch is its user's. Once it is prepared, an admin can finish it too.
    pub fn check_owner(&self, xid: &Xid, identity: &Identity) -> Result<(), Refusal> {
        match self.open.get(xid).filter(|branch| !identity.owns(branch.owner.as_ref())) {
            Some(branch) if branch.stage != Stage::Prepared || !identity.is_admin() => {
                Err(Cause::Denied.because(format!("the branch {xid} belongs to another user")))
            }
            _ => Ok(()),
        }
    }

    /// Starts the branch unless it is open. Returns false if it is past taking work.
    pub fn join(&mut self, xid: &Xid, connection: u64, resends: bool, owner: Option<Text>) -> bool {
        let lost = self.ending(xid) == Some(Ending::Lost);
        let branch = self.open.entry(xid.detached()).or_insert_with(|| {
            let share = if lost { lost_share() } else { Share::default() };
            Branch {
                stage: Stage::Active,
                share,
                bytes: 0,
                resends: false,
                owner,
                members: HashMap::default(),
            }
        });
        if branch.stage == Stage::Active {
            branch.resends |= resends;
            if branch.members.insert(connection, true).is_none() {
                *self.joined.entry(connection).or_default() += 1;
            }
        }
        branch.stage == Stage::Active
    }

    /// Gives the share back if the branch has been finished meanwhile.
    pub fn hand_in(&mut self, xid: &Xid, connection: u64, share: Share) -> Option<Share> {
        let branch = self.open.get_mut(xid).filter(|branch| branch.stage == Stage::Active);
        let Some(branch) = branch.filter(|it| it.members.contains_key(&connection)) else {
            return Some(share);
        };
        branch.members.insert(connection, false);
        branch.bytes += share.bytes;
        self.bytes += share.bytes;
        branch.share.merge(share);
        if branch.resends && !branch.is_replayable() && self.marked.insert(xid.detached()) {
            let mark = Some(Box::new(store::Branch::UNREPLAYABLE));
            self.changes.push(Change::Branch(Box::new(xid.clone()), mark));
        }
        None
    }

    /// Makes the branch busy until [`prepared`](Self::prepared) or [`end`](Self::end).
    /// `needs` is the stage to commit or prepare from; a rollback takes either.
    pub fn take(&mut self, xid: &Xid, needs: Option<Stage>) -> Result<Taken, Refusal> {
        let Some(branch) = self.open.get_mut(xid) else { return Err(unknown(xid)) };
        let problem = match (branch.stage, needs) {
            (Stage::Busy, _) => Some("is being finished by another connection"),
            (Stage::Active, Some(Stage::Prepared)) => Some("has not been prepared"),
            (Stage::Prepared, Some(Stage::Active)) => Some("is prepared: commit it in two phases"),
            (_, Some(_)) if branch.members.values().any(|&working| working) => {
                Some("has not been ended on every connection")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Cause::OutOfOrder.because(format!("the branch {xid} {problem}")));
        }
        let was = mem::replace(&mut branch.stage, Stage::Busy);
        Ok(Taken {
            share: mem::take(&mut branch.share),
            was,
            resends: branch.resends,
            owner: branch.owner.clone(),
        })
    }

    pub fn prepared(&mut self, xid: &Xid, share: Share) {
        if let Some(branch) = self.open.get_mut(xid) {
            (branch.stage, branch.share) = (Stage::Prepared, share);
            // Its record has taken the mark's place.
            self.marked.remove(xid);
        }
    }

    pub fn end(&mut self, xid: &Xid, ending: Ending) {
        let Some((xid, branch)) = self.open.remove_entry(xid) else { return };
        self.bytes -= branch.bytes;
        for member in branch.members.into_keys() {
            if let Entry::Occupied(mut joined) = self.joined.entry(member) {
                *joined.get_mut() -= 1;
                if *joined.get() == 0 {
                    joined.remove();
                }
            }
        }
        if ending != Ending::Lost {
            self.unmark(&xid);
        }
        self.remember(xid, ending);
    }

    fn remember(&mut self, xid: Xid, ending: Ending) {
        if self.endings.insert(xid.clone(), ending).is_none() {
            self.ended.push_back(xid);
        }
        if self.ended.len() > REMEMBERED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.endings.remove(&oldest);
            self.unmark(&oldest);
        }
    }

    fn unmark(&mut self, xid: &Xid) {
        if !self.open.contains_key(xid) && self.marked.remove(xid) {
            self.changes.push(Change::Branch(Box::new(xid.clone()), None));
        }
    }

    /// Ends the unprepared branches that a connection had joined, and returns their work.
    pub fn connection_left(&mut self, connection: u64) -> Vec<Share> {
        let mut left = Vec::new();
        if !self.joined.contains_key(&connection) {
            return Vec::new();
        }
        for (xid, branch) in &mut self.open {
            if branch.stage == Stage::Active && branch.members.contains_key(&connection) {
                let ending = if branch.is_replayable() { Ending::RolledBack } else { Ending::Lost };
                left.push((xid.clone(), ending, mem::take(&mut branch.share)));
            }
        }
        left.iter().for_each(|(xid, ending, _)| self.end(xid, *ending));
        left.into_iter().map(|(.., share)| share).collect()
    }
}

impl Xid {
    /// A copy that does not pin the frame that the xid came in.
    pub(super) fn detached(&self) -> Self {
        let [global, branch] = [&self.global, &self.branch].map(|it| Bytes::copy_from_slice(it));
        Self { format: self.format, global, branch }
    }
}

pub fn unknown(xid: &Xid) -> Refusal {
    let reason = format!("the branch {xid} is unknown: it was never started, or is finished");
    Cause::UnknownTransaction.because(reason)
}

/// Stands in for work that was rolled back, so that its branch cannot commit without it.
pub fn lost_share() -> Share {
    let reason = "the branch was rolled back when a connection was lost";
    Share { failure: Some(Cause::RolledBack.because(reason)), ..Share::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn xid(number: usize) -> Xid {
        Xid::new(1, number.to_string(), "branch")
    }

    fn with_an_ack() -> Share {
        Share { claims: vec![Claim::Recovered(Vec::new())], ..Share::default() }
    }

    fn take(branches: &mut Branches, needs: Option<Stage>) -> Result<Stage, Cause> {
        branches.take(&xid(0), needs).map(|taken| taken.was).map_err(|refusal| refusal.cause)
    }

    #[test]
    fn a_branch_goes_through_its_stages_in_turn() {
        let (mut branches, xid) = (Branches::default(), xid(0));
        assert!(branches.join(&xid, 1, false, None) && branches.join(&xid, 2, false, None));
        assert!(branches.hand_in(&xid, 1, with_an_ack()).is_none());
        assert_eq!(take(&mut branches, Some(Stage::Active)), Err(Cause::OutOfOrder));
        assert!(branches.hand_in(&xid, 2, Share::default()).is_none());
        assert_eq!(take(&mut branches, Some(Stage::Prepared)), Err(Cause::OutOfOrder));
        assert_eq!(take(&mut branches, Some(Stage::Active)), Ok(Stage::Active));
        assert_eq!(take(&mut branches, None), Err(Cause::OutOfOrder));

        branches.prepared(&xid, with_an_ack());
        assert!(!branches.join(&xid, 3, false, None) && branches.connection_left(1).is_empty());
        assert_eq!(branches.in_doubt(), std::slice::from_ref(&xid));
        assert_eq!(take(&mut branches, Some(Stage::Active)), Err(Cause::OutOfOrder));
        assert_eq!(take(&mut branches, Some(Stage::Prepared)), Ok(Stage::Prepared));
        branches.end(&xid, Ending::Committed);
        assert_eq!(take(&mut branches, None), Err(Cause::UnknownTransaction));
    }

    #[test]
    fn work_that_comes_after_a_rollback_is_given_back() {
        let mut branches = Branches::default();
        branches.join(&xid(0), 1, false, None);
        assert_eq!(take(&mut branches, None), Ok(Stage::Active));
        assert!(branches.hand_in(&xid(0), 1, with_an_ack()).is_some());
    }

    #[test]
    fn a_replay_fails_if_it_cannot_bring_back_all_that_was_lost() {
        let cases =
            [(1, Share::default(), false), (1, with_an_ack(), true), (2, Share::default(), true)];
        for (members, share, fails) in cases {
            let mut branches = Branches::default();
            (1..=members).for_each(|member| _ = branches.join(&xid(0), member, true, None));
            branches.hand_in(&xid(0), 1, share);
            assert_eq!(branches.connection_left(1).len(), 1);
            branches.join(&xid(0), 9, true, None);
            assert_eq!(branches.take(&xid(0), None).unwrap().share.failure.is_some(), fails);
        }
    }

    #[test]
    fn joining_a_branch_that_went_with_its_connection_commits_nothing() {
        let mut branches = Branches::default();
        branches.join(&xid(0), 1, false, None);
        branches.connection_left(1);
        branches.join(&xid(0), 2, false, None);
        assert!(branches.take(&xid(0), None).unwrap().share.failure.is_some());
    }

    #[test]
    fn only_the_latest_endings_are_remembered() {
        let mut branches = Branches::default();
        for xid in (0..=REMEMBERED).map(xid) {
            branches.join(&xid, 1, true, None);
            branches.end(&xid, Ending::Committed);
        }
        assert_eq!([0, 1].map(|n| branches.ending(&xid(n))), [None, Some(Ending::Committed)]);
    }
}
