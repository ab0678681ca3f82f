//! Passes over fields that the broker has no use for. Objects carry no length, so this takes
//! the layout of each type that can be nested: the ids, and what advisory messages hold.

use Field::*;

use super::{codes, fault::Fault, fields::Fields};
use crate::message::{BodyKind, reader::Malformed};

const MAX_DEPTH: usize = 8;
/// In one frame. Each can be a single byte, and a message's frame is large.
const MAX_OBJECTS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Field {
    /// Numbers and flags that take this many bytes together.
    Fixed(usize),
    Str,
    Binary,
    Object,
    Array,
    /// Absent before version 10.
    V10(&'static Field),
}

const HEADER: Field = Fixed(5);

/// What a blob message has after the fields of every message.
pub const BLOB: &[Field] = &[Str, Str, Fixed(1)];

#[rustfmt::skip]
fn layout(code: u8) -> Option<&'static [Field]> {
    Some(match code {
        codes::CONNECTION_ID | codes::BROKER_ID => &[Str],
        codes::SESSION_ID => &[Str, Fixed(8)],
        codes::CONSUMER_ID | codes::PRODUCER_ID => &[Str, Fixed(16)],
        codes::MESSAGE_ID => &[V10(&Str), Object, Fixed(16)],
        codes::LOCAL_TRANSACTION_ID => &[Fixed(8), Object],
        codes::XA_TRANSACTION_ID => &[Fixed(4), Binary, Binary],
        codes::CONNECTION_INFO => &[HEADER, Object, Str, Str, Str, Array, Fixed(5), Str],
        codes::PRODUCER_INFO => &[HEADER, Object, Object, Array, Fixed(5)],
        codes::DESTINATION_INFO => &[HEADER, Object, Object, Fixed(9), Array],
        codes::REMOVE_INFO => &[HEADER, Object, Fixed(8)],
        codes::CONSUMER_INFO => &[
            HEADER, Object, Fixed(1), Object, Fixed(9), Str, V10(&Str), Str, Fixed(4), Array,
            Object, Fixed(3), Array,
        ],
        _ if codes::destination_kind(code).is_some() => &[Str],
        _ if codes::body_kind(code).is_some() => &[
            HEADER, Object, Object, Object, Object, Object, Object, Str, Fixed(4), Str, Fixed(10),
            Object, Fixed(8), Str, Binary, Binary, Object, Object, Fixed(5), Array, Fixed(8), Str,
            Fixed(2), Array, Fixed(16), V10(&Fixed(1)),
        ],
        _ => return None,
    })
}

impl Fields<'_> {
    pub fn skip(&mut self, fields: &[Field]) -> Result<(), Fault> {
        self.skip_at(fields, 0)
    }

    pub fn skip_object(&mut self) -> Result<(), Fault> {
        self.skip_object_at(0)
    }

    fn skip_at(&mut self, fields: &[Field], depth: usize) -> Result<(), Fault> {
        for field in fields {
            match *field {
                Fixed(length) => _ = self.take(length)?,
                Str => _ = self.raw_string()?,
                Binary => _ = self.raw_bytes()?,
                Object => self.skip_object_at(depth)?,
                Array if self.bool()? => {
                    (0..self.i16()?).try_for_each(|_| self.skip_object_at(depth))?;
                }
                V10(field) if self.version.has_v10_fields() => self.skip_at(&[*field], depth)?,
                Array | V10(_) => {}
            }
        }
        Ok(())
    }

    fn skip_object_at(&mut self, depth: usize) -> Result<(), Fault> {
        self.skipped += 1;
        if self.skipped > MAX_OBJECTS {
            return Err(Malformed::TooMany(MAX_OBJECTS).into());
        }
        let Some(code) = self.object()? else { return Ok(()) };
        if depth == MAX_DEPTH {
            return Err(Malformed::TooDeep(MAX_DEPTH).into());
        }
        self.skip_at(layout(code).ok_or_else(|| Fault::unexpected(code))?, depth + 1)?;
        if codes::body_kind(code) == Some(BodyKind::Blob) {
            self.skip(BLOB)?;
        }
        Ok(())
    }
}
