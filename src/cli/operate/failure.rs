//! Why a command failed, for people as a line and for scripts as a status.

use std::{fmt::Display, io, path::Path, process::ExitCode};

use super::terminal::note;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// The exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    /// Nothing was asked of it.
    NoBroker = 3,
    Denied = 4,
    NotFound = 5,
    TooFew = 6,
    /// What was last asked may have been done.
    CutOff = 7,
    Interrupted = 130,
    ClosedPipe = 141,
}

impl Exit {
    pub fn because(self, reason: impl Display) -> Failure {
        Failure { exit: self, reason: reason.to_string() }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    /// Empty if the output has said it.
    pub reason: String,
}

impl Failure {
    pub fn and(self, more: impl Display) -> Self {
        self.exit.because(format!("{}; {more}", self.reason))
    }

    pub fn at_line(self, number: u64) -> Self {
        self.exit.because(format!("line {number}: {}", self.reason))
    }

    pub fn report(self) -> ExitCode {
        if self.exit != Exit::ClosedPipe && !self.reason.is_empty() {
            note(format!("postino: {}", self.reason));
        }
        ExitCode::from(self.exit as u8)
    }
}

/// For `map_err`, as in `cannot("read", path)`.
pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Exit::Failed.because(format!("cannot {verb} {}: {error}", path.display()))
}

pub fn unwritten(error: io::Error) -> Failure {
    let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
    let exit = if is_closed { Exit::ClosedPipe } else { Exit::Failed };
    exit.because(format!("cannot write the output: {error}"))
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        use crate::Error::*;
        let exit = match error {
            InvalidUrl(_) => Exit::Usage,
            Unreachable(_) => Exit::NoBroker,
            BadLogin(_) | Denied(_) => Exit::Denied,
            ConnectionLost(_) | OutcomeUnknown(_) | Returned => Exit::CutOff,
            _ => Exit::Failed,
        };
        exit.because(error)
    }
}
