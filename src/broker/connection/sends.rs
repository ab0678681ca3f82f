//! Checks sends, and logs those outside transactions.

use std::{mem, sync::Arc};

use tokio::sync::oneshot;

use super::{Connection, DONE, Reply};
use crate::{
    broker::{
        journal::{Admission, Job},
        routing::{self, Routes},
        schedule,
        session::Task,
    },
    command::{Answer, Cause, Event, Receipt, Refusal, SessionId, TransactionId},
    message::{HIGHEST_PRIORITY, Message, Timestamp},
};

/// Selectors search properties, and decoded ones take many times their size.
const PROPERTY_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Sends {
    messages: Vec<Arc<Message>>,
    receipts: Vec<Receipt>,
    routes: Routes,
    /// Read once for a run of sends.
    now: Option<Timestamp>,
}

impl Connection {
    pub(super) async fn send(
        &mut self,
        session: SessionId,
        transaction: Option<TransactionId>,
        mut message: Arc<Message>,
        receipt: Option<Receipt>,
    ) -> Result<Reply, Refusal> {
        let limited = match self.admit(&mut message) {
            Ok(limited) => limited,
            // A requester that has stopped waiting for its reply is no fault of the responder.
            Err(refusal) if is_late_reply(&message, &refusal) => {
                return if receipt.is_some() { Err(refusal) } else { DONE };
            }
            Err(refusal) => return Err(self.fail(transaction, refusal)),
        };
        if let Some(id) = transaction {
            if let Some(key) = self.enlist(&id, session, message.size())? {
                self.tasks.entry(session).or_default().push(Task::Send(key, message));
            }
            return DONE;
        }
        if limited {
            // A job of its own, so that no other send is refused or held back with it.
            self.flush().await;
            let parcels = routing::route(&self.hub, vec![message], false).await;
            let job = Job { parcels, ..Job::then(self.reply(receipt, Ok(Answer::Done))) };
            self.log_within_limits(Job { resends: self.login().resends, ..job }, false).await?;
        } else {
            self.sends.messages.push(message);
            self.sends.receipts.extend(receipt);
        }
        Ok(Reply::Arranged)
    }

    /// Returns whether the message may reach a backlog that has a limit.
    fn admit(&mut self, message: &mut Arc<Message>) -> Result<bool, Refusal> {
        let (properties, limit) =
            (message.properties.encoded_len(), self.hub.settings.limits.message_bytes);
        let size = properties + message.body.encoded_len();
        if size > limit {
            let reason =
                format!("a message of {size} bytes is over the limit of {limit}: split it");
            return Err(Cause::TooLarge.because(reason));
        }
        if properties > PROPERTY_BYTES {
            let reason = format!("properties are limited to {PROPERTY_BYTES} bytes: use the body");
            return Err(Cause::TooLarge.because(reason));
        }
        if message.priority > HIGHEST_PRIORITY {
            return Err(Cause::InvalidMessage.because("a priority is from 0 to 9"));
        }
        let now = *self.sends.now.get_or_insert_with(|| self.hub.now());
        schedule::first(message, now)?;
        let limited =
            self.sends.routes.to(&self.hub, &message.destination)?.iter().any(|it| it.limited);
        Arc::make_mut(message).arrival = now;
        Ok(limited)
    }

    pub(super) async fn flush_sends(&mut self) {
        let Sends { messages, receipts, .. } = mem::take(&mut self.sends);
        if messages.is_empty() {
            return;
        }
        let (outbox, room) = (self.peer.outbox.clone(), self.room.clone());
        let confirm = Job::then(move || {
            if !receipts.is_empty() {
                outbox.extend(
                    receipts.into_iter().map(|it| Event::Reply(it, Ok(Answer::Done))),
                    None,
                );
            }
            drop(room);
        });
        let parcels = routing::route(&self.hub, messages, false).await;
        self.hub.journal.do_send(Job { parcels, resends: self.login().resends, ..confirm });
    }

    /// Waits until the job is admitted, but not until it is stored.
    pub(super) async fn log_within_limits(&self, job: Job, trial: bool) -> Result<(), Refusal> {
        let (verdict, judged) = oneshot::channel();
        let admission = Some(Admission { verdict, trial, room: self.room.clone() });
        self.hub.journal.do_send(Job { admission, ..job });
        judged.await.unwrap_or_else(|_| Err(Cause::Closed.because("the broker has stopped")))
    }
}

fn is_late_reply(message: &Message, refusal: &Refusal) -> bool {
    message.destination.is_temporary() && refusal.cause == Cause::InvalidDestination
}
