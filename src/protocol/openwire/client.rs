//! As much of the client's side as it takes to empty an ActiveMQ broker.

use std::{sync::Arc, time::Duration};

use bytes::{Buf, BytesMut};

use super::{
    PREFIX_BYTES, codes,
    fault::Fault,
    fields::Fields,
    handshake::{Terms, Version},
    message::{Stamp, no_subject},
    requests::{ADD_DESTINATION, BEGIN, COMMIT_ONE_PHASE, NOTHING_SEEN, RECOVER, STANDARD},
    skip::Field::*,
    writer::Writer,
};
use crate::{
    command::{Consume, ConsumerId, Holder, Imported, Login, SessionId, Subscriber},
    message::{BodyKind, Destination, Message, MessageId, ProducerId, Text},
    protocol::{LOGIN_FRAME_BYTES, Liveness, Output, take_frame},
};

const SESSION: SessionId = SessionId(1);

/// ActiveMQ describes its durable subscriptions to a peer that asks to keep them in step, as its
/// network connectors do. No other request tells a subscription's selector.
const SUBSCRIPTION_SYNC: &str = "syncDurableSubs=true\ndynamicallyIncludedDestinations=[topic://>]";

/// What a client asks. It has one session, and numbers its consumers.
pub enum Ask {
    /// Comes before the login, whose response then follows [`Heard::Subscriptions`].
    ListSubscriptions,
    LogIn(Login),
    OpenSession,
    CreateTemporary(Destination),
    OpenProducer,
    Send(Box<Message>),
    Consume(i64, Consume),
    /// What the consumer holds goes back as it came.
    CloseConsumer(i64),
    Begin(i64),
    /// Covers `count` deliveries in a row.
    Ack {
        transaction: i64,
        consumer: i64,
        from: Destination,
        run: [MessageId; 2],
        count: u32,
    },
    Commit(i64),
    CountPrepared,
    LogOut,
}

pub enum Heard {
    /// To the command of this number: how many things it lists, or the exception.
    Response(i32, Result<usize, Text>),
    /// To the consumer of this number. A browser's last has nothing.
    Dispatch(i64, Option<Dispatch>),
    Subscriptions(Vec<Holder>),
    /// A command that wanted no response has failed.
    Failed(Text),
    Nothing,
}

pub struct Dispatch {
    pub from: Destination,
    pub delivery: Imported,
    /// The new destination that it announces, if it is such an advisory.
    pub announces: Option<Destination>,
}

pub struct ClientSide {
    connection: Text,
    terms: Terms,
}

impl ClientSide {
    pub fn greet(silence: Duration, output: &mut Output) {
        Terms::of_client(silence).offer(output);
    }

    /// `None` until all of the broker's greeting is there.
    pub fn greeted(connection: &Text, input: &mut BytesMut) -> Result<Option<Self>, Fault> {
        let Some(length) = frame_length(input) else { return Ok(None) };
        if length > LOGIN_FRAME_BYTES {
            return Err(Fault::NoHandshake);
        }
        let Some(frame) = take_frame(input, length) else { return Ok(None) };
        let mut fields = Fields::new(&frame, Version::NEWEST);
        fields.take(PREFIX_BYTES)?;
        Ok(Some(Self { connection: connection.clone(), terms: Terms::read(&mut fields)? }))
    }

    pub fn is_postino(&self) -> bool {
        self.terms.is_postino
    }

    /// What the broker has offered.
    pub fn liveness(&self) -> Liveness {
        self.terms.liveness()
    }

    pub fn heartbeat(&self, output: &mut Output) {
        Writer::new(output, self.terms.version).command(codes::KEEP_ALIVE_INFO, |_| {});
    }

