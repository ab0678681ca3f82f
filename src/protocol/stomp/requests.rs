//! Frames to commands.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use super::{
    Farewell, Mistake, Phase, SESSION, Stomp,
    cutter::Frame,
    head::{Head, Version, must_be, shortened},
    receipts::Owed,
    subscriptions::{AckMode, Held, Subscription, consumer},
};
use crate::{
    command::{Command, Consume, Outcome, Request, Tag, TransactionId},
    message::Text,
    selector::CONVERT_PREFIX,
};

/// ActiveMQ's defaults.
const PREFETCH: u32 = 1000;
const PLAIN_TOPIC_PREFETCH: u32 = 32_767;

pub struct Transaction {
    id: TransactionId,
    /// After an ABORT the client can answer these again.
    answered: Vec<Held>,
    /// The broker has no NACK in a transaction, so they follow the commit. A refusal halts them.
    nacks: Vec<Command>,
}

impl Stomp {
    pub(super) fn perform(
        &mut self,
        frame: &Frame,
        requests: &mut Vec<Request>,
    ) -> Result<(), Mistake> {
        if let Phase::New = self.phase {
            requests.push(self.connect(frame.head())?);
            return Ok(());
        }
        let head = &Head::parse(frame.head(), Some(self.version()))?;
        let receipt = head.id("receipt")?.map(Text::from);
        let command = match head.command {
            "SEND" => self.send(head, frame, requests)?,
            other if !frame.body().trim_ascii().is_empty() => {
                return Err(format!("only SEND can have a body, and {other:?} cannot"));
            }
            "ACK" => self.answer(head, Outcome::Consumed)?,
            "NACK" => self.answer(head, self.nack_outcome(head)?)?,
            "SUBSCRIBE" => self.subscribe(head, requests)?,
            "UNSUBSCRIBE" => self.unsubscribe(head, requests)?,
            "BEGIN" => self.begin(head)?,
            "COMMIT" => self.commit(head, requests)?,
            "ABORT" => self.abort(head)?,
            "DISCONNECT" => {
                self.phase = Phase::Closing(Farewell { receipt, ..Farewell::default() });
                return Ok(());
            }
            "CONNECT" | "STOMP" => return Err("this socket is already connected".into()),
            other => return Err(format!("{other:?} is not a command that a STOMP client sends")),
        };
        let owed = match (receipt, &command) {
            (None, Command::Flush) => return Ok(()),
            (Some(id), Command::Consume(consumer, _)) => {
                Some(Owed::Subscribed(id, consumer.number))
            }
            (id, _) => id.map(Owed::Receipt),
        };
        let receipt = owed.map(|owed| self.receipts.owe(owed)).transpose()?;
        requests.push(Request { receipt, command });
        Ok(())
    }

    fn send(
        &mut self,
        head: &Head,
        frame: &Frame,
        requests: &mut Vec<Request>,
    ) -> Result<Command, Mistake> {
        let transaction = match head.get("transaction") {
            Some(name) => {
                Some(self.transactions.get(name).ok_or_else(|| not_open(name))?.id.clone())
            }
            None => None,
        };
        let message = Arc::new(self.read_message(head, frame, requests)?);
        Ok(Command::Send { session: SESSION, transaction, message })
    }

    fn subscribe(&mut self, head: &Head, requests: &mut Vec<Request>) -> Result<Command, Mistake> {
        let id = self.subscription_id(head)?;
        if let Some(id) = id.filter(|id| self.subscriptions.with_id(id).is_some()) {
            return Err(format!("this connection has a subscription {:?} already", shortened(id)));
        }
        let mode = match head.get("ack").unwrap_or("auto") {
            "auto" => AckMode::Auto,
            "client" => AckMode::Client,
            "client-individual" => AckMode::Individual,
            other => return Err(must_be("ack", "auto, client or client-individual", other)),
        };
        let destination = self.names.read(head.required("destination")?, requests)?;
        let subscription = durable_name(head).map(Text::from);
        let is_plain_topic = !destination.is_queue() && subscription.is_none();
        let prefetch = head
            .number("activemq.prefetchSize", "a number above 0")?
            .map_or(if is_plain_topic { PLAIN_TOPIC_PREFETCH } else { PREFETCH }, NonZeroU32::get);
        let flag = |name| head.flag(name).map(Option::unwrap_or_default);
        let consume = Consume {
            // All of STOMP's headers are strings.
            selector: head.get("selector").map(|it| [CONVERT_PREFIX, it].concat().into()),
            no_local: flag("activemq.noLocal")?,
            durable: subscription.is_some(),
            subscription,
            browse: flag("browser")?,
            exclusive: flag("activemq.exclusive")?,
            priority: head.number("activemq.priority", "from -128 to 127")?.unwrap_or(0),
            retroactive: flag("activemq.retroactive")?,
            // An ABORT undoes an ACK and no more: the client still has the message.
            retries_itself: true,
            ..Consume::new(destination.clone(), prefetch)
        };
        let (number, id, browses) = (self.next_serial(), id.map(Text::from), consume.browse);
        let (early, held) = (head.get("receipt").map(|_| Vec::new()), BTreeMap::new());
        self.subscriptions
            .add(number, Subscription { id, destination, mode, browses, early, held });
        Ok(Command::Consume(consumer(number), Box::new(consume)))
    }

