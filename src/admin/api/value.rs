//! JMS's types in JSON, so that each comes back as it was.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde_json::{Map, Value as Json, json};

use crate::message::{Text, Value};

/// JavaScript rounds larger integers, so they are written as strings.
const SAFE_INTEGER: u64 = 1 << 53;
const DEPTH: usize = 16;
/// Java writes a name's length in 16 bits, and a character in up to 6 bytes.
const NAME_BYTES: usize = 16 << 10;

pub fn write(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(truth) => truth.into(),
        Value::String(text) => (*text).into(),
        Value::Int(number) => number.into(),
        Value::Double(number) if number.is_finite() => number.into(),
        Value::Double(number) => json!({"double": number.to_string()}),
        Value::Float(number) => json!({"float": number.to_string()}),
        Value::Byte(number) => json!({"byte": number}),
        Value::Short(number) => json!({"short": number}),
        Value::Long(number) if number.unsigned_abs() < SAFE_INTEGER => json!({"long": number}),
        Value::Long(number) => json!({"long": number.to_string()}),
        Value::Char(unit) => json!({"char": unit}),
        Value::Bytes(bytes) => json!({"bytes": BASE64_STANDARD.encode(bytes)}),
        Value::List(items) => items.into_iter().map(write).collect(),
        Value::Map(entries) => json!({"map": write_map(entries)}),
    }
}

pub fn write_map(entries: Vec<(Text, Value)>) -> Map<String, Json> {
    entries.into_iter().map(|(name, value)| (name.to_string(), write(value))).collect()
}

pub fn read_map(entries: Map<String, Json>, depth: usize) -> Result<Vec<(Text, Value)>, String> {
    let entry = |(name, json): (String, Json)| match read(json, depth) {
        _ if name.len() > NAME_BYTES => Err(format!("a name is limited to {NAME_BYTES} bytes")),
        Ok(value) => Ok((name.into(), value)),
        Err(problem) => Err(format!("{name:?}: {problem}")),
    };
    entries.into_iter().map(entry).collect()
}

pub fn read_list(items: Vec<Json>, depth: usize) -> Result<Vec<Value>, String> {
    items.into_iter().map(|item| read(item, depth)).collect()
}

pub fn read_base64(text: &str) -> Result<Bytes, String> {
    let bytes = BASE64_STANDARD.decode(text);
    bytes.map(Bytes::from).map_err(|error| format!("bytes are written in base64: {error}"))
}

fn read(json: Json, depth: usize) -> Result<Value, String> {
    if depth > DEPTH {
        return Err(format!("lists and maps nest {DEPTH} deep at most"));
    }
    match json {
        Json::Null => Ok(Value::Null),
        Json::Bool(truth) => Ok(truth.into()),
        Json::String(text) => Ok(text.into()),
        Json::Number(number) if number.is_f64() => Ok(number.as_f64().unwrap_or_default().into()),
        Json::Number(number) => match number.as_i64() {
            Some(long) => Ok(i32::try_from(long).map_or(long.into(), Value::Int)),
            None => Err(format!("{number} is too large for a long")),
        },
        Json::Array(items) => read_list(items, depth + 1).map(Value::List),
        Json::Object(object) => match <[_; 1]>::try_from(Vec::from_iter(object)) {
            Ok([(name, json)]) => read_typed(&name, json, depth),
            Err(_) => Err(r#"an object names one type, as {"long": 5} or {"map": {...}}"#.into()),
        },
    }
}

fn read_typed(name: &str, json: Json, depth: usize) -> Result<Value, String> {
    let text = match json {
        Json::Object(entries) if name == "map" => {
            return read_map(entries, depth + 1).map(Value::Map);
        }
        Json::String(text) => text,
        other => other.to_string(),
    };
    let value = match name {
        "bytes" => return read_base64(&text).map(Value::Bytes),
        "byte" => text.parse().ok().map(Value::Byte),
        "short" => text.parse().ok().map(Value::Short),
        "int" => text.parse().ok().map(Value::Int),
        "long" => text.parse().ok().map(Value::Long),
        "float" => text.parse().ok().map(Value::Float),
        "double" => text.parse().ok().map(Value::Double),
        "char" => text.parse().ok().map(Value::Char),
        "map" => None,
        _ => return Err(format!(r#"{name:?} is not a type: write a map as {{"map": {{...}}}}"#)),
    };
    value.ok_or_else(|| format!("{text:.40} is not a {name}"))
}

/// About what it takes to show.
pub fn size(value: &Value) -> usize {
    8 + match value {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(entries) => entries.iter().map(|(name, value)| name.len() + size(value)).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back_through_text() {
        let values = Value::List(vec![
            Value::Null,
            true.into(),
            Value::Byte(-1),
            Value::Short(2),
            Value::Int(3),
            Value::Long(4),
            Value::Long(i64::MIN),
            Value::Float(0.1),
            Value::Double(1.0),
            Value::Double(0.1 + 0.2),
            Value::Double(f64::NEG_INFINITY),
            Value::Char(0xD800),
            "caffè".into(),
            vec![0, 255].into(),
            Value::Map(vec![("long".into(), Value::Int(1))]),
        ]);
        let text = write(values.clone()).to_string();
        assert_eq!(read(text.parse().unwrap(), 0), Ok(values));
    }

    #[test]
    fn doubles_come_back_to_the_last_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let value = Value::Double(rng.f64() * 1000.0);
            assert_eq!(read(write(value.clone()).to_string().parse().unwrap(), 0), Ok(value));
        }
    }

    #[test]
    fn a_value_that_fits_no_type_is_refused_by_name() {
        for json in [json!({"byte": 300}), json!({"a": 1}), json!({}), json!(u64::MAX)] {
            let problem = read_map(Map::from_iter([("size".into(), json)]), 0).unwrap_err();
            assert!(problem.starts_with("\"size\": "), "{problem}");
        }
    }
}
