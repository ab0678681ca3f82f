//! The one task of a connection: it moves batches between the state and a link.

use std::{future::poll_fn, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Error, Result, socket::Remote, state::Shared};
use crate::command::{Cause, Command, Event, Link, Login, Receipt, Refusal, Request};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Sends the login, and waits until the broker has accepted it.
pub async fn log_in(mut link: Link, login: Login) -> Result<Link> {
    let request = Request { receipt: Some(Receipt(0)), command: Command::Connect(Box::new(login)) };
    link.requests.submit(vec![request], link.requests.room(size_of::<Request>()).await);
    loop {
        let mut accepted = false;
        for event in link.events.next().await.0 {
            match event {
                Event::Reply(_, Err(refusal)) | Event::Closed(refusal) => {
                    return Err(refusal.into());
                }
                event => accepted |= matches!(event, Event::Reply(..)),
            }
        }
        if accepted {
            return Ok(link);
        }
    }
}

pub struct Driver {
    shared: Shared,
    /// Where to find another link. An embedded broker has no other.
    remote: Option<Remote>,
    /// What the connection is told when this is dropped.
    parting: String,
}

impl Driver {
    pub fn spawn(shared: Shared, link: Link, remote: Option<Remote>) {
        let parting = "the runtime that it was made on has shut down".into();
        let mut driver = Self { shared, remote, parting };
        tokio::spawn(async move {
            let reason = driver.run(link).await;
            driver.part(reason);
        });
    }

    fn part(mut self, reason: String) {
        self.parting = reason;
    }

    /// Returns why the connection has ended.
    async fn run(&mut self, mut link: Link) -> String {
        loop {
            let Refusal { cause, reason } = pump(&self.shared, link).await;
            // A broker that could not make sense of us would not the next time either.
            let Some(remote) = self.remote.as_mut().filter(|_| cause != Cause::Unsupported) else {
                return reason;
            };
            self.shared.with(|state| state.link_lost(&reason));
            let closed = poll_fn(|context| self.shared.with(|state| state.poll_closed(context)));
            let login = self.shared.with(|state| state.login());
            link = tokio::select! {
                biased;
                () = closed => return reason,
                link = timeout(remote.reconnect_for, reconnect(remote, login, &reason)) => match link {
                    Ok(Ok(link)) => link,
                    Ok(Err(error)) => return format!("{reason}, and reconnecting was refused: {error}"),
                    Err(_) => return format!("{reason}, and no broker answered in the time allowed"),
                },
            };
            self.shared.with(|state| state.link_restored());
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.with(|state| state.give_up(&self.parting));
    }
}

/// Returns why the link is of no more use.
async fn pump(shared: &Shared, Link { requests, mut events }: Link) -> Refusal {
    let sending = async {
        loop {
            let batch = poll_fn(|context| shared.with(|state| state.poll_batch(context))).await;
            let room = requests.room(batch.bytes).await;
            requests.submit(batch.requests, room);
        }
    };
    let receiving = async {
        loop {
            let (events, _paces) = events.next().await;
            if let Err(refusal) = shared.with(|state| state.handle(events)) {
                return refusal;
            }
            tokio::task::coop::consume_budget().await;
        }
    };
    tokio::select! {
        biased;
        refusal = receiving => refusal,
        never = sending => never,
    }
}

async fn reconnect(remote: &mut Remote, login: Login, reason: &str) -> Result<Link> {
    tracing::warn!("reconnecting to the broker: {reason}");
    let mut pause = FIRST_PAUSE;
    loop {
        // At random, so that a broker's clients do not all come back at once.
        sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        match remote.connect(&login).await {
            Err(Error::Unreachable(_) | Error::Full(_)) => pause = LONGEST_PAUSE.min(pause * 2),
            result => return result,
        }
    }
}
