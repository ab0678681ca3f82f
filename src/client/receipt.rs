//! Replies that are yet to come.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use super::{
    Result,
    state::{Shared, State, Ticket},
};
use crate::command::Answer;

/// The reply to a request that is on its way already. Dropping it cancels nothing.
#[derive(Debug)]
pub(super) struct Reply {
    shared: Shared,
    /// `None` if there was nothing to ask.
    ticket: Option<Ticket>,
}

impl Shared {
    pub(super) fn reply(&self, ticket: impl Into<Option<Ticket>>) -> Reply {
        Reply { shared: self.clone(), ticket: ticket.into() }
    }

    /// Queues a request, if `ask` has one to make, and waits until it is done.
    pub(super) async fn call<T: Into<Option<Ticket>>>(
        &self,
        ask: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<()> {
        let reply = self.reply(self.with(ask)?);
        reply.await.map(drop)
    }
}

impl Future for Reply {
    type Output = Result<Answer>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let Some(ticket) = self.ticket else { return Poll::Ready(Ok(Answer::Done)) };
        let reply = ready!(self.shared.with(|state| state.redeem(ticket, context)));
        self.ticket = None;
        Poll::Ready(reply)
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.shared.with(|state| state.abandon(ticket));
        }
    }
}

/// Await it to learn that the broker has a message, and has stored it if it is persistent.
///
/// The message is sent whether or not this is awaited. If it is dropped and the send fails,
/// [`Session::flush`](super::Session::flush) reports that.
#[derive(Debug)]
pub struct Receipt(pub(super) Reply);

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map_ok(drop)
    }
}
