//! A message to send.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Serialize;

use super::{Error, Result};
use crate::message::{
    self as wire, Body, Content, DEFAULT_PRIORITY, Destination, DestinationKind, HIGHEST_PRIORITY,
    MessageId, Properties, Text, Timestamp, Value,
    tagged::{UTF_BYTES, names_fit},
};

/// A message's priority, from 0 to 9. Higher ones are delivered first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(u8);

impl Priority {
    /// Level 0.
    pub const LOWEST: Self = Self(0);
    /// Level 2.
    pub const LOW: Self = Self(2);
    /// Level 4, the default.
    pub const NORMAL: Self = Self(DEFAULT_PRIORITY);
    /// Level 7.
    pub const HIGH: Self = Self(7);
    /// Level 9.
    pub const HIGHEST: Self = Self(HIGHEST_PRIORITY);

    /// A level above 9 counts as 9.
    pub fn new(level: u8) -> Self {
        Self(level.min(HIGHEST_PRIORITY))
    }

    /// The `JMSPriority`.
    pub fn level(self) -> u8 {
        self.0
    }
}

/// A message to send: persistent, of normal priority and never expiring, unless set otherwise.
///
/// ```
/// use std::time::Duration;
/// use postino::{Message, Priority};
///
/// let order = Message::text("two espressos")
///     .property("country", "IT")
///     .priority(Priority::HIGH)
///     .time_to_live(Duration::from_secs(60));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Message {
    wire: Arc<wire::Message>,
    properties: Vec<(Text, Value)>,
    pub(super) time_to_live: Option<Duration>,
    delay: Duration,
    /// A name in its body was too long to encode.
    is_cut: bool,
}

impl Message {
    fn with_body(body: Body) -> Self {
        let nowhere = Destination::new(DestinationKind::Queue, Text::new());
        let wire =
            Arc::new(wire::Message { body, ..wire::Message::new(MessageId::default(), nowhere) });
        Self {
            wire,
            properties: Vec::new(),
            time_to_live: None,
            delay: Duration::ZERO,
            is_cut: false,
        }
    }

    /// A copy of what a sender chooses, but for the times.
    pub(super) fn like(from: &wire::Message) -> Self {
        let properties = from.properties.entries();
        Self { properties, ..Self::with_body(from.body.clone()) }.edit(|to| {
            to.reply_to.clone_from(&from.reply_to);
            to.correlation_id.clone_from(&from.correlation_id);
            to.jms_type.clone_from(&from.jms_type);
            to.group.clone_from(&from.group);
            to.group_sequence = from.group_sequence;
            to.persistent = from.persistent;
            to.priority = from.priority;
        })
    }

    /// Headers and properties only.
    pub fn empty() -> Self {
        Self::with_body(Body::default())
    }

