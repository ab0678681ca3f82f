//! The parts of an AMQP message.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Item, codes::*};
use crate::message::reader::Malformed;

/// Annotations of the AMQP JMS mapping.
pub const MESSAGE_TYPE: &str = "x-opt-jms-msg-type";
pub const DESTINATION_TYPE: &str = "x-opt-jms-dest";
pub const REPLY_TYPE: &str = "x-opt-jms-reply-to";
pub const DELIVERY_TIME: &str = "x-opt-delivery-time";

/// In other protocols an annotation is a property whose name starts with this.
pub const ANNOTATION_PREFIX: &str = "JMS_AMQP_MA_";

/// The places of the fields in the section `properties`.
pub mod field {
    pub const ID: usize = 0;
    pub const USER: usize = 1;
    pub const TO: usize = 2;
    pub const SUBJECT: usize = 3;
    pub const REPLY_TO: usize = 4;
    pub const CORRELATION_ID: usize = 5;
    pub const CONTENT_TYPE: usize = 6;
    pub const CONTENT_ENCODING: usize = 7;
    pub const EXPIRY: usize = 8;
    pub const CREATED: usize = 9;
    pub const GROUP: usize = 10;
    pub const GROUP_SEQUENCE: usize = 11;
    pub const COUNT: usize = 13;
}

/// A message as it came, but for its application properties, which go between these two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sections {
    /// From the header to the section `properties`.
    pub head: Bytes,
    /// The body and the footer.
    pub tail: Bytes,
}

/// The sections of a head. Those that it lacks are [`ABSENT`].
pub struct Head<'a> {
    pub header: Item<'a>,
    pub annotations: Item<'a>,
    pub properties: Item<'a>,
}

pub const ABSENT: Item = Item { raw: &[], ..Item::NULL };

/// Takes the next section if it is of this kind.
pub fn section<'a>(rest: &mut &'a [u8], descriptor: u64) -> Result<Item<'a>, Malformed> {
    let mut after = *rest;
    match (!after.is_empty()).then(|| Item::read(&mut after)).transpose()? {
        Some(item) if item.descriptor == Some(descriptor) => {
            *rest = after;
            Ok(item)
        }
        _ => Ok(ABSENT),
    }
}

impl<'a> Head<'a> {
    pub fn read(rest: &mut &'a [u8]) -> Result<Self, Malformed> {
        let header = section(rest, HEADER)?;
        // They are for one hop only.
        section(rest, DELIVERY_ANNOTATIONS)?;
        let annotations = section(rest, MESSAGE_ANNOTATIONS)?;
        Ok(Self { header, annotations, properties: section(rest, PROPERTIES)? })
    }
}

impl Sections {
    pub fn head(&self) -> Result<Head<'_>, Malformed> {
        Head::read(&mut &self.head[..])
    }

    /// The sections of the body.
    pub fn body(&self) -> impl Iterator<Item = Item<'_>> {
        let mut rest = &self.tail[..];
        std::iter::from_fn(move || Item::read(&mut rest).ok())
            .take_while(|item| item.descriptor != Some(FOOTER))
    }
}

/// A body is one value, or any number of data sections, or of sequences. A footer may follow.
pub fn check_tail(mut rest: &[u8]) -> Result<(), Malformed> {
    let mut last = None;
    while !rest.is_empty() {
        let item = Item::read(&mut rest)?;
        match (last, item.descriptor) {
            (None | Some(DATA), Some(DATA)) if item.is_binary() || item.is_null() => {}
            (None | Some(SEQUENCE), Some(SEQUENCE)) if item.is_list() => {}
            (None, Some(VALUE)) => {}
            (_, Some(FOOTER)) if rest.is_empty() => {}
            _ => return Err(Malformed::NotA("section that may stand in its place")),
        }
        last = item.descriptor;
    }
    Ok(())
}

pub fn check_counts(mut sections: &[u8]) -> Result<(), Malformed> {
    while !sections.is_empty() {
        Item::read(&mut sections)?.check_counts(0)?;
    }
    Ok(())
}
