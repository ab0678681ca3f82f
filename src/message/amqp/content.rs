//! What an AMQP body is in JMS.

use bytes::Bytes;
use mime::Mime;

use super::{
    Item, Sections,
    codes::*,
    sections::{ABSENT, ANNOTATION_PREFIX, MESSAGE_TYPE, field},
    values::Values,
};
use crate::message::{BodyKind, Content, Text, Value, reader::Malformed};

/// The property that stands for the field `content-type` in other protocols.
pub const CONTENT_TYPE: &str = "content-type";

pub const JAVA_OBJECT: &str = "application/x-java-serialized-object";
pub const OCTETS: &str = "application/octet-stream";

/// In the order of their numbers in the annotation [`MESSAGE_TYPE`].
pub const KINDS: [BodyKind; 6] = [
    BodyKind::Empty,
    BodyKind::Object,
    BodyKind::Map,
    BodyKind::Bytes,
    BodyKind::Stream,
    BodyKind::Text,
];

impl Sections {
    fn field(&self, place: usize) -> Option<&str> {
        self.head().ok()?.properties.fields::<{ field::COUNT }>().ok()?[place].text().ok()?
    }

    pub fn content_type(&self) -> Option<&str> {
        self.field(field::CONTENT_TYPE)
    }

    /// The type of JMS message that the sender says it is.
    fn stated_kind(&self) -> Option<BodyKind> {
        let number: usize =
            self.head().ok()?.annotations.get(MESSAGE_TYPE).ok()?.number().ok()??;
        KINDS.get(number).copied()
    }

    fn first(&self) -> Item<'_> {
        self.body().find(|section| !section.is_null()).unwrap_or(ABSENT)
    }

    pub fn kind(&self) -> BodyKind {
        let first = self.first();
        match first.descriptor {
            _ if first.is_null() => self.stated_kind().unwrap_or(BodyKind::Empty),
            _ if first.is_binary() && self.content_type() == Some(JAVA_OBJECT) => BodyKind::Object,
            Some(DATA) => match self.stated_kind() {
                Some(BodyKind::Text) => BodyKind::Text,
                None if self.is_textual() => BodyKind::Text,
                _ => BodyKind::Bytes,
            },
            _ if first.is_binary() => BodyKind::Bytes,
            _ if first.is_text() => BodyKind::Text,
            _ if first.is_map() => BodyKind::Map,
            _ => BodyKind::Stream,
        }
    }

    /// Whether the content type says that the data is text, in UTF-8.
    fn is_textual(&self) -> bool {
        let Some(Ok(media)) = self.content_type().map(str::parse::<Mime>) else { return false };
        let form = media.suffix().unwrap_or(media.subtype());
        let is_utf8 = |charset: mime::Name| charset == mime::UTF_8 || charset == "us-ascii";
        (media.type_() == mime::TEXT || [mime::JSON, mime::XML, mime::JAVASCRIPT].contains(&form))
            && media.get_param(mime::CHARSET).is_none_or(is_utf8)
            && self.field(field::CONTENT_ENCODING).is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.body().all(|item| item.is_null() || (item.is_binary() && item.data.is_empty()))
    }

    pub fn decode(&self) -> Result<Content, Malformed> {
        let first = self.first();
        let mut values = Values::of(&self.tail);
        Ok(match self.kind() {
            BodyKind::Bytes => Content::Bytes(self.data()),
            BodyKind::Map => Content::Map(values.map(first, 0)?),
            BodyKind::Stream if first.is_list() || first.is_null() => {
                let mut items = Vec::new();
                for list in self.body() {
                    items.append(&mut values.list(list, 0)?);
                }
                Content::Stream(items)
            }
            BodyKind::Stream => Content::Stream(vec![values.value(first, 0)?]),
            BodyKind::Object if !first.is_null() => Content::Object(self.data()),
            BodyKind::Text if !first.is_null() => {
                let data = self.data();
                Text::try_from(data.clone()).map_or(Content::Bytes(data), Content::Text)
            }
            _ => Content::Empty,
        })
    }

    fn data(&self) -> Bytes {
        let mut parts = self.body().map(|item| item.data);
        match (parts.next(), parts.next()) {
            (Some(only), None) => self.tail.slice_ref(only),
            _ => {
                let mut joined = Vec::with_capacity(self.tail.len());
                self.body().for_each(|item| joined.extend_from_slice(item.data));
                joined.into()
            }
        }
    }

    /// What other protocols have no header for, and get as properties.
    pub fn extras(&self) -> Vec<(Text, Value)> {
        let implied = [OCTETS, JAVA_OBJECT];
        let content_type = self.content_type().filter(|it| !implied.contains(it));
        let content_type = content_type.map(|it| (Text::from_static(CONTENT_TYPE), it.into()));
        let encoding = self.field(field::CONTENT_ENCODING);
        let encoding = encoding.map(|it| (Text::from_static("content-encoding"), it.into()));
        let mut values = Values::of(&self.head);
        let annotation = |(key, value): (Item, Item)| {
            let name = key.text().ok()??;
            if name.starts_with("x-opt-jms-") || name.starts_with("x-opt-delivery-") {
                return None;
            }
            Some(([ANNOTATION_PREFIX, name].concat().into(), values.value(value, 0).ok()?))
        };
        let entries = self.head().and_then(|head| head.annotations.entries());
        let entries = entries.into_iter().flatten().map_while(Result::ok);
        entries.filter_map(annotation).chain(content_type).chain(encoding).collect()
    }
}
