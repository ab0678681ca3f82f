//! The verdict on a run.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    Rule,
    checker::{Finding, check},
    history::{History, Totals},
};

/// What the checker made of a run. It prints as a verdict, with the proof of each broken rule.
pub struct Report {
    seed: u64,
    history: History,
    findings: Vec<Finding>,
}

impl Report {
    pub(super) fn new(seed: u64, history: History) -> Self {
        Self { seed, findings: check(&history), history }
    }

    /// Whether no rule was broken.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    /// Each rule that was broken, once.
    pub fn broken_rules(&self) -> Vec<Rule> {
        self.by_rule().map(|findings| findings[0].rule).collect()
    }

    /// How much happened.
    pub fn totals(&self) -> Totals {
        self.history.totals
    }

    /// A hash of every event and its time. Two simulations of one seed have the same.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.history.hash(&mut hasher);
        hasher.finish()
    }

    fn by_rule(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|one, other| one.rule == other.rule)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events = &self.history.events;
        for findings in self.by_rule() {
            let Finding { rule, claim, proof } = &findings[0];
            writeln!(f, "{rule} ({} in all): {claim}", findings.len())?;
            for (time, event) in proof.iter().map(|&index| &events[index]) {
                let seconds = time.saturating_sub(events[0].0) as f64 / 1000.0;
                writeln!(f, "  {seconds:8.3}s  {event}")?;
            }
        }
        let verdict = if self.is_clean() { "clean" } else { "FAILED" };
        let totals = self.totals();
        write!(f, "{verdict}: seed {}, {totals}, {} dead letters", self.seed, totals.dead_lettered)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