    /// With a `number`, the command gets a response.
    pub fn encode(&self, number: Option<i32>, ask: &Ask, output: &mut Output) {
        let code = match ask {
            Ask::ListSubscriptions => codes::BROKER_INFO,
            Ask::LogIn(_) => codes::CONNECTION_INFO,
            Ask::OpenSession => codes::SESSION_INFO,
            Ask::CreateTemporary(_) => codes::DESTINATION_INFO,
            Ask::OpenProducer => codes::PRODUCER_INFO,
            Ask::Send(_) => codes::of_message(BodyKind::Empty),
            Ask::Consume(..) => codes::CONSUMER_INFO,
            Ask::CloseConsumer(_) | Ask::LogOut => codes::REMOVE_INFO,
            Ask::Begin(_) | Ask::Commit(_) | Ask::CountPrepared => codes::TRANSACTION_INFO,
            Ask::Ack { .. } => codes::MESSAGE_ACK,
        };
        output.frame(|output| {
            let mut writer = Writer::new(output, self.terms.version);
            self.fields(ask, writer.u8(code).i32(number.unwrap_or(0)).bool(number.is_some()));
        });
    }

    fn fields<'a, 'b>(&self, ask: &Ask, writer: &'a mut Writer<'b>) -> &'a mut Writer<'b> {
        let own = &*self.connection;
        let consumer_id = |number: &i64| ConsumerId { session: SESSION, number: *number };
        match ask {
            Ask::ListSubscriptions => {
                writer.object(codes::BROKER_ID).string(own);
                writer.null().null().string(own); // URL, peers, name
                writer.raw(&[0; 4]).bool(true); // four roles, and a network connection
                writer.i64(0).null().string(SUBSCRIPTION_SYNC) // connection, upload URL
            }
            Ask::LogIn(Login { client_id, user, password, .. }) => {
                writer.connection_id(own).optional_string(client_id.as_deref());
                writer.optional_string(password.as_ref().map(|it| it.reveal()));
                writer.optional_string(user.as_deref());
                writer.null().raw(&[0, 0, 1, 0, 0]).null() // broker path, five roles, address
            }
            Ask::OpenSession => writer.object(codes::SESSION_ID).string(own).i64(SESSION.0),
            Ask::CreateTemporary(name) => {
                writer.connection_id(own).destination(name).u8(ADD_DESTINATION);
                writer.i64(0).null() // timeout, broker path
            }
            Ask::OpenProducer => {
                writer.producer_id(own, SESSION.0, 1);
                writer.null().null().bool(false).i32(0) // destination, path, dispatch, window
            }
            Ask::Send(message) => {
                let producer = ProducerId { connection: own.into(), session: SESSION.0, number: 1 };
                let id = MessageId { producer, ..message.id.clone() };
                let (message, mut object) = (Message { id, ..*message.clone() }, Output::default());
                Writer::new(&mut object, writer.version).message(
                    &message,
                    Stamp::default(),
                    no_subject,
                );
                // As an object it starts with a mark, its type and a header.
                object.advance(7);
                writer.raw(&object.copy_to_bytes(object.remaining()))
            }
            Ask::Consume(number, consume) => {
                // What is there already is then dispatched ahead of the response.
                writer.consumer_fields(own, consumer_id(number), consume, false);
                writer
            }
            Ask::CloseConsumer(number) => {
                writer.consumer_id(own, consumer_id(number)).i64(NOTHING_SEEN)
            }
            Ask::Begin(id) => writer.connection_id(own).local_transaction(own, *id).u8(BEGIN),
            Ask::Ack { transaction, consumer, from, run: [first, last], count } => {
                writer.destination(from).local_transaction(own, *transaction);
                writer.consumer_id(own, consumer_id(consumer)).u8(STANDARD);
                writer.message_id(first, 0).message_id(last, 0).count(*count).null()
            }
            Ask::Commit(id) => {
                writer.connection_id(own).local_transaction(own, *id).u8(COMMIT_ONE_PHASE)
            }
            Ask::CountPrepared => writer.connection_id(own).null().u8(RECOVER),
            Ask::LogOut => writer.connection_id(own).i64(NOTHING_SEEN),
        }
    }

