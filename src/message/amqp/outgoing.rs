//! A message as an AMQP consumer gets it.

use std::borrow::Cow;

use bytes::Bytes;

use super::{
    CONTENT_TYPE, Item, Put, Sections,
    codes::*,
    content::{JAVA_OBJECT, KINDS, OCTETS},
    ids::put_id,
    sections::{
        ANNOTATION_PREFIX, DELIVERY_TIME, DESTINATION_TYPE, Head, MESSAGE_TYPE, REPLY_TYPE, field,
    },
    values::{put_list, put_map, put_value},
};
use crate::message::{
    Body, BodyKind, Content, DEFAULT_PRIORITY, Destination, DestinationKind, Message, Properties,
    Text, Timestamp, Value, reader::Malformed,
};

/// The annotation that says where a message was sent, if the broker has moved or copied it.
const ORIGIN: &str = "x-opt-original-destination";

/// Writes the front of a message, and returns the rest, which may be large. A compressed body of
/// another protocol is inflated to at most `limit` bytes.
pub fn encode<'a>(
    message: &'a Message,
    (redeliveries, now): (u32, Timestamp),
    limit: usize,
    out: &mut Vec<u8>,
) -> Cow<'a, Bytes> {
    if let Body::Amqp(sections) = &message.body
        && pass_on(message, sections, (redeliveries, now), out).is_ok()
    {
        return Cow::Borrowed(&sections.tail);
    }
    put_header(message, message.priority, (redeliveries, now), out);
    Cow::Owned(convert(message, limit, out))
}

fn put_header(
    message: &Message,
    priority: u8,
    (redeliveries, now): (u32, Timestamp),
    out: &mut Vec<u8>,
) {
    let left = message.expiry().and_then(|at| u32::try_from(at.saturating_sub(now).max(1)).ok());
    if !message.persistent && priority == DEFAULT_PRIORITY && left.is_none() && redeliveries == 0 {
        return;
    }
    out.composite(HEADER, 5, |out| {
        out.flag(message.persistent).raw(&[UBYTE, priority]);
        match left {
            Some(millis) => out.uint(millis),
            None => out.null(),
        };
        out.flag(false).uint(redeliveries)
    });
}

/// The sender's bytes, but for the header and for what the broker has changed since. It writes
/// nothing if it fails, which takes a client that has made the sections up.
fn pass_on(
    message: &Message,
    sections: &Sections,
    delivery: (u32, Timestamp),
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let Head { header, annotations, properties } = sections.head()?;
    let priority = header.fields::<2>()?[1].number()?.unwrap_or(message.priority);
    let fields = properties.fields::<{ field::COUNT }>()?;
    let entries = annotations.entries()?;

    let moved = message.original_destination.is_some();
    let renewed = fields[field::EXPIRY]
        .integer()
        .is_some_and(|expiry| expiry > 0 && expiry != message.expiration.into());
    let renamed = !fields[field::ID].is_null() && message.id.text.is_none();
    let user = message.user.as_deref().unwrap_or_default();
    let claimed = fields[field::USER].data;
    let misnamed = !claimed.is_empty() && String::from_utf8_lossy(claimed) != user;

    put_header(message, priority, delivery, out);
    if let Some(origin) = &message.original_destination {
        out.described(MESSAGE_ANNOTATIONS).compound(MAP_32, |out| {
            let kept = entries
                .map_while(Result::ok)
                .filter(|(key, _)| !key.is(DESTINATION_TYPE) && !key.is(ORIGIN));
            let kept = kept.inspect(|(key, value)| _ = out.raw(key.raw).raw(value.raw)).count();
            put_kind(out, DESTINATION_TYPE, &message.destination);
            out.symbol(ORIGIN).string(&origin.to_string());
            2 * (kept + 2)
        });
    } else {
        out.raw(annotations.raw);
    }
    if moved || renewed || renamed || misnamed {
        out.composite(PROPERTIES, field::COUNT, |out| {
            for (place, Item { raw, .. }) in fields.into_iter().enumerate() {
                match place {
                    field::ID if renamed => out.string(&message.id.to_string()),
                    field::USER if misnamed => out.binary(user.as_bytes()),
                    field::TO if moved => out.string(&message.destination.to_string()),
                    field::EXPIRY if renewed => out.time(message.expiration),
                    field::CREATED if renewed => out.time(message.timestamp),
                    _ => out.raw(raw),
                };
            }
            out
        });
    } else {
        out.raw(properties.raw);
    }
    match &message.properties {
        Properties::Amqp(section) => _ = out.raw(section),
        other if other.encoded_len() > 0 => put_properties(out, &other.entries()),
        _ => {}
    }
    Ok(())
}

