//! A connection to the broker that is being emptied.

use std::{collections::VecDeque, time::Duration};

use tokio::time::{Instant, timeout, timeout_at};

use tokio_rustls::TlsConnector;

use super::{
    Error, in_turn,
    socket::{self, Line},
};
use crate::{
    client::dial,
    command::{Consume, Holder, Login, Password},
    message::{Destination, Text},
    protocol::openwire::client::{Ask, Dispatch, Heard},
};

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

/// A prefetch that never runs out, for a consumer that acknowledges nothing.
pub const ENDLESS: u32 = 1 << 30;

/// Where an ActiveMQ is, and how to log in to it.
pub struct Address {
    pub authority: String,
    /// For an `ssl://` address.
    pub tls: Option<TlsConnector>,
    pub user: Option<Text>,
    pub password: Option<Password>,
}

pub struct Source {
    pub name: Text,
    line: Line,
    last_number: i32,
    /// The consumer whose messages are kept while something else is awaited.
    taker: Option<i64>,
    taken: VecDeque<Dispatch>,
    pub subscriptions: Option<Vec<Holder>>,
}

impl Address {
    /// Without a client id, the connection is in nobody's way. `opening` goes ahead of the login.
    pub(super) async fn connect(
        &self,
        client_id: Option<&str>,
        opening: fn() -> Option<Ask>,
    ) -> Result<Source, Error> {
        in_turn(async || {
            let name = Text::from(format!("ID:postino-import-{:016x}:1", fastrand::u64(..)));
            let line = timeout(LONGEST_HANDSHAKE, self.dial(&name)).await;
            let line = line.unwrap_or_else(|elapsed| Err(elapsed.into()));
            let line =
                line.map_err(|it| Error::Unreachable(self.authority.clone(), it.to_string()))?;
            let login = Login {
                client_id: Some(client_id.map_or(name.clone(), Text::from)),
                user: self.user.clone(),
                password: self.password.clone(),
                ..Login::default()
            };
            let taken = VecDeque::new();
            let mut source =
                Source { name, line, last_number: 0, taker: None, taken, subscriptions: None };
            opening().into_iter().for_each(|ask| source.tell(ask));
            source.ask(Ask::LogIn(login)).await?;
            source.tell(Ask::OpenSession);
            Ok(source)
        })
        .await
    }

    async fn dial(&self, name: &Text) -> std::io::Result<Line> {
        socket::open(dial(&self.authority, self.tls.as_ref()).await?, name).await
    }
}

impl Source {
    /// For a command, a consumer or a transaction.
    pub fn number(&mut self) -> i32 {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }

    /// If the socket has broken, the next wait says so.
    pub fn tell(&self, ask: Ask) {
        let _ = self.line.asks.send((None, ask));
    }

    /// Returns how many things the response lists.
    pub async fn ask(&mut self, ask: Ask) -> Result<usize, Error> {
        self.ask_watching(ask, |_| {}).await
    }

    /// Shows what is dispatched ahead of the response to consumers that only look.
    pub async fn ask_watching(
        &mut self,
        ask: Ask,
        mut see: impl FnMut(Dispatch),
    ) -> Result<usize, Error> {
        let number = self.number();
        let _ = self.line.asks.send((Some(number), ask));
        loop {
            match self.hear().await? {
                Heard::Response(to, response) if to == number => return response.map_err(refused),
                Heard::Dispatch(_, Some(dispatch)) => see(dispatch),
                _ => {}
            }
        }
    }

    /// Opens the one consumer that takes messages, and returns its number.
    pub async fn take(&mut self, consume: Consume) -> Result<i64, Error> {
        let consumer = self.number().into();
        self.taker = Some(consumer);
        self.ask(Ask::Consume(consumer, consume)).await.map(|_| consumer)
    }

    /// The next message for that consumer, unless none comes in time.
    pub async fn next(&mut self, deadline: Instant) -> Result<Option<&Dispatch>, Error> {
        while self.taken.is_empty()
            && let Ok(heard) = timeout_at(deadline, self.hear()).await
        {
            heard?;
        }
        Ok(self.taken.front())
    }

    pub fn pop(&mut self) -> Option<Dispatch> {
        self.taken.pop_front()
    }

    /// Opens a browser that gets at most `limit` messages.
    pub fn browse(&mut self, queue: &Destination, limit: u32) -> i64 {
        let (browser, number) = (self.number().into(), self.number());
        let consume = Consume { browse: true, ..Consume::new(queue.clone(), limit) };
        let _ = self.line.asks.send((Some(number), Ask::Consume(browser, consume)));
        browser
    }

    /// The browser's next message, or `None` at its end.
    pub async fn browsed(&mut self, browser: i64) -> Result<Option<Dispatch>, Error> {
        loop {
            match self.hear().await? {
                Heard::Dispatch(to, dispatch) if to == browser => return Ok(dispatch),
                Heard::Response(_, Err(exception)) => return Err(refused(exception)),
                _ => {}
            }
        }
    }

    /// What the connection holds goes back as it came, and its client id is free.
    pub async fn close(mut self) -> Result<(), Error> {
        self.ask(Ask::LogOut).await.map(drop)
    }

    /// Safe to cancel.
    async fn hear(&mut self) -> Result<Heard, Error> {
        let heard = self.line.heard.recv().await.ok_or_else(|| Error::Lost("it hung up".into()))?;
        match heard.map_err(|error| Error::Lost(error.to_string()))? {
            Heard::Failed(exception) => return Err(refused(exception)),
            Heard::Subscriptions(all) => self.subscriptions = Some(all),
            Heard::Dispatch(to, dispatch) if Some(to) == self.taker => self.taken.extend(dispatch),
            other => return Ok(other),
        }
        Ok(Heard::Nothing)
    }
}

fn refused(exception: Text) -> Error {
    Error::Refused(exception.to_string())
}
