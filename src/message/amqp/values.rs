//! AMQP's values as JMS values, and back.

use bytes::Bytes;

use super::{Item, Put, codes::*, ids};
use crate::message::{
    Text, Value,
    reader::Malformed,
    tagged::{MAX_VALUES, deeper},
};

/// The members of an array can take no bytes at all, as nulls do.
const WEIGHTLESS_VALUES: usize = 256;

/// Converts the values that lie in `source`.
pub struct Values<'a> {
    source: &'a Bytes,
    count: usize,
    limit: usize,
}

impl<'a> Values<'a> {
    pub fn of(source: &'a Bytes) -> Self {
        Self { source, count: 0, limit: MAX_VALUES.min(source.len() + WEIGHTLESS_VALUES) }
    }

    pub fn text(&self, item: Item) -> Text {
        Text::try_from(self.source.slice_ref(item.data))
            .unwrap_or_else(|_| String::from_utf8_lossy(item.data).into_owned().into())
    }

    /// A type that JMS lacks becomes the nearest one that loses nothing.
    pub fn value(&mut self, item: Item, depth: usize) -> Result<Value, Malformed> {
        self.count += 1;
        if self.count > self.limit {
            return Err(Malformed::TooMany(self.limit));
        }
        if let Some(number) = item.integer() {
            return Ok(match item.code {
                BYTE => Value::Byte(number as i8),
                UBYTE | SHORT => Value::Short(number as i16),
                USHORT | INT_8 | INT => Value::Int(number as i32),
                _ => number.try_into().map_or_else(|_| number.to_string().into(), Value::Long),
            });
        }
        let bits = || item.data.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Ok(match item.code {
            NULL => Value::Null,
            TRUE | FALSE | BOOLEAN => Value::Bool(item.flag()?),
            FLOAT => Value::Float(f32::from_bits(bits() as u32)),
            DOUBLE => Value::Double(f64::from_bits(bits() as u64)),
            CHAR => u16::try_from(bits()).map(Value::Char).unwrap_or_else(|_| {
                let wide = char::from_u32(bits() as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                wide.to_string().into()
            }),
            UUID => ids::uuid(item.data).into(),
            BINARY_8 | BINARY_32 | DECIMAL_32 | DECIMAL_64 | DECIMAL_128 => {
                Value::Bytes(self.source.slice_ref(item.data))
            }
            _ if item.is_text() => Value::String(self.text(item)),
            _ if item.is_list() => Value::List(self.list(item, deeper(depth)?)?),
            _ if item.is_map() => Value::Map(self.map(item, deeper(depth)?)?),
            code => return Err(Malformed::UnknownTag(code)),
        })
    }

    pub fn list(&mut self, list: Item, depth: usize) -> Result<Vec<Value>, Malformed> {
        list.list()?.map(|item| self.value(item?, depth)).collect()
    }

    pub fn map(&mut self, map: Item, depth: usize) -> Result<Vec<(Text, Value)>, Malformed> {
        let entry = |entry: Result<(Item, Item), Malformed>| {
            let (key, value) = entry?;
            Ok((self.key(key)?, self.value(value, depth)?))
        };
        map.entries()?.map(entry).collect()
    }

    fn key(&self, key: Item) -> Result<Text, Malformed> {
        match key.integer() {
            Some(number) => Ok(number.to_string().into()),
            None if key.code == UUID => Ok(ids::uuid(key.data).into()),
            None if key.is_text() || key.is_binary() => Ok(self.text(key)),
            None => Err(Malformed::NotA("key that can be written as text")),
        }
    }
}

pub fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.null(),
        Value::Bool(flag) => out.flag(*flag),
        Value::Byte(number) => out.raw(&[BYTE]).raw(&number.to_be_bytes()),
        Value::Short(number) => out.raw(&[SHORT]).raw(&number.to_be_bytes()),
        Value::Int(number) => out.raw(&[INT]).raw(&number.to_be_bytes()),
        Value::Long(number) => out.raw(&[LONG]).raw(&number.to_be_bytes()),
        Value::Float(number) => out.raw(&[FLOAT]).raw(&number.to_be_bytes()),
        Value::Double(number) => out.raw(&[DOUBLE]).raw(&number.to_be_bytes()),
        Value::Char(unit) => out.raw(&[CHAR]).raw(&u32::from(*unit).to_be_bytes()),
        Value::String(text) => out.string(text),
        Value::Bytes(bytes) => out.binary(bytes),
        Value::List(items) => put_list(out, items),
        Value::Map(entries) => put_map(out, entries),
    };
}

pub fn put_list<'a>(out: &'a mut Vec<u8>, items: &[Value]) -> &'a mut Vec<u8> {
    out.compound(LIST_32, |out| {
        items.iter().for_each(|item| put_value(out, item));
        items.len()
    })
}

pub fn put_map<'a>(out: &'a mut Vec<u8>, entries: &[(Text, Value)]) -> &'a mut Vec<u8> {
    out.compound(MAP_32, |out| {
        entries.iter().for_each(|(key, value)| put_value(out.string(key), value));
        2 * entries.len()
    })
}
