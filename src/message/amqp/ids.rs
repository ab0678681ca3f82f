//! Message ids and correlation ids. AMQP has four types of them and JMS has one, so a prefix in the
//! JMS text keeps the type, as the AMQP JMS mapping lays down.

use bytes::Bytes;

use super::{Item, Put, codes, values::Values};
use crate::message::{Text, reader::Malformed};

const ID: &str = "ID:";
const STRING: &str = "ID:AMQP_STRING:";
const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";
const UUID: &str = "ID:AMQP_UUID:";
const ULONG: &str = "ID:AMQP_ULONG:";
const BINARY: &str = "ID:AMQP_BINARY:";

pub fn message_id(item: Item, source: &Bytes) -> Result<Option<Text>, Malformed> {
    let id = correlation_id(item, source)?;
    Ok(id.map(|id| if id.starts_with(ID) { id } else { [NO_PREFIX, &id].concat().into() }))
}

pub fn correlation_id(item: Item, source: &Bytes) -> Result<Option<Text>, Malformed> {
    let text = match item.integer() {
        Some(number) => format!("{ULONG}{number}"),
        None if item.is_null() => return Ok(None),
        None if item.code == codes::UUID => format!("{UUID}{}", uuid(item.data)),
        None if item.is_binary() => format!("{BINARY}{}", hex(item.data)),
        None if item.is_text() => {
            let text = Values::of(source).text(item);
            if ![STRING, NO_PREFIX, UUID, ULONG, BINARY].iter().any(|it| text.starts_with(it)) {
                return Ok(Some(text));
            }
            format!("{STRING}{text}")
        }
        None => return Err(Malformed::NotA("message id")),
    };
    Ok(Some(text.into()))
}

/// A text whose prefix promises a type that the rest is not goes as it is.
pub fn put_id<'a>(out: &'a mut Vec<u8>, id: Option<&str>) -> &'a mut Vec<u8> {
    let Some(id) = id else { return out.null() };
    let after = |prefix| id.strip_prefix(prefix);
    if let Some(Ok(number)) = after(ULONG).map(str::parse::<u64>) {
        out.raw(&[codes::ULONG]).raw(&number.to_be_bytes())
    } else if let Some(bytes) = after(BINARY).and_then(unhex) {
        out.binary(&bytes)
    } else if let Some(bytes) = after(UUID).and_then(|text| unhex(&text.replace('-', "")))
        && bytes.len() == 16
    {
        out.raw(&[codes::UUID]).raw(&bytes)
    } else {
        out.string(after(NO_PREFIX).or(after(STRING)).unwrap_or(id))
    }
}

/// The usual text of these 16 bytes.
pub fn uuid(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-").to_lowercase()
}

fn hex(bytes: &[u8]) -> String {
    format!("{:X}", Bytes::copy_from_slice(bytes))
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}