    /// Takes the next whole frame off the front of `input`.
    pub fn decode(&self, input: &mut BytesMut) -> Result<Option<Heard>, Fault> {
        let Some(frame) = frame_length(input).and_then(|length| take_frame(input, length)) else {
            return Ok(None);
        };
        let fields = &mut Fields::new(&frame, self.terms.version);
        fields.take(PREFIX_BYTES)?;
        let code = fields.u8()?;
        if code != codes::NULL {
            fields.header()?;
        }
        Ok(Some(match code {
            codes::RESPONSE => Heard::Response(fields.i32()?, Ok(0)),
            codes::DATA_ARRAY_RESPONSE => Heard::Response(fields.i32()?, Ok(length(fields)?)),
            codes::EXCEPTION_RESPONSE => {
                Heard::Response(fields.i32()?, Err(fields.throwable()?.unwrap_or_default()))
            }
            codes::CONNECTION_ERROR => Heard::Failed(fields.throwable()?.unwrap_or_default()),
            codes::MESSAGE_DISPATCH => {
                Heard::Dispatch(fields.consumer_id()?.number, dispatch(fields)?)
            }
            codes::BROKER_SUBSCRIPTION_INFO => Heard::Subscriptions(subscriptions(fields)?),
            _ => Heard::Nothing,
        }))
    }
}

impl Writer<'_> {
    fn local_transaction(&mut self, connection: &str, number: i64) -> &mut Self {
        self.object(codes::LOCAL_TRANSACTION_ID).i64(number).connection_id(connection)
    }
}

fn frame_length(input: &[u8]) -> Option<usize> {
    input.first_chunk().map(|prefix| PREFIX_BYTES + u32::from_be_bytes(*prefix) as usize)
}

/// Of the array that follows. Its count wraps, so it says nothing of a longer one.
fn length(fields: &mut Fields) -> Result<usize, Fault> {
    Ok(if fields.bool()? { usize::from(fields.i16()? as u16) } else { 0 })
}

fn dispatch(fields: &mut Fields) -> Result<Option<Dispatch>, Fault> {
    let from = fields.optional_destination()?;
    let Some(code) = fields.object()? else { return Ok(None) };
    let kind = codes::body_kind(code).ok_or(Fault::NoSuch("message", code))?;
    fields.header()?;
    fields.skip_object()?; // producer
    let (to, mut announces) = (fields.destination()?, None);
    fields.skip_object()?; // transaction
    let message = fields.message_about(kind, to, |fields| {
        if !fields.rest().starts_with(&[1, codes::DESTINATION_INFO]) {
            return fields.skip_object();
        }
        fields.skip(&[Fixed(7), Object])?; // type, header, connection
        let (destination, operation) = (fields.destination()?, fields.u8()?);
        announces = (operation == ADD_DESTINATION).then_some(destination);
        fields.skip(&[Fixed(8), Array]) // timeout, broker path
    })?;
    let redelivered = fields.i32()? > 0;
    fields.end()?;
    let from = from.unwrap_or_else(|| message.destination.clone());
    Ok(Some(Dispatch {
        from,
        delivery: Imported { message: Arc::new(message), redelivered },
        announces,
    }))
}

fn subscriptions(fields: &mut Fields) -> Result<Vec<Holder>, Fault> {
    fields.skip(&[Object, Str])?; // the broker's id and name
    let mut holders = Vec::new();
    for _ in 0..length(fields)? {
        fields.skipped = 0;
        fields.skip(&[Fixed(7), Object, Fixed(1)])?; // type, header, id, browser
        let destination = fields.destination()?;
        fields.skip(&[Fixed(9)])?; // prefetch, pending limit, dispatch mode
        let (selector, client_id, name) = (fields.string()?, fields.string()?, fields.string()?);
        let no_local = fields.bool()?;
        fields.skip(&[Fixed(3), Array, Object, Fixed(3), Array])?;
        if let Some((client_id, name)) = client_id.zip(name) {
            let subscriber = Some(Subscriber { client_id, name, selector, no_local });
            holders.push(Holder { destination, subscriber });
        }
    }
    Ok(holders)
}
