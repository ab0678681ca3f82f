//! Matches replies to requests. All of a connection's replies share one temporary queue.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{Mode, State, Ticket};
use crate::{
    client::{AckMode, Error, Received, Result},
    command::{Command, Consume, ConsumerId, SessionId},
    message::{Destination, DestinationKind, Message, Text},
};

const PREFETCH: u32 = 1000;

#[derive(Default)]
pub struct Replies {
    line: Option<(Destination, ConsumerId)>,
    /// By correlation id.
    awaited: HashMap<Text, oneshot::Sender<Received>>,
}

impl State {
    /// Makes the reply queue and its consumer for a request of this session, unless they are
    /// there. If the broker refuses either, the next request tries again.
    pub fn open_replies(&mut self, session: SessionId) -> Result<[Option<Ticket>; 2]> {
        if self.session(session)?.mode.is_transacted() {
            return Err(Error::IllegalState(
                "a request in a transaction would not leave until the commit: use another session"
                    .into(),
            ));
        }
        let (queue, listening) = match self.replies.line.clone() {
            Some((_, consumer)) if self.is_consuming(consumer) => return Ok([None; 2]),
            Some((queue, refused)) => {
                self.consumers.remove(&refused);
                (queue, refused.session)
            }
            None => (
                self.name_temporary(DestinationKind::TempQueue),
                self.open_session(Mode::Plain(AckMode::Auto))?,
            ),
        };
        let created = self.ask(Command::CreateDestination(queue.clone()))?;
        let (consumer, started) =
            self.open_consumer(listening, Consume::new(queue.clone(), PREFETCH))?;
        self.replies.line = Some((queue, consumer));
        Ok([Some(created), Some(started)])
    }

    /// Sends a request. Returns its receipt's ticket, its correlation id and its reply.
    pub fn request(
        &mut self,
        session: SessionId,
        mut message: Arc<Message>,
    ) -> Result<(Ticket, Text, oneshot::Receiver<Received>)> {
        let request = Arc::make_mut(&mut message);
        if let Some(id) =
            request.correlation_id.as_ref().filter(|id| self.replies.awaited.contains_key(*id))
        {
            return Err(Error::InvalidMessage(format!(
                "another request is waiting with the correlation id `{id}`: leave it unset"
            )));
        }
        let (queue, _) = self.replies.line.as_ref().ok_or_else(|| self.gone())?;
        request.reply_to = Some(queue.clone());
        self.identify(session, request)?;
        // Some responders echo the correlation id and others the message id: this suits both.
        let id =
            request.correlation_id.get_or_insert_with(|| request.id.to_string().into()).clone();
        let ticket = self.send_identified(session, message)?;
        let (sender, reply) = oneshot::channel();
        self.replies.awaited.insert(id.clone(), sender);
        Ok((ticket, id, reply))
    }

    pub fn forget_request(&mut self, id: &Text) {
        self.replies.awaited.remove(id);
    }

    /// Why a request will get no reply.
    pub fn why_no_reply(&self) -> Error {
        match self.gone() {
            Error::ConnectionLost(reason) => Error::OutcomeUnknown(reason),
            other => other,
        }
    }

    /// Passes on what `consumer` holds, if it is the one for replies. Late ones are dropped.
    pub(super) fn route_replies(&mut self, consumer: ConsumerId) {
        if self.replies.line.as_ref().is_none_or(|(_, ours)| *ours != consumer) {
            return;
        }
        loop {
            match self.hand_over(consumer) {
                Ok(Some((reply, _))) => {
                    let id = reply.wire.correlation_id.as_ref();
                    if let Some(requester) = id.and_then(|id| self.replies.awaited.remove(id)) {
                        let _ = requester.send(reply);
                    }
                }
                Err(Error::Gap(_)) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }
}
