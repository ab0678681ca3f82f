//! What makes a message the same message.

use std::{fmt, hash::BuildHasher};

use serde::{Deserialize, Serialize};

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProducerId {
    /// The name that the sending connection gave itself, such as `ID:host-1234-1:1`.
    pub connection: Text,
    pub session: i64,
    pub number: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageId {
    pub producer: ProducerId,
    pub sequence: i64,
    /// What to show as `JMSMessageID`, if the sender chose its own. No part of the identity.
    pub text: Option<Text>,
}

impl MessageId {
    /// Stands for the id where keeping all of it would keep the message's bytes alive.
    pub fn fingerprint(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one((&self.producer, self.sequence))
    }
}

/// The `JMSMessageID`.
impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ProducerId { connection, session, number } = &self.producer;
        match &self.text {
            Some(text) if text.starts_with("ID:") => f.write_str(text),
            Some(text) => write!(f, "ID:{text}"),
            None => write!(f, "{connection}:{session}:{number}:{}", self.sequence),
        }
    }
}
