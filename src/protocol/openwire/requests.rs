//! A client's commands to the broker's requests.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use super::{
    OpenWire, codes,
    fault::Fault,
    fields::{Fields, Header, Producer, RawMessageId},
    message::{Envelope, repacked},
    receipts::Owed,
    skip::Field::*,
};
use crate::{
    command::{
        Ack, Cause, Command, Consume, DeliveryRef, Login, Outcome, Refusal, Request, Seen, Tag,
        TransactionId, Wait,
    },
    message::BodyKind,
};

pub const ADD_DESTINATION: u8 = 0;
pub const REMOVE_DESTINATION: u8 = 1;
pub const NOTHING_SEEN: i64 = -1;

// The kinds of acknowledgement and of transaction command that a client of ours sends too.
pub const STANDARD: u8 = 2;
pub const BEGIN: u8 = 0;
pub const COMMIT_ONE_PHASE: u8 = 2;
pub const RECOVER: u8 = 5;

/// What a frame comes to.
pub enum Step {
    Request(Request),
    /// The broker need not hear of it.
    Reply(Option<Owed>, Result<(), Refusal>),
    KeepAlive,
    Goodbye(Option<Owed>),
}

impl Header {
    fn owed(self) -> Option<Owed> {
        self.response_required.then_some(Owed::Response(self.command_id))
    }

    fn asks(self, command: Command) -> Step {
        request(self.owed(), command)
    }

    fn done(self) -> Step {
        Step::Reply(self.owed(), Ok(()))
    }
}

fn request(owed: Option<Owed>, command: Command) -> Step {
    Step::Request(Request { receipt: owed.map(Owed::into), command })
}

impl OpenWire {
    /// Reads a whole frame, from its type on.
    pub(super) fn read_command(&mut self, fields: &mut Fields) -> Result<Step, Fault> {
        let code = fields.u8()?;
        if code == codes::NULL {
            return Ok(Step::Reply(None, Ok(())));
        }
        if let Some(feature) = codes::foreign_feature(code) {
            return Err(Fault::Unsupported(feature));
        }
        let header = fields.header()?;
        let step = match code {
            codes::MESSAGE_ACK => header.asks(self.ack(fields)?),
            codes::MESSAGE_PULL => header.asks(pull(fields)?),
            codes::TRANSACTION_INFO => transaction(header, fields)?,
            codes::CONNECTION_INFO => self.connect(header, fields)?,
            codes::SESSION_INFO | codes::PRODUCER_INFO
                if !self.logged_in && self.logins_pending == 0 =>
            {
                let refusal = Cause::OutOfOrder.because("log in first, with a ConnectionInfo");
                return Ok(Step::Reply(header.owed(), Err(refusal)));
            }
            codes::SESSION_INFO => fields.skip_object().map(|()| header.done())?,
            codes::PRODUCER_INFO => self.open_producer(header, fields)?,
            codes::CONSUMER_INFO => header.asks(consume(fields)?),
            codes::CONSUMER_CONTROL => header.asks(set_prefetch(fields)?),
            codes::DESTINATION_INFO => header.asks(change_destination(fields)?),
            codes::REMOVE_SUBSCRIPTION_INFO => header.asks(unsubscribe(fields)?),
            codes::REMOVE_INFO => self.remove(header, fields)?,
            codes::FLUSH_COMMAND => header.asks(Command::Flush),
            codes::SHUTDOWN_INFO => Step::Goodbye(header.owed()),
            codes::KEEP_ALIVE_INFO if header.response_required => Step::KeepAlive,
            codes::KEEP_ALIVE_INFO => header.done(),
            // A failover client sends both of these as it reconnects. Neither asks anything of us.
            codes::CONNECTION_CONTROL | codes::RESPONSE => return Ok(header.done()),
            _ => {
                let kind = codes::body_kind(code).ok_or(Fault::Unexpected(code))?;
                self.send(kind, header, fields)?
            }
        };
        fields.end()?;
        Ok(step)
    }

    fn send(&self, kind: BodyKind, header: Header, fields: &mut Fields) -> Result<Step, Fault> {
        let pinned = fields.rest().len();
        let Envelope { producer, destination, transaction } = fields.envelope()?;
        let mut message = fields.message(kind, destination)?;
        // Fields that we drop must not keep memory alive that no limit counts.
        if pinned > 2 * message.size() {
            message = repacked(&message, kind)?;
        }
        let content = if kind == BodyKind::Blob { 0 } else { message.body.encoded_len() };
        let owed = self.owed_for_send(header, producer, content + message.properties.encoded_len());
        let command = Command::checked_send(producer.session, transaction, Arc::new(message));
        Ok(request(owed, command))
    }

    /// Reads the start of a message of `length` bytes, from its type on, in order to refuse it.
    pub(super) fn refuse_oversize(&self, length: usize, start: &mut Fields) -> Result<Step, Fault> {
        start.u8()?;
        let header = start.header()?;
        let Envelope { producer, destination, transaction } = start.envelope()?;
        let limit = self.message_bytes;
        let refusal = Cause::TooLarge.because(format!(
            "a message of {length} bytes for {destination} is over the limit of {limit}: \
             send less, or raise the broker's message limit"
        ));
        // The whole frame is a little more than the client charged itself, which does no harm.
        let owed = self.owed_for_send(header, producer, length);
        Ok(request(owed, Command::RefusedSend { transaction, refusal }))
    }

