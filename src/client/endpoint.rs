//! A destination, as a session sees it.

use std::ops::Deref;

use super::{Browser, ConsumerBuilder, Producer, Result, Session};
use crate::{command::Command, message::Destination};

/// A queue or topic in a session. It sends as a [`Producer`] does, and starts consumers.
#[derive(Clone, Debug)]
pub struct Endpoint(Producer);

impl Endpoint {
    pub(super) fn new(session: Session, destination: Destination) -> Self {
        Self(Producer { session, destination })
    }

    /// A handle that only sends. The broker refuses now what it would refuse of every send.
    pub async fn producer(&self) -> Result<Producer> {
        self.session.command(Command::OpenProducer(self.destination.clone())).await?;
        Ok(self.0.clone())
    }

    /// Begins a consumer, which [`start`](ConsumerBuilder::start) opens.
    pub fn consumer(&self) -> ConsumerBuilder {
        ConsumerBuilder::new(self.session.clone(), self.destination.clone())
    }

    /// Looks at a queue's messages without consuming them. For a selector, see
    /// [`ConsumerBuilder::browse`].
    pub async fn browse(&self) -> Result<Browser> {
        self.consumer().browse().await
    }

    /// Makes the destination now, as a virtual topic's queue must be before it collects anything.
    pub async fn create(&self) -> Result<()> {
        self.session.command(Command::CreateDestination(self.destination.clone())).await
    }

    /// Destroys the destination and its messages. It must have no consumers.
    pub async fn delete(&self) -> Result<()> {
        self.session.command(Command::DeleteDestination(self.destination.clone())).await?;
        self.session.shared().with(|state| state.forget_temporary(&self.destination));
        Ok(())
    }
}

impl Deref for Endpoint {
    type Target = Producer;

    fn deref(&self) -> &Producer {
        &self.0
    }
}

impl From<&Endpoint> for Destination {
    fn from(endpoint: &Endpoint) -> Self {
        endpoint.destination.clone()
    }
}

impl From<&Destination> for Destination {
    fn from(destination: &Destination) -> Self {
        destination.clone()
    }
}
