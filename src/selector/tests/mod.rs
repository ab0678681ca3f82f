//! What the selector tests share.

mod cases;
mod hostile;
mod index;
mod naive;
mod random;
mod refusals;

use super::Selector;
use crate::message::{Destination, Message, MessageId, Properties, Text, Value};

fn message<Name: Into<Text>>(properties: impl IntoIterator<Item = (Name, Value)>) -> Message {
    let entries: Vec<_> =
        properties.into_iter().map(|(name, value)| (name.into(), value)).collect();
    let empty = Message::new(MessageId::default(), Destination::queue("orders"));
    Message { properties: Properties::new(&entries), ..empty }
}

#[track_caller]
fn selector(text: &str) -> Selector {
    Selector::parse(text).unwrap_or_else(|error| panic!("{text:.200}: {error}")).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> String {
    Selector::parse(text).err().unwrap_or_else(|| panic!("{text:.200} was accepted")).to_string()
}

/// True, false or unknown, told apart as a user could: by whether it or its negation matches.
#[track_caller]
fn truth(prefix: &str, condition: &str, message: &Message) -> Option<bool> {
    let matches = |not| selector(&format!("{prefix}{not}({condition})")).matches(message, 0);
    match (matches(""), matches("NOT ")) {
        (true, true) => panic!("{condition} matches, and so does its negation"),
        (false, false) => None,
        (truth, _) => Some(truth),
    }
}