    /// A client charges its window only for sends that it does not wait for.
    fn owed_for_send(&self, header: Header, producer: Producer, bytes: usize) -> Option<Owed> {
        header.owed().or_else(|| self.windows.charge(producer, bytes))
    }

    fn ack(&self, fields: &mut Fields) -> Result<Command, Fault> {
        const DELIVERED: u8 = 0;
        const POISON: u8 = 1;
        const REDELIVERED: u8 = 3;
        const INDIVIDUAL: u8 = 4;
        const EXPIRED: u8 = 6;

        fields.skip_object()?; // destination
        let transaction = fields.transaction_id()?;
        let (consumer, kind) = (fields.consumer_id()?, fields.u8()?);
        let first = fields.raw_message_id()?.map(|id| self.delivery(id, fields));
        let last = fields.raw_message_id()?.ok_or(Fault::Missing("message to acknowledge"))?;
        let last = self.delivery(last, fields);
        // That of a delivered ack drifts after a rollback.
        let count = fields.i32()?.try_into().ok();
        let count = count.filter(|_| matches!(kind, STANDARD | POISON | REDELIVERED));
        let cause = fields.throwable()?;
        let (first, outcome) = match kind {
            STANDARD => (first, Outcome::Consumed),
            INDIVIDUAL => (Some(last), Outcome::Consumed),
            // Its `first` may have been settled already.
            DELIVERED => (None, Outcome::Seen),
            REDELIVERED => (first, Outcome::Retrying),
            EXPIRED => (first.or(Some(last)), Outcome::Expired),
            POISON => {
                (first, Outcome::Poison(cause.unwrap_or_else(|| "rejected by its consumer".into())))
            }
            _ => return Err(Fault::NoSuch("acknowledgement", kind)),
        };
        let transaction = transaction.filter(|_| matches!(outcome, Outcome::Consumed));
        Ok(Command::Ack(Ack { consumer, transaction, first, last, outcome, count }))
    }

    /// After a failover, a client may name a message by the tag that it had on the old socket.
    fn delivery(&self, id: RawMessageId, fields: &Fields) -> DeliveryRef {
        let tag = Tag(id.broker_sequence as u64);
        match self.tags_sent {
            Some((lowest, highest)) if (lowest..=highest).contains(&tag) => DeliveryRef::Tag(tag),
            _ => DeliveryRef::Message(fields.resolve(id).fingerprint()),
        }
    }

    fn connect(&mut self, header: Header, fields: &mut Fields) -> Result<Step, Fault> {
        let (name, client_id) = (fields.connection_id()?, fields.string()?);
        let (password, user) = (fields.string()?.map(Into::into), fields.string()?);
        fields.skip(&[Array, Fixed(3)])?; // broker path, roles
        let resends = fields.bool()?;
        fields.skip(&[Fixed(1), Str])?; // reconnected, address
        self.connection = name.clone();
        self.fails_over = resends;
        self.logins_pending += 1;
        let owed = Owed::Login(header.response_required.then_some(header.command_id));
        let (replays, halts) = (resends, false);
        let login = Login { name, client_id, user, password, resends, replays, halts };
        Ok(request(Some(owed), Command::Connect(Box::new(login))))
    }

    fn open_producer(&mut self, header: Header, fields: &mut Fields) -> Result<Step, Fault> {
        let (producer, destination) = (fields.producer_id()?.1, fields.optional_destination()?);
        fields.skip(&[Array, Fixed(1)])?; // broker path, dispatch mode
        if fields.i32()? > 0
            && let Err(refusal) = self.windows.open(producer)
        {
            return Ok(Step::Reply(header.owed(), Err(refusal)));
        }
        Ok(destination.map_or(header.done(), |to| header.asks(Command::OpenProducer(to))))
    }

    fn remove(&mut self, header: Header, fields: &mut Fields) -> Result<Step, Fault> {
        Ok(match fields.object()?.ok_or(Fault::Missing("id to remove"))? {
            codes::CONSUMER_ID => {
                header.asks(Command::CloseConsumer(fields.consumer_fields()?, seen(fields)?))
            }
            codes::PRODUCER_ID => {
                self.windows.close(fields.producer_fields()?.1);
                fields.i64()?;
                header.done()
            }
            codes::SESSION_ID => {
                let session = fields.session_fields()?;
                self.windows.close_all(|producer| producer.session == session);
                header.asks(Command::CloseSession(session, seen(fields)?))
            }
            codes::CONNECTION_ID => {
                fields.raw_string()?;
                self.windows.close_all(|_| true);
                header.asks(Command::Disconnect(seen(fields)?))
            }
            code => return Err(Fault::NoSuch("id to remove", code)),
        })
    }
}

