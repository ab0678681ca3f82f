//! The settings that can change while the broker runs.

use super::{Access, Policies};
use crate::message::{Destination, Text};

#[derive(Clone, Debug)]
pub struct Reloadable {
    pub access: Access,
    pub policies: Policies,
    /// Whether a queue or topic comes into being on first use.
    pub auto_create: bool,
    /// Made unless they exist.
    pub destinations: Vec<Destination>,
    pub subscriptions: Vec<DurableSubscription>,
}

impl Default for Reloadable {
    fn default() -> Self {
        Self {
            access: Access::default(),
            policies: Policies::default(),
            auto_create: true,
            destinations: Vec::new(),
            subscriptions: Vec::new(),
        }
    }
}

/// A durable subscription that collects messages before its subscriber has ever connected.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct DurableSubscription {
    pub(crate) name: Text,
    pub(crate) topic: Destination,
    pub(crate) client_id: Option<Text>,
    pub(crate) selector: Option<Text>,
    pub(crate) shared: bool,
    pub(crate) user: Option<Text>,
}

impl DurableSubscription {
    /// It needs a [`client_id`](Self::client_id), unless it is [`shared`](Self::shared).
    pub fn new(name: impl AsRef<str>, topic: impl AsRef<str>) -> Self {
        let (name, topic) = (name.as_ref().into(), Destination::topic(topic));
        Self { name, topic, client_id: None, selector: None, shared: false, user: None }
    }

    /// The client id of the connection that will consume it.
    pub fn client_id(self, id: impl AsRef<str>) -> Self {
        Self { client_id: Some(id.as_ref().into()), ..self }
    }

    /// It collects only the messages that this selector matches.
    pub fn selector(self, selector: impl AsRef<str>) -> Self {
        Self { selector: Some(selector.as_ref().into()), ..self }
    }

    /// Several consumers can share it.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// Nobody else may use it.
    pub fn user(self, name: impl AsRef<str>) -> Self {
        Self { user: Some(name.as_ref().into()), ..self }
    }
}
