//! A link on which the peer sends: transfers become sends, and their replies dispositions.

use std::sync::Arc;

use bytes::Bytes;
use fe2o3_amqp_types::{
    messaging::{DeliveryState, Outcome, Rejected},
    transaction::{Declared, TransactionalState},
};

use super::{
    desk::{Desk, Due, Purpose},
    fault::{Fault, INVALID_FIELD, LIMIT_EXCEEDED, NO_CREDIT, required},
    frames::{Accepted, FRAME_BYTES, Frame, LinkState, WINDOW},
    link::Work,
    session::Session,
    transactions,
};
use crate::{
    command::{Answer, Cause, Command, Refusal, SessionId, TransactionId},
    message::{
        Destination, MessageId, ProducerId,
        amqp::{Arrival, Item},
    },
    protocol::Output,
};

/// How many of a link's messages may be unconfirmed. The socket bounds their bytes.
const CREDIT: u32 = 4096;

/// What keeping one frame of a message takes, beside its payload.
const PIECE_BYTES: usize = 256;

pub struct Producer {
    destination: Option<Destination>,
    is_coordinator: bool,
    /// AMQP's delivery count and link credit.
    count: u32,
    credit: u32,
    sequence: i64,
    partial: Option<Box<Incoming>>,
}

pub struct Transfer {
    handle: u32,
    id: Option<u32>,
    is_standard: bool,
    settled: bool,
    more: bool,
    transaction: Option<i64>,
    aborted: bool,
}

/// A message's bytes, or else their number, which is over the limit.
type Payload = Result<Bytes, usize>;

/// A message of many frames.
struct Incoming {
    first: Transfer,
    /// None are kept of a message that is over the limit.
    pieces: Vec<Bytes>,
    size: usize,
    /// What the pieces count as.
    kept_bytes: usize,
}

impl Transfer {
    pub fn read(frame: &Frame) -> Result<Self, Fault> {
        let [handle, id, _, format, settled, more, _, state, _, aborted] =
            frame.performative.unwrap_or(Item::NULL).fields()?;
        Ok(Self {
            handle: required(handle.number(), "handle")?,
            id: id.number()?,
            is_standard: format.number::<u32>()?.unwrap_or(0) == 0,
            settled: settled.flag()?,
            more: more.flag()?,
            transaction: transactions::split(state)?.0,
            aborted: aborted.flag()?,
        })
    }
}

/// The frame from `start` on. It keeps no more of the frame alive than a message is counted as.
pub fn payload(mut frame: Bytes, start: usize) -> Bytes {
    if start > PIECE_BYTES / 2 {
        Bytes::copy_from_slice(&frame[start..])
    } else {
        frame.split_off(start)
    }
}

impl Producer {
    pub fn new(destination: Option<Destination>, is_coordinator: bool, count: u32) -> Self {
        Self { destination, is_coordinator, count, credit: 0, sequence: 0, partial: None }
    }

    pub fn state(&self, handle: u32) -> LinkState {
        LinkState { handle, count: self.count, credit: self.credit, drain: false }
    }

    /// Returns whether there is new credit to tell the peer of.
    pub fn top_up(&mut self, unconfirmed: u32) -> bool {
        let is_low = self.credit + unconfirmed <= CREDIT / 2;
        if is_low {
            self.credit = CREDIT - unconfirmed;
        }
        is_low
    }

    pub fn stop(self, number: i64, desk: &mut Desk) {
        desk.partial_bytes -= self.partial.map_or(0, |partial| partial.kept_bytes);
        if self.is_coordinator {
            desk.roll_back_all_of(number);
        }
    }

    /// Returns a message once it is whole, with its first transfer.
    fn gather(
        &mut self,
        transfer: Transfer,
        payload: Bytes,
        desk: &mut Desk,
    ) -> Result<Option<(Transfer, Payload)>, Fault> {
        let Transfer { id, settled, more, transaction, aborted, .. } = transfer;
        let mut incoming = match self.partial.take() {
            None if !more && !aborted => return Ok(Some((transfer, Ok(payload)))),
            None => {
                Box::new(Incoming { first: transfer, pieces: Vec::new(), size: 0, kept_bytes: 0 })
            }
            Some(incoming) => {
                desk.count_missing(incoming.first.transaction, -1);
                incoming
            }
        };
        let Incoming { first, pieces, size, kept_bytes } = &mut *incoming;
        desk.partial_bytes -= *kept_bytes;
        if id.is_some() && id != first.id {
            return Err(INVALID_FIELD.because("a delivery began before the last one had ended"));
        }
        (first.settled, first.transaction) =
            (first.settled || settled, first.transaction.or(transaction));
        *size += payload.len();
        if *size > desk.message_bytes {
            (*pieces, *kept_bytes) = (Vec::new(), 0);
        } else {
            *kept_bytes += payload.len() + PIECE_BYTES;
            pieces.push(payload);
        }
        if aborted {
            return Ok(None);
        }
        if !more {
            let whole = if pieces.is_empty() { Err(*size) } else { Ok(pieces.concat().into()) };
            return Ok(Some((incoming.first, whole)));
        }
        desk.partial_bytes += *kept_bytes;
        desk.count_missing(first.transaction, 1);
        self.partial = Some(incoming);
        let limit = desk.message_bytes.max(FRAME_BYTES).saturating_mul(4);
        if desk.partial_bytes > limit {
            let reason = format!("unfinished messages are limited to {limit} bytes: finish some");
            return Err(LIMIT_EXCEEDED.because(reason));
        }
        Ok(None)
    }

