//! A message as JSON: what a browse shows, a send takes, and an export holds a line of.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use super::value;
use crate::message::{
    Content, DEFAULT_PRIORITY, Destination, HIGHEST_PRIORITY, Message, MessageId, Properties, Text,
};

/// All that a send leaves out has its JMS default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JsonMessage {
    /// The `JMSMessageID`. A send that gives one keeps it.
    pub id: Option<String>,
    pub destination: Option<String>,
    /// Where a dead letter or a moved message came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_destination: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub jms_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_sequence: Option<i32>,
    /// Set by the broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    pub persistent: Option<bool>,
    pub priority: Option<u8>,
    pub timestamp: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiration: Option<u64>,
    /// Not to be delivered before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_time: Option<u64>,
    /// Null, booleans, strings, ints, doubles and lists are plain JSON. Other types are objects of
    /// one key: `{"long": 5}`, `byte`, `short`, `float`, `char`, `bytes` (base64) and `map`.
    #[schema(value_type = Object)]
    pub properties: Map<String, Json>,
    pub body: JsonBody,
    /// Only in answers. A send ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Stored>,
}

/// The messages of one send. They are counted as they are read: `{}` is small only as text.
pub struct Sending(pub Vec<JsonMessage>);

const MOST_SENT: usize = 100_000;

impl<'de> Deserialize<'de> for Sending {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Sending {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {MOST_SENT} messages at most")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(message) = list.next_element()? {
            if self.0.len() == MOST_SENT {
                return Err(de::Error::invalid_length(MOST_SENT + 1, &self));
            }
            self.0.push(message);
        }
        Ok(self)
    }
}

/// What the broker knows of a message that it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stored {
    /// A cursor for this message alone.
    pub place: String,
    /// `waiting`, `in-flight` or `scheduled`.
    pub state: String,
    pub arrival: u64,
    pub redeliveries: u32,
    /// When a schedule fires, or a retry is due.
    pub due: Option<u64>,
    pub body_bytes: u64,
}

/// Written as `"empty"`, or as an object of one key: `{"text": "hello"}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JsonBody {
    #[default]
    Empty,
    Text(String),
    /// In base64.
    Bytes(String),
    /// Its values are written as properties are.
    #[schema(value_type = Object)]
    Map(Map<String, Json>),
    #[schema(value_type = Vec<Object>)]
    Stream(Vec<Json>),
    /// A Java serialization stream, in base64.
    Object(String),
    /// The start of a body that is longer than was asked for. It cannot be sent.
    #[schema(no_recursion)]
    Cut(Box<JsonBody>),
    /// Why it cannot be shown. It cannot be sent.
    Unreadable(String),
}

/// A part of a queue, in the order of delivery, or of the schedules, in the order of their times.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page {
    /// A search that takes long gives fewer than were asked for, or none, and a `next`.
    pub messages: Vec<JsonMessage>,
    /// Pass it as `cursor` for the next page; null at the end.
    pub next: Option<String>,
}

/// A line of a tail. Empty lines keep the connection alive.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tailed {
    Message(Box<JsonMessage>),
    /// So many came faster than the tail was read.
    Missed(u64),
}

/// The most that a compressed body is inflated to.
const INFLATED_BYTES: usize = 100 << 20;

impl JsonMessage {
    /// `body_bytes` cuts the body.
    pub fn of(message: &Message, body_bytes: Option<usize>) -> Self {
        let text = |text: &Option<Text>| text.as_deref().map(String::from);
        let name = |name: &Option<Destination>| name.as_ref().map(Destination::to_string);
        let time = |time| (time != 0).then_some(time);
        Self {
            id: Some(message.id.to_string()),
            destination: Some(message.destination.to_string()),
            original_destination: name(&message.original_destination),
            reply_to: name(&message.reply_to),
            correlation_id: text(&message.correlation_id),
            jms_type: text(&message.jms_type),
            group: text(&message.group),
            group_sequence: Some(message.group_sequence).filter(|&number| number != 0),
            user: text(&message.user),
            persistent: Some(message.persistent),
            priority: Some(message.priority),
            timestamp: Some(message.timestamp),
            expiration: time(message.expiration),
            delivery_time: time(message.delivery_time),
            properties: value::write_map(message.foreign_properties()),
            body: JsonBody::of(message, body_bytes),
            stored: None,
        }
    }

