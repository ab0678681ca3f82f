//! A message that came from the broker.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::{Advisory, Error, Message, Priority, Result};
use crate::{
    command,
    config::Limits,
    message::{self as wire, Content, Destination, Text, Timestamp, Value},
};

/// A message to read. Clones are cheap, and have no say in its acknowledgement.
#[derive(Clone, Debug)]
pub struct Received {
    pub(super) wire: Arc<wire::Message>,
    pub(super) redeliveries: u32,
    pub(super) first_of_group: bool,
    pub(super) advisory: Option<Arc<command::Advisory>>,
}

impl Received {
    pub(super) fn new(wire: Arc<wire::Message>) -> Self {
        Self { wire, redeliveries: 0, first_of_group: false, advisory: None }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn wire(&self) -> &wire::Message {
        &self.wire
    }

    /// The body, of whatever type. A compressed one is inflated, to at most 100 MiB.
    pub fn content(&self) -> Result<Content> {
        let content = self.wire.body.decode(Limits::default().message_bytes);
        content.map_err(|error| Error::UnreadableBody(error.to_string()))
    }

    /// The body of a `TextMessage`.
    pub fn text(&self) -> Result<String> {
        match self.content()? {
            Content::Text(text) => Ok(text.into()),
            other => Err(mismatch("text", &other)),
        }
    }

    /// The body of a `BytesMessage`.
    pub fn bytes(&self) -> Result<Bytes> {
        match self.content()? {
            Content::Bytes(bytes) => Ok(bytes),
            other => Err(mismatch("bytes", &other)),
        }
    }

    /// Parses a text or bytes body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let parsed = match self.content()? {
            Content::Text(text) => serde_json::from_str(&text),
            Content::Bytes(bytes) => serde_json::from_slice(&bytes),
            other => return Err(mismatch("text or bytes", &other)),
        };
        parsed.map_err(|error| Error::UnreadableBody(format!("not the expected JSON: {error}")))
    }

    /// The property of this name, if it has one.
    pub fn property(&self, name: &str) -> Option<Value> {
        self.wire.properties.get(name)
    }

    /// All its properties, with their names.
    pub fn properties(&self) -> Vec<(Text, Value)> {
        self.wire.properties.entries()
    }

    /// The `JMSMessageID`.
    pub fn id(&self) -> String {
        self.wire.id.to_string()
    }

    /// The queue or topic that it came from, never a pattern or a list.
    pub fn destination(&self) -> &Destination {
        &self.wire.destination
    }

    /// Where it was sent, if the broker has moved it since, as to a dead-letter queue.
    pub fn original_destination(&self) -> Option<&Destination> {
        self.wire.original_destination.as_ref()
    }

    /// The `JMSReplyTo`, which [`Session::reply`](crate::Session::reply) answers.
    pub fn reply_to(&self) -> Option<&Destination> {
        self.wire.reply_to.as_ref()
    }

    /// The `JMSCorrelationID`.
    pub fn correlation_id(&self) -> Option<&str> {
        self.wire.correlation_id.as_deref()
    }

    /// `JMSXUserID`: the user who sent it, as the broker knew them.
    pub fn user(&self) -> Option<&str> {
        self.wire.user.as_deref()
    }

    /// The `JMSType`.
    pub fn jms_type(&self) -> Option<&str> {
        self.wire.jms_type.as_deref()
    }

    /// The `JMSXGroupID`.
    pub fn group(&self) -> Option<&str> {
        self.wire.group.as_deref()
    }

    /// The `JMSXGroupSeq`: 0 if it was not set.
    pub fn group_sequence(&self) -> i32 {
        self.wire.group_sequence
    }

    /// Whether its consumer has just become the owner of its group.
    pub fn is_first_of_group(&self) -> bool {
        self.first_of_group
    }

    /// The `JMSPriority`.
    pub fn priority(&self) -> Priority {
        Priority::new(self.wire.priority)
    }

    /// Whether it was sent to outlast a restart.
    pub fn is_persistent(&self) -> bool {
        self.wire.persistent
    }

    /// When it was sent, by the sender's clock.
    pub fn timestamp(&self) -> Option<SystemTime> {
        time(self.wire.timestamp)
    }

    /// When it expires, if ever.
    pub fn expiration(&self) -> Option<SystemTime> {
        time(self.wire.expiration)
    }

    /// Whether it may have been delivered before.
    pub fn is_redelivered(&self) -> bool {
        self.redeliveries > 0
    }

    /// The `JMSXDeliveryCount`: 1 the first time.
    pub fn delivery_count(&self) -> u32 {
        self.redeliveries.saturating_add(1)
    }

    /// What it announces, if it came from an `ActiveMQ.Advisory` topic.
    pub fn advisory(&self) -> Option<Advisory> {
        self.advisory.as_deref().map(Advisory::new)
    }

    /// A message to send on, with the same body, properties and headers, and no expiry.
    pub fn to_message(&self) -> Message {
        // An AMQP body holds the old headers too.
        let converted = (!self.wire.is_openwire()).then(|| self.wire.converted(|_| true));
        Message::like(converted.as_ref().unwrap_or(&self.wire))
    }

    /// Where `reply` goes, and `reply` with the correlation id that the requester looks for.
    pub(super) fn address_reply(&self, reply: Message) -> Result<(Destination, Message)> {
        let to = self.reply_to().cloned().ok_or_else(|| {
            Error::InvalidDestination("the message has no reply_to: it expects no reply".into())
        })?;
        let id = self.wire.correlation_id.clone().unwrap_or_else(|| self.id().into());
        Ok((to, reply.edit(|wire| wire.correlation_id = Some(id))))
    }
}

fn time(timestamp: Timestamp) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(timestamp)).filter(|_| timestamp != 0)
}

fn mismatch(wanted: &str, content: &Content) -> Error {
    let found = match content {
        Content::Empty => "empty",
        Content::Text(_) => "text",
        Content::Bytes(_) => "bytes",
        Content::Map(_) => "a map",
        Content::Stream(_) => "a stream",
        Content::Object(_) => "a Java object",
    };
    Error::UnreadableBody(format!("it is {found}, not {wanted}: `content` reads any type"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::amqp::{self, Arrival, Put, codes};

    fn arrive(sections: Vec<u8>) -> wire::Message {
        let (id, destination) = (wire::MessageId::default(), Some(Destination::queue("in")));
        Arrival { id, destination, now: 1 }.message(&sections.into()).unwrap()
    }

    #[test]
    fn an_amqp_message_is_sent_on_with_the_headers_that_it_is_given() {
        let mut sections: Vec<u8> = Vec::new();
        sections.composite(codes::PROPERTIES, 4, |out| out.null().null().null().string("old"));
        sections.described(codes::VALUE).string("parcel");
        let next = Received::new(Arc::new(arrive(sections))).to_message().jms_type("new");
        let sent = next.seal(&Destination::queue("out"), 1).unwrap();

        let mut front = Vec::new();
        let rest = amqp::encode(&sent, (0, 1), usize::MAX, &mut front);
        let shown = arrive([&front[..], &rest[..]].concat());
        assert_eq!(shown.jms_type.as_deref(), Some("new"));
        assert_eq!(shown.body.decode(0), Ok(Content::Text("parcel".into())));
    }
}
