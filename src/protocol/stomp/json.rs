//! Plain JSON for what STOMP has no form for: maps, streams and typed values.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer};

use crate::message::Value;

struct Plain<'a>(&'a Value);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self.0 {
            Value::Null => to.serialize_none(),
            Value::Bool(truth) => to.serialize_bool(truth),
            Value::Byte(number) => to.serialize_i8(number),
            Value::Short(number) => to.serialize_i16(number),
            Value::Int(number) => to.serialize_i32(number),
            Value::Long(number) => to.serialize_i64(number),
            Value::Float(number) if number.is_finite() => to.serialize_f32(number),
            Value::Double(number) if number.is_finite() => to.serialize_f64(number),
            Value::Float(number) => to.serialize_str(not_finite(number.into())),
            Value::Double(number) => to.serialize_str(not_finite(number)),
            Value::Char(unit) => to.serialize_str(&String::from_utf16_lossy(&[unit])),
            Value::String(ref text) => to.serialize_str(text),
            Value::Bytes(ref bytes) => to.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::List(ref items) => to.collect_seq(items.iter().map(Plain)),
            Value::Map(ref entries) => {
                to.collect_map(entries.iter().map(|(name, value)| (&**name, Plain(value))))
            }
        }
    }
}

/// As Java, JavaScript and Python all read them.
fn not_finite(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

pub fn value(value: &Value) -> String {
    serde_json::to_string(&Plain(value)).expect("every name is a string")
}

/// For a header, which is a string already.
pub fn unquoted(typed: &Value) -> String {
    let json = value(typed);
    if json.starts_with('"') { serde_json::from_str(&json).unwrap_or(json) } else { json }
}
