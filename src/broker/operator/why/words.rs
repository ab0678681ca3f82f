//! Names, numbers and times as people say them.

use crate::{
    broker::registry::Backlogged,
    message::{Message, Value},
    selector,
};

/// How much of a client's own text a sentence repeats.
const QUOTED_CHARS: usize = 200;

pub fn messages(count: u64) -> String {
    if count == 1 { "1 message".into() } else { format!("{count} messages") }
}

/// The one or the other form of a verb.
pub fn verb(count: u64, one: &'static str, many: &'static str) -> &'static str {
    if count == 1 { one } else { many }
}

pub fn time(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn short(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

pub fn backlog(backlog: &Backlogged) -> String {
    let Backlogged { destination, named, .. } = backlog;
    match named {
        _ if destination.is_queue() => destination.to_string(),
        Some((it, _)) => match &it.client_id {
            Some(client_id) => {
                format!("the subscription \"{}\" of client id \"{client_id}\"", it.name)
            }
            None => format!("the subscription \"{}\"", it.name),
        },
        None => format!("a subscription to {destination}"),
    }
}

/// `known` are its client id, its user and its address.
pub fn connection(name: &str, known: [&Option<String>; 3]) -> String {
    let known = ["client id", "user", "from"].into_iter().zip(known);
    let known: Vec<_> =
        known.filter_map(|(what, it)| Some(format!("{what} {}", it.as_ref()?))).collect();
    match known.is_empty() {
        true => format!("connection {name}"),
        false => format!("connection {name} ({})", known.join(", ")),
    }
}

/// The clause of the selector that the message fails, and with which values.
pub fn mismatch(selector: &str, message: &Message, redeliveries: u32) -> Option<String> {
    let mismatch = selector::mismatch(selector, message, redeliveries)?;
    let has = |(name, it): &(String, Value)| format!("{} is {}", short(name), value(it));
    let values: Vec<_> = mismatch.values.iter().take(5).map(has).collect();
    let clause = short(mismatch.clause);
    Some(match values.is_empty() {
        true => format!("`{clause}` is never true"),
        false => format!("`{clause}` fails, because {}", values.join(" and ")),
    })
}

fn value(value: &Value) -> String {
    match value {
        Value::Null => "not set".into(),
        Value::String(text) => format!("the string '{}'", short(text)),
        Value::Bool(truth) => truth.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        other => other
            .as_i64()
            .map_or("of a type that selectors do not compare".into(), |it| it.to_string()),
    }
}

/// With a capital and a full stop, unless it starts with a destination.
pub fn sentence(text: &str) -> String {
    let is_name = text.split(' ').next().is_some_and(|word| word.contains("://"));
    let mut text = format!("{text}.");
    if let Some(first) = text.get_mut(..1).filter(|_| !is_name) {
        first.make_ascii_uppercase();
    }
    text
}