    fn subscription_id<'a>(&self, head: &'a Head) -> Result<Option<&'a str>, Mistake> {
        if self.version() > Version::V10 {
            head.required("id")?;
        }
        head.id("id")
    }

    fn unsubscribe(
        &mut self,
        head: &Head,
        requests: &mut Vec<Request>,
    ) -> Result<Command, Mistake> {
        let (name, number) = match self.subscription_id(head)? {
            Some(id) => (id, self.subscriptions.with_id(id)),
            None => {
                let name = head.required("destination")?;
                (name, self.subscriptions.first_to(&self.names.read(name, requests)?))
            }
        };
        self.unsent.acknowledge_all(requests);
        let close =
            number.map(|it| Command::CloseConsumer(consumer(it), self.subscriptions.remove(it)));
        let Some(durable) = durable_name(head) else {
            return close.ok_or_else(|| {
                format!("this connection has no subscription {:?}", shortened(name))
            });
        };
        requests.extend(close.map(unanswered));
        Ok(Command::Unsubscribe(durable.into()))
    }

    fn nack_outcome(&self, head: &Head) -> Result<Outcome, Mistake> {
        if self.version() == Version::V10 {
            return Err("STOMP 1.0 has no NACK: connect with accept-version 1.1 or 1.2".into());
        }
        Ok(match head.flag("requeue")? {
            Some(true) => Outcome::Failed(None),
            _ => Outcome::Poison(Text::from_static("a STOMP client rejected it with a NACK")),
        })
    }

    /// An ACK or a NACK. One that comes twice, or after its subscription has ended, does nothing.
    fn answer(&mut self, head: &Head, outcome: Outcome) -> Result<Command, Mistake> {
        let delivery = self.answered_delivery(head)?;
        let Some(name) = head.get("transaction") else {
            let run = delivery.and_then(|it| self.subscriptions.release(it, drop));
            return Ok(run.map_or(Command::Flush, |run| run.ack(outcome, None)));
        };
        let transaction = self.transactions.get_mut(name).ok_or_else(|| not_open(name))?;
        let run = delivery
            .and_then(|it| self.subscriptions.release(it, |held| transaction.answered.push(held)))
            .ok_or("the transaction answers a message that its subscription no longer holds")?;
        if outcome == Outcome::Consumed {
            return Ok(run.ack(outcome, Some(transaction.id.clone())));
        }
        transaction.nacks.push(run.ack(outcome, None));
        Ok(run.ack(Outcome::Seen, None))
    }

    fn answered_delivery(&self, head: &Head) -> Result<Option<(i64, Tag)>, Mistake> {
        if self.version() == Version::V12 {
            let id = head.required("id")?;
            let parse =
                |(number, tag): (&str, &str)| Some((number.parse().ok()?, Tag(tag.parse().ok()?)));
            let delivery = id.split_once('-').and_then(parse);
            return delivery.map(Some).ok_or_else(|| must_be("id", "a MESSAGE's ack header", id));
        }
        let id = head.required("message-id")?;
        if !id.starts_with("ID:") {
            return Err(must_be("message-id", "that of a MESSAGE", id));
        }
        if self.version() == Version::V10 {
            let named = head.get("subscription").and_then(|id| self.subscriptions.with_id(id));
            return Ok(self.subscriptions.holder(id, named));
        }
        let named = self.subscriptions.with_id(head.required("subscription")?);
        Ok(named.and_then(|number| self.subscriptions.holder(id, Some(number))))
    }

    fn begin(&mut self, head: &Head) -> Result<Command, Mistake> {
        head.id("transaction")?;
        let name = head.required("transaction")?;
        if self.transactions.contains_key(name) {
            return Err(format!("the transaction {:?} is open already", shortened(name)));
        }
        let id = TransactionId::Local(self.next_serial());
        let transaction = Transaction { id: id.clone(), answered: Vec::new(), nacks: Vec::new() };
        self.transactions.insert(name.into(), transaction);
        Ok(Command::Begin(id))
    }

    fn commit(&mut self, head: &Head, requests: &mut Vec<Request>) -> Result<Command, Mistake> {
        let Transaction { id, nacks, .. } = self.end_transaction(head)?;
        if nacks.is_empty() {
            return Ok(Command::Commit(id));
        }
        let owed = head.get("receipt").map(|it| Owed::OnlyError(it.into()));
        let receipt = owed.map(|owed| self.receipts.owe(owed)).transpose()?;
        requests.push(Request { receipt, command: Command::Commit(id) });
        requests.extend(nacks.into_iter().map(unanswered));
        Ok(Command::Flush)
    }

    fn abort(&mut self, head: &Head) -> Result<Command, Mistake> {
        let Transaction { id, answered, .. } = self.end_transaction(head)?;
        answered.into_iter().for_each(|held| self.subscriptions.hold(held));
        Ok(Command::Rollback(id))
    }

    fn end_transaction(&mut self, head: &Head) -> Result<Transaction, Mistake> {
        let name = head.required("transaction")?;
        self.transactions.remove(name).ok_or_else(|| not_open(name))
    }
}

pub fn unanswered(command: Command) -> Request {
    Request { receipt: None, command }
}

/// ActiveMQ's manual misspelt it for years.
fn durable_name<'a>(head: &'a Head) -> Option<&'a str> {
    head.get("activemq.subscriptionName").or_else(|| head.get("activemq.subcriptionName"))
}

fn not_open(name: &str) -> Mistake {
    format!("the transaction {:?} is not open: it never began, or has ended", shortened(name))
}
