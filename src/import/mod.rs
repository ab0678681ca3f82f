//! Moves messages out of a running ActiveMQ and into a running postino.

mod socket;
mod source;
mod survey;
mod transfer;

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use self::{
    source::Address,
    transfer::{Outcome, Target},
};

/// How long a run that was killed may keep its client id, before its broker notices.
const HANDOVER: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no ActiveMQ answered at {0}: {1}")]
    Unreachable(String, String),
    #[error("the connection to ActiveMQ broke: {0}")]
    Lost(String),
    #[error("ActiveMQ refused: {0}")]
    Refused(String),
    #[error("postino: {0}")]
    Target(#[from] crate::client::Error),
}

impl Error {
    /// Whether the other queues would fail in the same way.
    pub fn is_fatal(&self) -> bool {
        use crate::client::Error::{ConnectionLost, Denied, OutcomeUnknown};
        matches!(
            self,
            Self::Unreachable(..) | Self::Target(ConnectionLost(_) | Denied(_) | OutcomeUnknown(_))
        )
    }

    fn is_client_id_in_use(&self) -> bool {
        match self {
            Self::Refused(exception) => exception.contains("InvalidClientIDException"),
            error => matches!(error, Self::Target(crate::client::Error::InvalidClientId(_))),
        }
    }
}

/// Client ids keep two runs apart: a run starts only once both brokers have carried out all that
/// the last one asked, and the source has taken back what that one held.
async fn in_turn<T>(log_in: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    let deadline = Instant::now() + HANDOVER;
    loop {
        match log_in().await {
            Err(error) if error.is_client_id_in_use() && Instant::now() < deadline => {
                sleep(HANDOVER / 50).await;
            }
            result => return result,
        }
    }
}