    /// A `TextMessage`.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::with_body(Body::text(text.as_ref()))
    }

    /// A `BytesMessage`. An embedded broker does not copy the bytes.
    pub fn bytes(bytes: impl Into<Bytes>) -> Self {
        Content::Bytes(bytes.into()).into()
    }

    /// A `TextMessage` that holds `value` as JSON.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        serde_json::to_string(value).map(Self::text).map_err(|error| {
            Error::InvalidMessage(format!("the value cannot be written as JSON: {error}"))
        })
    }

    /// A `MapMessage`.
    pub fn map(entries: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>) -> Self {
        let entries = entries.into_iter().map(|(name, value)| (name.as_ref().into(), value.into()));
        Content::Map(entries.collect()).into()
    }

    /// A `StreamMessage`.
    pub fn stream(items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Content::Stream(items.into_iter().map(Into::into).collect()).into()
    }

    /// An `ObjectMessage`, from the bytes of a Java serialization stream.
    pub fn object(serialized: impl Into<Bytes>) -> Self {
        Content::Object(serialized.into()).into()
    }

    /// Sets a property, which selectors can test.
    pub fn property(mut self, name: impl AsRef<str>, value: impl Into<Value>) -> Self {
        match (name.as_ref(), value.into()) {
            ("JMSXGroupID", Value::String(group)) => self.group(group),
            ("JMSXGroupSeq", Value::Int(sequence)) => self.group_sequence(sequence),
            (name, value) => {
                self.properties.retain(|(other, _)| other != name);
                self.properties.push((name.into(), value));
                self
            }
        }
    }

    /// A higher priority is delivered first, however deep the backlog.
    pub fn priority(self, priority: Priority) -> Self {
        self.edit(|wire| wire.priority = priority.0)
    }

    /// A message that is not persistent skips the disk, and is lost if the broker stops.
    pub fn persistent(self, persistent: bool) -> Self {
        self.edit(|wire| wire.persistent = persistent)
    }

    /// It expires this long after it is sent. Zero is never, as in JMS.
    pub fn time_to_live(self, time: Duration) -> Self {
        Self { time_to_live: Some(time), ..self }
    }

    /// It is not delivered until this long after it is sent.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// After the first delivery, a copy is delivered each `period`, so many more `times`.
    /// The first comes after the [`delay`](Self::delay), or else after one period.
    pub fn repeat(self, times: u32, period: Duration) -> Self {
        self.scheduled("AMQ_SCHEDULED_REPEAT", i32::try_from(times).unwrap_or(i32::MAX))
            .scheduled("AMQ_SCHEDULED_PERIOD", millis(period) as i64)
    }

    /// A copy is delivered at each time that a cron expression, such as `0 9 * * MON`, names.
    pub fn cron(self, expression: impl AsRef<str>) -> Self {
        self.scheduled("AMQ_SCHEDULED_CRON", expression.as_ref())
    }

    /// The topic keeps it, in place of the last such message, for retroactive consumers.
    pub fn retain(self) -> Self {
        self.property("ActiveMQ.Retain", true)
    }

    /// The `JMSCorrelationID`, which ties a reply to its request.
    pub fn correlation_id(self, id: impl AsRef<str>) -> Self {
        self.edit(|wire| wire.correlation_id = Some(id.as_ref().into()))
    }

    /// The `JMSReplyTo`: where a reply should go.
    pub fn reply_to(self, destination: impl Into<Destination>) -> Self {
        self.edit(|wire| wire.reply_to = Some(destination.into()))
    }

    /// The `JMSType` header.
    pub fn jms_type(self, name: impl AsRef<str>) -> Self {
        self.edit(|wire| wire.jms_type = Some(name.as_ref().into()))
    }

    /// A group's messages go to one consumer of a queue, in order.
    pub fn group(self, name: impl AsRef<str>) -> Self {
        self.edit(|wire| wire.group = Some(name.as_ref().into()))
    }

    /// Its number in its group. A negative one ends the group.
    pub fn group_sequence(self, sequence: i32) -> Self {
        self.edit(|wire| wire.group_sequence = sequence)
    }

    pub(super) fn edit(mut self, change: impl FnOnce(&mut wire::Message)) -> Self {
        change(Arc::make_mut(&mut self.wire));
        self
    }

    /// A copy of a message that a schedule delivered names that schedule, and would start no other.
    fn scheduled(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.properties.retain(|(name, _)| name != "scheduledJobId");
        self.property(name, value)
    }

    /// The message as the broker takes it, but for its id.
    pub(super) fn seal(mut self, to: &Destination, now: Timestamp) -> Result<Arc<wire::Message>> {
        if self.properties.iter().any(|(name, _)| name.is_empty()) {
            return Err(Error::InvalidMessage("a property needs a name".into()));
        }
        if self.is_cut || !names_fit(&self.properties) {
            return Err(Error::TooLarge(format!(
                "the name of a property, or in a map, may have {UTF_BYTES} bytes: shorten it"
            )));
        }
        let after = |wait: Duration| match wait {
            Duration::ZERO => 0,
            wait => (now + millis(wait).max(1)).min(i64::MAX as u64),
        };
        let wire = Arc::make_mut(&mut self.wire);
        wire.destination = to.clone();
        wire.timestamp = now;
        wire.expiration = self.time_to_live.map_or(0, after);
        wire.delivery_time = after(self.delay);
        if !self.properties.is_empty() {
            wire.properties = Properties::new(&self.properties);
        }
        Ok(self.wire)
    }
}

/// At most what a Java `long` holds.
fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(i64::MAX as u128) as u64
}

impl From<Content> for Message {
    fn from(content: Content) -> Self {
        Self { is_cut: !content.names_fit(), ..Self::with_body(content.into()) }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}