    /// `id` is its identity. `now` stands in for a timestamp that is left out.
    pub fn into_message(self, id: MessageId, now: u64) -> Result<Arc<Message>, String> {
        let name = |name: Option<String>| name.as_deref().map(Destination::parse_typed).transpose();
        let destination = name(self.destination)?.ok_or("a message needs a destination")?;
        if self.expiration.is_some_and(|end| (1..=self.delivery_time.unwrap_or(0)).contains(&end)) {
            return Err(
                "it would expire before its delivery: make it live longer than its delay".into()
            );
        }
        if let Some(priority) = self.priority.filter(|&it| it > HIGHEST_PRIORITY) {
            return Err(format!("a priority is from 0 to {HIGHEST_PRIORITY}, not {priority}"));
        }
        let id = MessageId { text: self.id.map(Text::from), ..id };
        Ok(Arc::new(Message {
            original_destination: name(self.original_destination)?,
            reply_to: name(self.reply_to)?,
            correlation_id: self.correlation_id.map(Text::from),
            jms_type: self.jms_type.map(Text::from),
            group: self.group.map(Text::from),
            group_sequence: self.group_sequence.unwrap_or(0),
            persistent: self.persistent.unwrap_or(true),
            priority: self.priority.unwrap_or(DEFAULT_PRIORITY),
            timestamp: self.timestamp.unwrap_or(now),
            expiration: self.expiration.unwrap_or(0),
            delivery_time: self.delivery_time.unwrap_or(0),
            properties: Properties::new(&value::read_map(self.properties, 0)?),
            body: self.body.into_content()?.into(),
            ..Message::new(id, destination)
        }))
    }
}

impl JsonBody {
    fn of(message: &Message, most: Option<usize>) -> Self {
        // A page of bombs must not cost a page of gigabytes.
        let limit = most.map_or(INFLATED_BYTES, |most| most.clamp(16 << 20, INFLATED_BYTES));
        let mut content = match message.body.decode(limit) {
            Ok(content) => content,
            Err(unreadable) => return Self::Unreadable(unreadable.to_string()),
        };
        let is_cut = most.is_some_and(|most| cut(&mut content, most));
        let body = match content {
            Content::Empty => Self::Empty,
            Content::Text(text) => Self::Text(text.to_string()),
            Content::Bytes(bytes) => Self::Bytes(BASE64_STANDARD.encode(bytes)),
            Content::Object(bytes) => Self::Object(BASE64_STANDARD.encode(bytes)),
            Content::Map(entries) => Self::Map(value::write_map(entries)),
            Content::Stream(items) => Self::Stream(items.into_iter().map(value::write).collect()),
        };
        if is_cut { Self::Cut(Box::new(body)) } else { body }
    }

    fn into_content(self) -> Result<Content, String> {
        Ok(match self {
            Self::Empty => Content::Empty,
            Self::Text(text) => Content::Text(text.into()),
            Self::Bytes(text) => Content::Bytes(value::read_base64(&text)?),
            Self::Object(text) => Content::Object(value::read_base64(&text)?),
            Self::Map(entries) => Content::Map(value::read_map(entries, 0)?),
            Self::Stream(items) => Content::Stream(value::read_list(items, 0)?),
            Self::Cut(_) => return Err("its body was cut short, so it cannot be sent".into()),
            Self::Unreadable(why) => return Err(format!("its body could not be read: {why}")),
        })
    }
}

/// Returns whether anything was cut off.
fn cut(content: &mut Content, most: usize) -> bool {
    fn keep_first<T>(items: &mut Vec<T>, most: usize, size: impl Fn(&T) -> usize) -> bool {
        let (mut total, before) = (0, items.len());
        items.retain(|item| {
            total += size(item);
            total <= most
        });
        items.len() < before
    }
    match content {
        Content::Text(text) if text.len() > most => {
            *text = text[..text.floor_char_boundary(most)].into();
            true
        }
        Content::Bytes(bytes) | Content::Object(bytes) if bytes.len() > most => {
            bytes.truncate(most);
            true
        }
        Content::Map(entries) => keep_first(entries, most, |(key, it)| key.len() + value::size(it)),
        Content::Stream(items) => keep_first(items, most, value::size),
        _ => false,
    }
}