    fn send(
        &mut self,
        (session, number): (SessionId, i64),
        transfer: &Transfer,
        payload: Payload,
        desk: &mut Desk,
    ) -> (Command, Purpose) {
        let read = match payload {
            _ if !transfer.is_standard => {
                Err(Cause::Unsupported.because("only the message format 0 is supported"))
            }
            Ok(payload) if self.is_coordinator => match desk.control(&payload, number) {
                Ok(control) => return control,
                Err(refusal) => Err(refusal),
            },
            Ok(payload) => {
                self.sequence += 1;
                let producer =
                    ProducerId { connection: desk.name.clone(), session: session.0, number };
                let id = MessageId { producer, sequence: self.sequence, text: None };
                let arrival = Arrival { id, destination: self.destination.clone(), now: desk.now };
                arrival.message(&payload).map_err(|malformed| {
                    Cause::InvalidMessage.because(format!("the message is malformed: {malformed}"))
                })
            }
            Err(size) => Err(Cause::TooLarge.because(format!(
                "a message of {size} bytes is over the limit of {}: split it",
                desk.message_bytes
            ))),
        };
        let is_reply = read.as_ref().is_ok_and(|message| message.destination.is_temporary());
        let transaction = transfer.transaction.map(TransactionId::Local);
        let command = match read {
            Ok(message) => Command::checked_send(session, transaction, Arc::new(message)),
            Err(refusal) => Command::RefusedSend { transaction, refusal },
        };
        (command, Purpose::Send { transaction: transfer.transaction, is_reply })
    }
}

impl Session {
    pub fn transfer(
        &mut self,
        transfer: Transfer,
        payload: Bytes,
        desk: &mut Desk,
        output: &mut Output,
    ) -> Result<(), Fault> {
        self.channel.next_incoming = self.channel.next_incoming.wrapping_add(1);
        if self.channel.next_incoming.wrapping_sub(self.channel.announced) > WINDOW / 2 {
            self.channel.flow(None, output);
        }
        let (session, number) = (self.id, self.number_of(transfer.handle)?);
        let Some(link) = self.link(number).filter(|link| link.fault.is_none()) else {
            desk.count_missing(transfer.transaction, 1);
            return Ok(());
        };
        let Work::Producer(producer) = &mut link.work else {
            return Err(INVALID_FIELD.because("a transfer came on a link that receives"));
        };
        if producer.partial.is_none() {
            required(Ok(transfer.id), "delivery-id")?;
            if producer.credit == 0 {
                link.fault = Some(NO_CREDIT.because("a message came without credit"));
                desk.count_missing(transfer.transaction, 1);
                return Ok(());
            }
            (producer.count, producer.credit) =
                (producer.count.wrapping_add(1), producer.credit - 1);
        }
        let Some((first, payload)) = producer.gather(transfer, payload, desk)? else {
            return Ok(());
        };
        let (command, purpose) = producer.send((session, number), &first, payload, desk);
        link.awaiting += 1;
        let (id, settled) = (first.id.unwrap_or_default(), first.settled);
        self.ask(command, Due::Delivery { link: number, id, settled, purpose }, desk);
        Ok(())
    }

    /// `id` is `None` if the peer has settled the delivery, and wants to hear no more of it.
    pub fn delivery_answered(
        &mut self,
        number: i64,
        id: Option<u32>,
        purpose: Purpose,
        result: Result<Answer, Refusal>,
        desk: &Desk,
        output: &mut Output,
    ) {
        let Some(link) = self.link(number) else { return };
        link.awaiting -= 1;
        let (transaction, is_reply) = match purpose {
            Purpose::Send { transaction, is_reply } => (transaction, is_reply),
            _ => (None, false),
        };
        let txn_id = |id: i64| id.to_be_bytes().to_vec().into();
        match (id, result, purpose) {
            (None, Ok(_), _) => {}
            // A requester that has stopped waiting is no fault of the responder.
            (None, Err(refusal), _) if is_reply && refusal.cause == Cause::InvalidDestination => {}
            (None, Err(refusal), _) => _ = link.fault.get_or_insert(refusal.into()),
            (Some(id), Ok(_), Purpose::Declare(transaction)) => {
                let declared = Declared { txn_id: txn_id(transaction) };
                self.channel.answer(id, DeliveryState::Declared(declared), output);
            }
            (Some(id), Ok(_), _) => self.accept(id, transaction, output),
            (Some(id), Err(refusal), _) => {
                let rejected =
                    Rejected { error: Some(Fault::from(refusal).error(desk.frame_bytes)) };
                let state = match transaction {
                    None => DeliveryState::Rejected(rejected),
                    Some(id) => DeliveryState::TransactionalState(TransactionalState {
                        txn_id: txn_id(id),
                        outcome: Some(Outcome::Rejected(rejected)),
                    }),
                };
                self.channel.answer(id, state, output);
            }
        }
    }

    fn accept(&mut self, id: u32, transaction: Option<i64>, output: &mut Output) {
        match &mut self.accepted {
            Some(run) if run.last.checked_add(1) == Some(id) && run.transaction == transaction => {
                run.last = id;
            }
            run => {
                let earlier = run.replace(Accepted { first: id, last: id, transaction });
                earlier.inspect(|run| self.channel.accept(*run, output));
            }
        }
    }
}
