//! What a body says, whatever its encoding.

use std::io::Read;

use bytes::{BufMut, Bytes};
use flate2::bufread::ZlibDecoder;

use super::{
    Body, BodyKind, Text, Value,
    reader::{Malformed, Reader},
    tagged,
};

/// A decoded body: one variant for each type of JMS message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// No body, which is also what a null text and a null object are.
    Empty,
    /// Of a `TextMessage`.
    Text(Text),
    /// Of a `BytesMessage`.
    Bytes(Bytes),
    /// Of a `MapMessage`.
    Map(Vec<(Text, Value)>),
    /// Of a `StreamMessage`.
    Stream(Vec<Value>),
    /// A Java serialization stream, never opened.
    Object(Bytes),
}

impl Content {
    /// Whether a [`Body`] made of it keeps all of each name in its maps.
    pub(crate) fn names_fit(&self) -> bool {
        match self {
            Self::Map(entries) => tagged::names_fit(entries),
            Self::Stream(items) => items.iter().all(tagged::nested_names_fit),
            _ => true,
        }
    }
}

/// Why a body cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("it is marked as compressed, but is not whole zlib data")]
    NotZlib,
    #[error("it inflates to more than {0} bytes")]
    TooLarge(usize),
    #[error("it is a blob, which stays on a file server that only Java clients read")]
    Blob,
}

impl From<Content> for Body {
    fn from(content: Content) -> Self {
        let written = |write: &dyn Fn(&mut Vec<u8>)| {
            let mut out = Vec::new();
            write(&mut out);
            Bytes::from(out)
        };
        let (kind, content) = match content {
            Content::Empty => (BodyKind::Empty, Bytes::new()),
            Content::Text(text) => return Self::text(&text),
            Content::Bytes(bytes) => (BodyKind::Bytes, bytes),
            Content::Object(bytes) => (BodyKind::Object, bytes),
            Content::Map(entries) => {
                (BodyKind::Map, written(&|out| tagged::write_map(out, &entries)))
            }
            Content::Stream(items) => {
                (BodyKind::Stream, written(&|out| tagged::write_stream(out, &items)))
            }
        };
        Self::plain(kind, content)
    }
}

impl Body {
    pub fn text(text: &str) -> Self {
        let encoded = simd_cesu8::mutf8::encode(text);
        let mut out = Vec::with_capacity(4 + encoded.len());
        out.put_i32(encoded.len() as i32);
        out.put_slice(&encoded);
        Self::plain(BodyKind::Text, out.into())
    }

    fn plain(kind: BodyKind, content: Bytes) -> Self {
        let content = (!content.is_empty()).then_some(content);
        Self::OpenWire { kind, compressed: false, content }
    }

    /// A compressed body is inflated to at most `limit` bytes.
    pub fn decode(&self, limit: usize) -> Result<Content, Unreadable> {
        let (kind, compressed, content) = match self {
            Self::OpenWire { kind, compressed, content } => (kind, compressed, content),
            Self::Amqp(sections) => return Ok(sections.decode()?),
        };
        let bytes = match content {
            Some(content) if *compressed && !content.is_empty() => inflate(*kind, content, limit)?,
            content => content.clone().unwrap_or_default(),
        };
        let mut reader = Reader::new(&bytes);
        Ok(match kind {
            BodyKind::Blob => return Err(Unreadable::Blob),
            BodyKind::Empty => Content::Empty,
            BodyKind::Text | BodyKind::Object if bytes.is_empty() => Content::Empty,
            BodyKind::Map if bytes.is_empty() => Content::Map(Vec::new()),
            BodyKind::Bytes => Content::Bytes(bytes),
            BodyKind::Object => Content::Object(bytes),
            BodyKind::Text => reader.long_run().map(|run| Content::Text(reader.text(run)))?,
            BodyKind::Map => Content::Map(tagged::read_map(&mut reader)?),
            BodyKind::Stream => Content::Stream(tagged::read_stream(&mut reader)?),
        })
    }
}

