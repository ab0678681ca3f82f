//! The layout of a message, in both directions.

use bytes::{Buf, Bytes};

use super::{
    codes,
    fault::Fault,
    fields::{Fields, Producer},
    handshake::Version,
    skip::{BLOB, Field::*},
    writer::Writer,
};
use crate::{
    command::TransactionId,
    message::{
        Body, BodyKind, Content, Destination, HIGHEST_PRIORITY, Message, MessageId, ProducerId,
        Properties, Timestamp, Value,
    },
    protocol::Output,
};

/// The first fields of a message: enough to refuse it without reading the rest.
pub struct Envelope {
    pub producer: Producer,
    pub destination: Destination,
    pub transaction: Option<TransactionId>,
}

/// The fields of a message that belong to one delivery of it.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub broker_sequence: i64,
    pub redeliveries: u32,
    pub first_of_group: bool,
    pub sent: Timestamp,
}

impl Fields<'_> {
    pub fn envelope(&mut self) -> Result<Envelope, Fault> {
        Ok(Envelope {
            producer: self.producer_id()?.1,
            destination: self.destination()?,
            transaction: self.transaction_id()?,
        })
    }

    /// Reads what follows the envelope, up to the end of the frame.
    pub fn message(&mut self, kind: BodyKind, to: Destination) -> Result<Message, Fault> {
        let message = self.message_about(kind, to, Self::skip_object)?;
        self.end().map(|()| message)
    }

    /// Reads what follows the envelope. `subject` reads the `dataStructure` field.
    pub fn message_about(
        &mut self,
        kind: BodyKind,
        to: Destination,
        subject: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<Message, Fault> {
        let original_destination = self.optional_destination()?;
        let id = self.raw_message_id()?.ok_or(Fault::Missing("message id"))?;
        self.skip_object()?; // original transaction
        let (group, group_sequence) = (self.string()?, self.i32()?);
        let correlation_id = self.string()?;
        let (persistent, expiration, priority) = (self.bool()?, self.i64()?, self.i8()?);
        let reply_to = self.optional_destination()?;
        let (timestamp, jms_type) = (self.i64()?, self.string()?);
        let (mut content, properties) = (self.bytes()?, self.bytes()?);
        subject(self)?;
        self.skip_object()?; // target consumer
        let compressed = self.bool()?;
        self.skip(&[Fixed(4), Array, Fixed(8)])?; // redeliveries, broker path, arrival
        let user = self.string()?;
        self.skip(&[Fixed(2), Array, Fixed(16), V10(&Fixed(1))])?; // what brokers fill in
        if kind == BodyKind::Blob {
            // A blob has no content, so the fields that locate it are kept in that place.
            let location = self.rest();
            self.skip(BLOB)?;
            content = Some(self.share(&location[..location.len() - self.rest().len()]));
        }
        Ok(Message {
            id: self.resolve(id),
            destination: to,
            original_destination,
            reply_to,
            correlation_id,
            jms_type,
            group,
            group_sequence,
            user,
            persistent,
            priority: priority.try_into().unwrap_or(0).min(HIGHEST_PRIORITY),
            timestamp: timestamp.try_into().unwrap_or(0),
            expiration: expiration.try_into().unwrap_or(0),
            delivery_time: 0,
            arrival: 0,
            properties: Properties::OpenWire(properties.unwrap_or_default()),
            body: Body::OpenWire { kind, compressed, content },
        })
    }
}

/// A copy that shares no memory with the frame that `message` came in.
pub fn repacked(message: &Message, kind: BodyKind) -> Result<Message, Fault> {
    let mut output = Output::default();
    Writer::new(&mut output, Version::NEWEST).message(message, Stamp::default(), no_subject);
    let frame = output.copy_to_bytes(output.remaining());
    let mut fields = Fields::new(&frame, Version::NEWEST);
    fields.object()?;
    fields.header()?;
    let destination = fields.envelope()?.destination;
    fields.message(kind, destination)
}

/// A `StreamMessage` cannot read lists and maps.
fn suits_java(content: &Content) -> bool {
    let is_nested = |item: &Value| matches!(item, Value::List(_) | Value::Map(_));
    !matches!(content, Content::Stream(items) if items.iter().any(is_nested))
}

/// The subject of every message but an advisory.
pub fn no_subject(writer: &mut Writer) {
    writer.null();
}

impl Writer<'_> {
    /// Writes a message as an object. `subject` writes its `dataStructure` field.
    pub fn message(&mut self, message: &Message, stamp: Stamp, subject: impl FnOnce(&mut Writer)) {
        let (Body::OpenWire { kind, compressed, content }, Properties::OpenWire(properties)) =
            (&message.body, &message.properties)
        else {
            return self.message(&message.converted(suits_java), stamp, subject);
        };
        let ProducerId { connection, session, number } = &message.id.producer;

        self.object(codes::of_message(*kind)).header();
        self.producer_id(connection, *session, *number).destination(&message.destination);
        self.null(); // transaction
        self.optional_destination(message.original_destination.as_ref());
        self.message_id(&message.id, stamp.broker_sequence);
        self.null(); // original transaction
        self.optional_string(message.group.as_deref()).i32(message.group_sequence);
        self.optional_string(message.correlation_id.as_deref());
        self.bool(message.persistent).time(message.expiration).u8(message.priority);
        self.optional_destination(message.reply_to.as_ref());
        self.time(message.timestamp).optional_string(message.jms_type.as_deref());
        self.bytes(content.as_ref().filter(|_| *kind != BodyKind::Blob));
        self.bytes(Some(properties).filter(|properties| !properties.is_empty()));
        subject(self);
        self.null(); // target consumer
        self.bool(*compressed).count(stamp.redeliveries);
        self.null().i64(0); // broker path, and an arrival time that no client reads
        self.optional_string(message.user.as_deref());
        self.bool(false).bool(false).null(); // bridged, droppable, cluster
        self.time(message.arrival).time(stamp.sent);
        if self.version.has_v10_fields() {
            self.bool(stamp.first_of_group);
        }
        if *kind == BodyKind::Blob {
            self.blob_location(content.as_ref().unwrap_or(&Bytes::new()));
        }
    }

    pub fn message_id(&mut self, id: &MessageId, broker_sequence: i64) -> &mut Self {
        let ProducerId { connection, session, number } = &id.producer;
        self.object(codes::MESSAGE_ID);
        if self.version.has_v10_fields() {
            self.optional_string(id.text.as_deref());
        }
        self.producer_id(connection, *session, *number).i64(id.sequence).i64(broker_sequence)
    }

    /// Written field by field: a stray byte in it would kill the consumer's connection.
    fn blob_location(&mut self, location: &Bytes) {
        let mut fields = Fields::new(location, self.version);
        let mut string = || fields.string().unwrap_or_default();
        let (url, mime_type) = (string(), string());
        self.optional_string(url.as_deref()).optional_string(mime_type.as_deref());
        self.bool(fields.bool() == Ok(true));
    }
}
