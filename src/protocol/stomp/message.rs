//! A SEND's headers and body as a message, and a message's as a MESSAGE.

use std::fmt::Display;

use bytes::Bytes;
use foldhash::HashSet;
use memchr::memchr;

use super::{
    Mistake, SESSION, Stomp,
    cutter::Frame,
    head::{Head, must_be},
    json,
};
use crate::{
    command::Request,
    message::{
        Body, Content, DEFAULT_PRIORITY, HIGHEST_PRIORITY, Message, MessageId, ProducerId,
        Properties, Text, Value,
    },
    protocol::Output,
};

const TIME: &str = "milliseconds since 1970";

/// These say how a frame is to be read, or are the broker's word. No property can pose as one.
fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "ack"
            | "amq-msg-type"
            | "content-length"
            | "destination"
            | "message-id"
            | "original-destination"
            | "redelivered"
            | "subscription"
            | "JMSXDeliveryCount"
            | "JMSXUserID"
    )
}

/// These are the sender's word, but not properties.
fn is_header(name: &str) -> bool {
    matches!(
        name,
        "correlation-id"
            | "expires"
            | "persistent"
            | "priority"
            | "receipt"
            | "reply-to"
            | "timestamp"
            | "transaction"
            | "type"
            | "JMSXGroupID"
            | "JMSXGroupSeq"
    )
}

/// Whether a client could take this property for a header that the broker vouches for. A reply
/// address has passed the sender's grants, and stomp.js trims names.
fn poses(name: &str, value: &Value) -> bool {
    match name.trim_matches(|it: char| it.is_whitespace() || it.is_control() || it == '\u{FEFF}') {
        "" | "reply-to" => true,
        "browser" => value.as_str() == Some("end"),
        name => is_reserved(name),
    }
}

/// A body as STOMP carries it.
pub struct Payload {
    bytes: Bytes,
    is_text: bool,
    /// Set if the body had to be given another form.
    content_type: Option<&'static str>,
}

impl Payload {
    /// A compressed body is inflated to at most `limit` bytes.
    pub fn of(body: &Body, limit: usize) -> Self {
        let binary = |bytes, content_type| Self { bytes, is_text: false, content_type };
        let text = |bytes| Self { bytes, is_text: true, content_type: None };
        match body.decode(limit) {
            Ok(Content::Empty) => text(Bytes::new()),
            Ok(Content::Text(content)) => text(content.into_bytes()),
            Ok(Content::Bytes(bytes)) => binary(bytes, None),
            Ok(Content::Map(entries)) => Self::json(json::value(&Value::Map(entries))),
            Ok(Content::Stream(items)) => Self::json(json::value(&Value::List(items))),
            Ok(Content::Object(bytes)) => {
                binary(bytes, Some("application/x-java-serialized-object"))
            }
            Err(_) => {
                let (bytes, content_type) = body.opaque();
                binary(bytes, Some(content_type))
            }
        }
    }

    pub fn json(text: String) -> Self {
        Self { bytes: text.into(), is_text: true, content_type: Some("application/json") }
    }
}

impl Stomp {
    pub(super) fn read_message(
        &mut self,
        head: &Head,
        frame: &Frame,
        requests: &mut Vec<Request>,
    ) -> Result<Message, Mistake> {
        let destination = self.names.read(head.required("destination")?, requests)?;
        let reply_to = head.get("reply-to").filter(|name| !name.is_empty());
        let priority = head.number::<i64>("priority", "a number from 0 to 9")?;
        let text = |name| head.get(name).map(Text::from);
        let mut names = HashSet::default();
        let headers = head.headers.iter().map(|(name, value)| (&**name, &**value));
        let properties: Vec<_> = headers
            .filter(|(name, _)| !is_reserved(name) && !is_header(name) && names.insert(*name))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let producer = ProducerId { connection: self.name.clone(), session: SESSION.0, number: 1 };
        let id = MessageId { producer, sequence: self.next_serial(), text: None };
        Ok(Message {
            reply_to: reply_to.map(|name| self.names.read(name, requests)).transpose()?,
            correlation_id: text("correlation-id"),
            jms_type: text("type"),
            group: text("JMSXGroupID"),
            group_sequence: head.number("JMSXGroupSeq", "a whole number")?.unwrap_or(0),
            persistent: head.flag("persistent")?.unwrap_or(true),
            priority: priority
                .map_or(DEFAULT_PRIORITY, |it| it.clamp(0, HIGHEST_PRIORITY.into()) as u8),
            timestamp: head.number("timestamp", TIME)?.unwrap_or_else(|| self.clock.now()),
            expiration: head.number("expires", TIME)?.unwrap_or(0),
            properties: Properties::new(&properties),
            body: read_body(head, frame)?,
            ..Message::new(id, destination)
        })
    }

