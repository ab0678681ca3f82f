//! Which errors pass, and waiting for them to.

use std::{error::Error, io, time::Duration};

use tokio::time::sleep;
use tokio_postgres::error::SqlState;

use crate::store::StoreError;

const RETRY: Duration = Duration::from_millis(100);

/// Connection, rolled back, out of resources, locked, stopped by an operator, and I/O.
const PASSING_CLASSES: [&str; 6] = ["08", "40", "53", "55", "57", "58"];

/// After any but the last, a commit may or may not have taken effect.
#[derive(Debug)]
pub enum Trouble {
    Passing(String),
    Full(String),
    Lasting(StoreError),
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        Self::Lasting(error)
    }
}

impl From<tokio_postgres::Error> for Trouble {
    fn from(error: tokio_postgres::Error) -> Self {
        let cause = describe(&error);
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full(cause),
            _ if passes(&error) => Self::Passing(cause),
            _ => Self::Lasting(StoreError::Database(cause)),
        }
    }
}

impl From<Trouble> for StoreError {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Passing(cause) | Trouble::Full(cause) => Self::Database(cause),
            Trouble::Lasting(error) => error,
        }
    }
}

pub fn passes(error: &tokio_postgres::Error) -> bool {
    match (error.code(), error.source().and_then(|cause| cause.downcast_ref::<io::Error>())) {
        (Some(&SqlState::READ_ONLY_SQL_TRANSACTION), _) => true,
        (Some(state), _) => PASSING_CLASSES.iter().any(|class| state.code().starts_with(class)),
        (None, Some(io)) => !io.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()),
        (None, None) => error.is_closed(),
    }
}

/// One line. A server's details are left out, since they can quote a row.
pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// A run of attempts at one thing. It logs each cause once.
pub struct Outage {
    what: &'static str,
    cause: Option<String>,
}

impl Outage {
    pub fn of(what: &'static str) -> Self {
        Self { what, cause: None }
    }

    /// Returns when it is time to try again, or fails if that is of no use.
    pub async fn bear(&mut self, trouble: Trouble) -> Result<(), StoreError> {
        let cause = match trouble {
            Trouble::Passing(cause) | Trouble::Full(cause) => cause,
            Trouble::Lasting(error) => return Err(error),
        };
        if self.cause.as_ref() != Some(&cause) {
            tracing::warn!("waiting for the database, to {}: {cause}", self.what);
            self.cause = Some(cause);
        }
        sleep(RETRY).await;
        Ok(())
    }

    pub fn end(&mut self) {
        if self.cause.take().is_some() {
            tracing::info!("the database is back, to {}", self.what);
        }
    }
}
