//! What one selector may cost, when it is compiled and for each message.

use std::cell::Cell;

pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// Bounds every recursion over a selector. A chain of one kind of operator is one level.
pub const MAX_DEPTH: usize = 200;
/// For all the regular expressions of a selector together.
pub const MAX_REGEX_BYTES: usize = 4 << 20;

/// For one message. A step is about one comparison of characters.
const MAX_STEPS: usize = 1 << 23;
/// A run of evaluations gives its thread to others after this many: a few milliseconds.
pub const TURN_STEPS: usize = 1 << 20;
/// For all the strings and lists that are built for one message.
const MAX_BUILT_BYTES: usize = 4 << 20;
/// Copying, hashing and plain searches pass over many bytes at a time.
const BYTES_PER_STEP: usize = 16;

/// What is left for one evaluation. Once a charge has failed, all later ones do.
pub struct Budget {
    steps: Cell<Option<usize>>,
    bytes: Cell<usize>,
}

impl Budget {
    pub fn new() -> Self {
        Self { steps: Cell::new(Some(MAX_STEPS)), bytes: Cell::new(MAX_BUILT_BYTES) }
    }

    pub fn is_spent(&self) -> bool {
        self.steps.get().is_none()
    }

    pub fn steps_used(&self) -> usize {
        MAX_STEPS - self.steps.get().unwrap_or(0)
    }

    pub fn work(&self, steps: usize) -> Option<()> {
        self.steps.set(self.steps.get()?.checked_sub(steps));
        self.steps.get().map(drop)
    }

    pub fn scan(&self, bytes: usize) -> Option<()> {
        self.work(1 + bytes / BYTES_PER_STEP)
    }

    pub fn allocate(&self, bytes: usize) -> Option<()> {
        match self.bytes.get().checked_sub(bytes) {
            Some(left) => self.bytes.set(left),
            None => self.steps.set(None),
        }
        self.scan(bytes)
    }

    pub fn append(&self, text: &mut String, more: &str) -> Option<()> {
        self.allocate(more.len())?;
        text.push_str(more);
        Some(())
    }
}
