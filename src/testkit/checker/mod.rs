//! Judges a history by what the broker promises. Pure: it sees only what the clients saw.

mod accounts;
mod deliveries;
mod ledger;
#[cfg(test)]
mod tests;

use std::fmt;

use self::ledger::Ledger;
use super::history::{Event, History};

/// A way in which a broker can break its promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rule {
    /// A confirmed message was neither consumed nor dead-lettered, and had no right to vanish.
    Lost,
    /// A message came that was never sent there, was rolled back, or was not yet committed.
    Phantom,
    /// A message came back after its acknowledgement was confirmed.
    LostAck,
    /// A message came again without being marked as redelivered.
    UnflaggedRepeat,
    /// Part of a transaction took effect, and part did not.
    TornTransaction,
    /// A message overtook an earlier one of the same sender, destination and priority.
    BrokenOrder,
    /// Two consumers held messages of one group at once.
    SplitGroup,
    /// A scheduled message came before its time.
    Early,
    /// A delivery count is lower than the failures that were stored.
    CountFell,
    /// A delivery count is higher than all that befell the message, or than its limit.
    CountOvershot,
    /// The broker panicked or ended, or a client got an error that no broken link explains, or hung.
    UnexpectedError,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "lost message",
            Self::Phantom => "phantom message",
            Self::LostAck => "lost ack",
            Self::UnflaggedRepeat => "unflagged repeat",
            Self::TornTransaction => "torn transaction",
            Self::BrokenOrder => "broken order",
            Self::SplitGroup => "split group",
            Self::Early => "early delivery",
            Self::CountFell => "count fell",
            Self::CountOvershot => "count overshot",
            Self::UnexpectedError => "unexpected error",
        })
    }
}

/// An event's place in its history.
type Index = usize;

#[derive(Debug)]
pub struct Finding {
    pub rule: Rule,
    pub claim: String,
    /// In order.
    pub proof: Vec<Index>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, rule: Rule, claim: String, proof: &[Option<Index>]) {
        let mut proof: Vec<_> = proof.iter().flatten().copied().collect();
        proof.sort();
        proof.dedup();
        self.0.push(Finding { rule, claim, proof });
    }
}

/// Sorted by rule, and then by when it became plain.
pub fn check(history: &History) -> Vec<Finding> {
    let (ledger, mut findings) = (Ledger::of(&history.events), Findings::default());
    let trails = deliveries::check(&history.events, &ledger, &mut findings);
    accounts::check(&ledger, &trails, &mut findings);
    for (index, (_, event)) in history.events.iter().enumerate() {
        if let Event::Complaint(client, _) = event {
            findings.add(
                Rule::UnexpectedError,
                format!("{client} could not go on"),
                &[Some(index)],
            );
        }
    }
    findings.0.sort_by_key(|finding| (finding.rule, finding.proof.last().copied()));
    findings.0
}

/// How many messages the broker has yet to deliver for the history to add up.
pub fn owed(history: &History) -> usize {
    let is_owed = |finding: &&Finding| matches!(finding.rule, Rule::Lost | Rule::TornTransaction);
    check(history).iter().filter(is_owed).count()
}
