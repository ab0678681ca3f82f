//! What a name in a selector stands for: a header, or else a property.

use crate::message::{Destination, Message, Text, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    Destination,
    Expiration,
    Group,
    GroupSequence,
    MessageId,
    Priority,
    Redelivered,
    ReplyTo,
    Timestamp,
    Type,
    User,
    Arrival,
    Property(Text),
}

/// These hide properties of the same names.
pub static HEADERS: &[(&str, Field)] = &[
    ("JMSCorrelationID", Field::CorrelationId),
    ("JMSXDeliveryCount", Field::DeliveryCount),
    ("JMSDeliveryMode", Field::DeliveryMode),
    ("JMSDestination", Field::Destination),
    ("JMSExpiration", Field::Expiration),
    ("JMSXGroupID", Field::Group),
    ("JMSXGroupSeq", Field::GroupSequence),
    ("JMSMessageID", Field::MessageId),
    ("JMSPriority", Field::Priority),
    ("JMSRedelivered", Field::Redelivered),
    ("JMSReplyTo", Field::ReplyTo),
    ("JMSTimestamp", Field::Timestamp),
    ("JMSType", Field::Type),
    ("JMSXUserID", Field::User),
    ("JMSActiveMQBrokerInTime", Field::Arrival),
];

impl Field {
    pub fn named(name: &str) -> Self {
        let header = HEADERS.iter().find(|(known, _)| *known == name);
        header.map_or_else(|| Self::Property(name.into()), |(_, field)| field.clone())
    }

    /// `Value::Null` if the message has none.
    pub fn read(&self, message: &Message, redeliveries: u32) -> Value {
        let text = |text: &Option<Text>| text.clone().map_or(Value::Null, Value::String);
        let address = |destination: &Destination| destination.to_string().into();
        match self {
            Self::CorrelationId => text(&message.correlation_id),
            Self::DeliveryCount => Value::Int(1_i32.saturating_add_unsigned(redeliveries)),
            Self::DeliveryMode if message.persistent => Text::from_static("PERSISTENT").into(),
            Self::DeliveryMode => Text::from_static("NON_PERSISTENT").into(),
            Self::Destination => {
                address(message.original_destination.as_ref().unwrap_or(&message.destination))
            }
            Self::Expiration => Value::Long(message.expiration.cast_signed()),
            Self::Group => text(&message.group),
            Self::GroupSequence => Value::Int(message.group_sequence),
            Self::MessageId => message.id.to_string().into(),
            Self::Priority => Value::Int(message.priority.into()),
            Self::Redelivered => Value::Bool(redeliveries > 0),
            Self::ReplyTo => message.reply_to.as_ref().map_or(Value::Null, address),
            Self::Timestamp => Value::Long(message.timestamp.cast_signed()),
            Self::Type => text(&message.jms_type),
            Self::User => text(&message.user),
            Self::Arrival => Value::Long(message.arrival.cast_signed()),
            Self::Property(name) => message.properties.get(name).unwrap_or(Value::Null),
        }
    }
}