fn inflate(kind: BodyKind, content: &Bytes, limit: usize) -> Result<Bytes, Unreadable> {
    let mut reader = Reader::new(content);
    // Java deflates a bytes body with its buffer's padding, and puts the true length in front.
    let declared = match kind {
        BodyKind::Bytes => {
            Some(usize::try_from(reader.i32()?).map_err(|_| Malformed::NegativeLength)?)
        }
        _ => None,
    };
    let most = declared.unwrap_or(usize::MAX).min(limit.saturating_add(1));
    let mut inflated = Vec::new();
    let mut decoder = ZlibDecoder::new(reader.rest()).take(most as u64);
    decoder.read_to_end(&mut inflated).map_err(|_| Unreadable::NotZlib)?;
    if inflated.len() > limit {
        Err(Unreadable::TooLarge(limit))
    } else if declared.is_some_and(|length| inflated.len() < length) {
        Err(Malformed::Truncated.into())
    } else {
        Ok(inflated.into())
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, bufread::ZlibEncoder};

    use super::*;

    fn compressed(kind: BodyKind, prefix: &[u8], plain: &[u8]) -> Body {
        let mut content = prefix.to_vec();
        ZlibEncoder::new(plain, Compression::fast()).read_to_end(&mut content).unwrap();
        Body::OpenWire { kind, compressed: true, content: Some(content.into()) }
    }

    #[test]
    fn every_content_comes_back() {
        let values = vec![Value::Null, "a\0😀".into(), "😀".repeat(20_000).into(), 7.into()];
        for content in [
            Content::Empty,
            Content::Text("".into()),
            Content::Text("caffè\0😀".into()),
            Content::Bytes(Bytes::new()),
            Content::Bytes(vec![0, 255].into()),
            Content::Map(vec![]),
            Content::Map(vec![("😀".into(), Value::List(values.clone()))]),
            Content::Stream(vec![]),
            Content::Stream(values),
            Content::Object(vec![0xAC, 0xED].into()),
        ] {
            assert_eq!(Body::from(content.clone()).decode(0), Ok(content));
        }
    }

    #[test]
    fn texts_and_streams_are_in_javas_modified_utf8() {
        let bytes = |content| Body::from(content).opaque().0;
        assert_eq!(bytes(Content::Text("\0".into())), [0, 0, 0, 2, 0xC0, 0x80][..]);
        assert_eq!(bytes(Content::Stream(vec!["\0".into()])), [9, 0, 2, 0xC0, 0x80][..]);
    }

    #[test]
    fn compressed_bytes_lose_their_padding() {
        let body = compressed(BodyKind::Bytes, &[0, 0, 0, 2], b"hi\0\0\0\0");
        assert_eq!(body.decode(2), Ok(Content::Bytes("hi".into())));
    }

    #[test]
    fn inflation_stops_at_the_limit() {
        let zeros = vec![0; 1 << 20];
        for (kind, prefix) in [(BodyKind::Object, &[][..]), (BodyKind::Bytes, &[0x7F, 0, 0, 0])] {
            assert_eq!(compressed(kind, prefix, &zeros).decode(99), Err(Unreadable::TooLarge(99)));
        }
    }

    #[test]
    fn a_small_body_does_not_become_countless_values() {
        let nulls = vec![0; 3 << 20];
        let list_in_a_map = [&[0, 0, 0, 1, 0, 0, 12, 0, 0x30, 0, 0], &nulls[..]].concat();
        for (kind, plain) in [(BodyKind::Stream, nulls), (BodyKind::Map, list_in_a_map)] {
            let refusal = compressed(kind, &[], &plain).decode(4 << 20).map(drop);
            assert_eq!(refusal, Err(Malformed::TooMany(2 << 20).into()));
        }
    }

    #[test]
    fn a_body_that_lies_is_unreadable() {
        let short = compressed(BodyKind::Bytes, &[0, 0, 0, 9], b"hi");
        assert_eq!(short.decode(99), Err(Malformed::Truncated.into()));
        let garbage = compressed(BodyKind::Text, b"not zlib", b"");
        assert_eq!(garbage.decode(99), Err(Unreadable::NotZlib));
    }
}
