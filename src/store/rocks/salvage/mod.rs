//! Reads a whole store, to say what is damaged and to copy out what is not.

mod source;
mod survey;
mod target;

use std::{collections::BTreeSet, path::Path};

use self::{source::Source, survey::Survey, target::Target};
use super::folder;
use crate::store::{Definition, StoreError};

/// The queue for messages whose bodies outlived the record of where they were.
pub const REFUGE: &str = "postino.salvaged";

#[derive(Debug, Default)]
pub struct Report {
    /// Empty if the store is whole.
    pub problems: BTreeSet<String>,
    pub backlogs: Vec<Holding>,
    pub schedules: u64,
    pub branches: u64,
    /// Messages that are, or would be, put in [`REFUGE`].
    pub homeless: u64,
}

/// What is left of a queue or a subscription.
#[derive(Debug)]
pub struct Holding {
    pub definition: Definition,
    pub readable: u64,
    /// As far as is known: a lost write may have held more.
    pub missing: u64,
}

impl Report {
    /// Makes a note of damage, and passes other errors on.
    fn note<T>(&mut self, outcome: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
        match outcome {
            Err(StoreError::Damaged(problem)) => {
                self.problems.insert(problem);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// Reads every record, and with `to` makes a new store of those that are good. It changes
/// nothing in `folder`.
pub fn examine(folder: &Path, to: Option<&Path>) -> Result<Report, StoreError> {
    let (_lock, mut report) = (folder::borrow(folder)?, Report::default());
    let source = Source::open(folder, &mut report)?;
    let target = to.map(|to| Target::create(to, folder)).transpose()?;
    Survey::new(&source, target, report).run()
}