/// Reads a lastDeliveredSequenceId. Java says -2 for "unknown", and older clients say 0.
fn seen(fields: &mut Fields) -> Result<Seen, Fault> {
    Ok(match fields.i64()? {
        NOTHING_SEEN => Seen::Nothing,
        tag @ 1.. => Seen::UpTo(Tag(tag as u64)),
        _ => Seen::Unknown,
    })
}

fn prefetch(fields: &mut Fields) -> Result<u32, Fault> {
    Ok(fields.i32()?.try_into().unwrap_or(0))
}

fn consume(fields: &mut Fields) -> Result<Command, Fault> {
    let (consumer, browse) = (fields.consumer_id()?, fields.bool()?);
    let (destination, prefetch) = (fields.destination()?, prefetch(fields)?);
    if fields.i32()? > 0 && !destination.is_queue() {
        // Refusing it would stop programs that work well without it.
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!("maximumPendingMessageLimit is not supported: no message is dropped");
        });
    }
    fields.skip(&[Fixed(1)])?; // dispatch mode
    let selector = fields.string()?.filter(|selector| !selector.trim().is_empty());
    fields.skip(&[V10(&Str)])?; // client id
    let subscription = fields.string()?;
    let consume = Consume {
        selector,
        durable: subscription.is_some(),
        subscription,
        browse,
        no_local: fields.bool()?,
        exclusive: fields.bool()?,
        retroactive: fields.bool()?,
        priority: fields.i8()?,
        retries_itself: true,
        ..Consume::new(destination, prefetch)
    };
    fields.skip(&[Array, Object])?; // broker path, a bridge's filter
    if fields.bool()? {
        return Err(Fault::Unsupported(codes::BROKER_LINKS));
    }
    fields.skip(&[Fixed(2), Array])?; // how it acks, network path
    Ok(Command::Consume(consumer, Box::new(consume)))
}

fn set_prefetch(fields: &mut Fields) -> Result<Command, Fault> {
    fields.skip(&[Object, Fixed(1)])?; // destination, close
    let command = Command::SetPrefetch(fields.consumer_id()?, prefetch(fields)?);
    fields.skip(&[Fixed(3)])?; // flush, start, stop
    Ok(command)
}

fn pull(fields: &mut Fields) -> Result<Command, Fault> {
    let consumer = fields.consumer_id()?;
    fields.skip_object()?; // destination
    let wait = match fields.i64()? {
        0 => Wait::Forever,
        millis => Wait::AtMost(Duration::from_millis(millis.try_into().unwrap_or(0))),
    };
    fields.skip(&[Str, Object])?; // correlation id, message id
    Ok(Command::Pull(consumer, wait))
}

fn change_destination(fields: &mut Fields) -> Result<Command, Fault> {
    fields.skip_object()?; // connection
    let (destination, operation) = (fields.destination()?, fields.u8()?);
    fields.skip(&[Fixed(8), Array])?; // timeout, broker path
    match operation {
        ADD_DESTINATION => Ok(Command::CreateDestination(destination)),
        REMOVE_DESTINATION => Ok(Command::DeleteDestination(destination)),
        _ => Err(Fault::NoSuch("change to a destination", operation)),
    }
}

fn unsubscribe(fields: &mut Fields) -> Result<Command, Fault> {
    fields.skip_object()?; // connection
    let name = fields.string()?.unwrap_or_default();
    fields.raw_string()?; // client id
    Ok(Command::Unsubscribe(name))
}

fn transaction(header: Header, fields: &mut Fields) -> Result<Step, Fault> {
    const PREPARE: u8 = 1;
    const COMMIT_TWO_PHASE: u8 = 3;
    const ROLLBACK: u8 = 4;
    const FORGET: u8 = 6;
    const END: u8 = 7;

    fields.skip_object()?; // connection
    let (id, operation) = (fields.transaction_id()?, fields.u8()?);
    let owed = match id {
        Some(TransactionId::Local(_)) => header.owed(),
        _ => header.response_required.then_some(Owed::XaResponse(header.command_id)),
    };
    let command = match (operation, id) {
        (RECOVER, _) => Command::Recover,
        (_, None) => return Err(Fault::Missing("transaction id")),
        (BEGIN, Some(id)) => Command::Begin(id),
        (COMMIT_ONE_PHASE, Some(id)) => Command::Commit(id),
        (ROLLBACK, Some(id)) => Command::Rollback(id),
        (END, Some(TransactionId::Xa(xid))) => Command::End(xid),
        (PREPARE, Some(TransactionId::Xa(xid))) => Command::Prepare(xid),
        (COMMIT_TWO_PHASE, Some(TransactionId::Xa(xid))) => Command::CommitPrepared(xid),
        (FORGET, Some(TransactionId::Xa(xid))) => Command::Forget(xid),
        (END | PREPARE | COMMIT_TWO_PHASE | FORGET, _) => {
            let reason = "a local transaction has one phase: commit it or roll it back";
            return Ok(Step::Reply(owed, Err(Cause::OutOfOrder.because(reason))));
        }
        _ => return Err(Fault::NoSuch("transaction command", operation)),
    };
    Ok(request(owed, command))
}