fn put_properties(out: &mut Vec<u8>, entries: &[(Text, Value)]) {
    if !entries.is_empty() {
        put_map(out.described(APPLICATION_PROPERTIES), entries);
    }
}

fn put_kind(out: &mut Vec<u8>, annotation: &str, destination: &Destination) {
    let number = DestinationKind::ALL.iter().position(|kind| *kind == destination.kind());
    out.symbol(annotation).raw(&[BYTE, number.unwrap_or(0) as u8]);
}

fn convert(message: &Message, limit: usize, out: &mut Vec<u8>) -> Bytes {
    let mut entries = message.properties.entries();
    let (kind, content, content_type) = match message.body.decode(limit) {
        Ok(Content::Object(bytes)) => (BodyKind::Object, Content::Bytes(bytes), Some(JAVA_OBJECT)),
        Ok(content @ Content::Bytes(_)) => {
            let stated = entries.iter().find(|(name, _)| name == CONTENT_TYPE);
            let stated = stated.and_then(|(_, value)| value.as_str()).filter(|it| it.is_ascii());
            (BodyKind::Bytes, content, stated.or(Some(OCTETS)))
        }
        Ok(content) => (message.body.kind(), content, None),
        Err(_) => {
            let (bytes, content_type) = message.body.opaque();
            (BodyKind::Bytes, Content::Bytes(bytes), Some(content_type))
        }
    };
    put_annotations(message, kind, &entries, out);
    put_fields(message, content_type, out);
    entries.retain(|(name, _)| !name.starts_with(ANNOTATION_PREFIX));
    put_properties(out, &entries);
    match content {
        Content::Text(text) => {
            out.described(VALUE).sized(STRING_8, text.len());
            return text.into_bytes();
        }
        Content::Bytes(bytes) | Content::Object(bytes) => {
            out.described(DATA).sized(BINARY_8, bytes.len());
            return bytes;
        }
        Content::Map(entries) => put_map(out.described(VALUE), &entries),
        Content::Stream(items) => put_list(out.described(VALUE), &items),
        Content::Empty => out.described(VALUE).null(),
    };
    Bytes::new()
}

fn put_annotations(
    message: &Message,
    kind: BodyKind,
    properties: &[(Text, Value)],
    out: &mut Vec<u8>,
) {
    out.described(MESSAGE_ANNOTATIONS).compound(MAP_32, |out| {
        let number = KINDS.iter().position(|it| *it == kind).unwrap_or(0);
        out.symbol(MESSAGE_TYPE).raw(&[BYTE, number as u8]);
        put_kind(out, DESTINATION_TYPE, &message.destination);
        let mut count = 2;
        if let Some(reply_to) = &message.reply_to {
            put_kind(out, REPLY_TYPE, reply_to);
            count += 1;
        }
        if message.delivery_time != 0 {
            out.symbol(DELIVERY_TIME).time(message.delivery_time);
            count += 1;
        }
        if let Some(origin) = &message.original_destination {
            out.symbol(ORIGIN).string(&origin.to_string());
            count += 1;
        }
        let own = [ORIGIN, MESSAGE_TYPE, DESTINATION_TYPE, REPLY_TYPE, DELIVERY_TIME];
        for (name, value) in properties {
            if let Some(name) = name.strip_prefix(ANNOTATION_PREFIX)
                && name.is_ascii()
                && !own.contains(&name)
            {
                put_value(out.symbol(name), value);
                count += 1;
            }
        }
        2 * count
    });
}

fn put_fields(message: &Message, content_type: Option<&str>, out: &mut Vec<u8>) {
    out.composite(PROPERTIES, field::GROUP_SEQUENCE + 1, |out| {
        put_id(out, Some(&message.id.to_string()));
        match &message.user {
            Some(user) => out.binary(user.as_bytes()),
            None => out.null(),
        };
        out.string(&message.destination.to_string()).optional_string(message.jms_type.as_deref());
        out.optional_string(message.reply_to.as_ref().map(Destination::to_string).as_deref());
        put_id(out, message.correlation_id.as_deref());
        match content_type {
            Some(content_type) => out.symbol(content_type),
            None => out.null(),
        };
        out.null().time(message.expiration).time(message.timestamp);
        out.optional_string(message.group.as_deref());
        match message.group_sequence {
            0 => out.null(),
            number => out.uint(number.cast_unsigned()),
        }
    });
}