    /// Ends the frame that the writer has started.
    pub(super) fn write_message(
        &mut self,
        message: &Message,
        id: impl Display,
        redeliveries: u32,
        Payload { bytes, is_text, content_type }: Payload,
        output: &mut Output,
    ) {
        let Self { writer, names, .. } = self;
        writer
            .shown("destination", names.show(&message.destination))
            .shown("message-id", id)
            .number("timestamp", message.timestamp)
            .number("expires", message.expiration)
            .number("priority", message.priority)
            .header("persistent", if message.persistent { "true" } else { "false" })
            .optional("correlation-id", message.correlation_id.as_deref())
            .optional("type", message.jms_type.as_deref())
            .optional("JMSXUserID", message.user.as_deref())
            .optional("content-type", content_type);
        if let Some(destination) = &message.reply_to {
            writer.shown("reply-to", names.show(destination));
        }
        if let Some(destination) = &message.original_destination {
            writer.shown("original-destination", names.show(destination));
        }
        if let Some(group) = &message.group {
            writer.header("JMSXGroupID", group).number("JMSXGroupSeq", message.group_sequence);
        }
        if redeliveries > 0 {
            writer.header("redelivered", "true");
            writer.number("JMSXDeliveryCount", u64::from(redeliveries) + 1);
        }
        // Clients of ActiveMQ tell text from bytes by its having no length.
        if !is_text {
            writer.number("content-length", bytes.len());
        } else if memchr(0, &bytes).is_some() {
            writer.number("content-length", bytes.len()).header("amq-msg-type", "text");
        }
        for (name, value) in message.foreign_properties() {
            match value {
                _ if poses(&name, &value) => {}
                Value::Null => {}
                Value::String(text) => _ = writer.header(&name, &text),
                other => _ = writer.header(&name, &json::unquoted(&other)),
            }
        }
        writer.finish(&bytes, is_text, output);
    }
}

fn read_body(head: &Head, frame: &Frame) -> Result<Body, Mistake> {
    let text = || str::from_utf8(frame.body()).ok().map(Body::text);
    let body = match head.get("amq-msg-type") {
        Some(kind) if kind.eq_ignore_ascii_case("bytes") => None,
        Some(kind) if kind.eq_ignore_ascii_case("text") => {
            Some(text().ok_or("amq-msg-type is text, but the body is not UTF-8")?)
        }
        Some(kind) => return Err(must_be("amq-msg-type", "text or bytes", kind)),
        None if !frame.has_length || head.get("content-type").is_some_and(is_utf8_text) => text(),
        None => None,
    };
    Ok(body.unwrap_or_else(|| Content::Bytes(frame.kept_body()).into()))
}

/// In STOMP a `text/` type is UTF-8 unless it names another character set.
fn is_utf8_text(content_type: &str) -> bool {
    let is_utf8 = |charset: mime::Name| charset == mime::UTF_8;
    content_type.parse().is_ok_and(|it: mime::Mime| {
        it.type_() == mime::TEXT && it.get_param(mime::CHARSET).is_none_or(is_utf8)
    })
}
