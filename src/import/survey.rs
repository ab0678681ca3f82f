//! Finds out what an ActiveMQ has, by what any client may ask.

use std::collections::BTreeSet;

use super::{
    Address, Error,
    source::{ENDLESS, Source},
};
use crate::{
    command::{Consume, Holder},
    message::{Destination, DestinationKind, Message, MessageId, Properties},
    protocol::openwire::client::{Ask, Dispatch},
};

impl Address {
    /// Fails if the broker cannot be reached, or refuses the login.
    pub async fn check(&self) -> Result<(), Error> {
        self.connect(None, || None).await?.close().await
    }

    /// `None` if its advisories are off.
    pub async fn queues(&self) -> Result<Option<BTreeSet<Destination>>, Error> {
        let (mut source, mut queues) = (self.connect(None, || None).await?, BTreeSet::new());
        let note = |advisory: Dispatch| queues.extend(advisory.announces.map(|it| it.detached()));
        watch(&mut source, Destination::topic("ActiveMQ.Advisory.Queue"), note).await?;
        let mut advises = !queues.is_empty();
        if !advises {
            // There is always one connection to tell of.
            let connections = Destination::topic("ActiveMQ.Advisory.Connection");
            watch(&mut source, connections, |_| advises = true).await?;
        }
        source.close().await?;
        Ok(advises.then_some(queues))
    }

    /// Its durable subscriptions, or `None` if it does not tell.
    pub async fn subscriptions(&self) -> Result<Option<BTreeSet<Holder>>, Error> {
        let mut source = self.connect(None, || Some(Ask::ListSubscriptions)).await?;
        let subscriptions = source.subscriptions.take().map(BTreeSet::from_iter);
        source.close().await.map(|()| subscriptions)
    }

    /// How many messages wait in its scheduler.
    pub async fn scheduled(&self) -> Result<usize, Error> {
        let mut source = self.connect(None, || None).await?;
        // On a topic, the copies come ahead of the response.
        let replies = Destination::new(DestinationKind::TempTopic, format!("{}:1", source.name));
        source.ask(Ask::CreateTemporary(replies.clone())).await?;
        watch(&mut source, replies.clone(), |_| {}).await?;
        source.ask(Ask::OpenProducer).await?;
        let id = MessageId { sequence: 1, ..MessageId::default() };
        let request = Message {
            persistent: false,
            reply_to: Some(replies),
            properties: Properties::new(&[("AMQ_SCHEDULER_ACTION".into(), "BROWSE".into())]),
            ..Message::new(id, Destination::topic("ActiveMQ.Scheduler.Management"))
        };
        let mut count = 0;
        source.ask_watching(Ask::Send(Box::new(request)), |_| count += 1).await?;
        source.close().await.map(|()| count)
    }

    /// How many XA branches are prepared. Their messages are in no queue until they end.
    pub async fn prepared(&self) -> Result<usize, Error> {
        let mut source = self.connect(None, || None).await?;
        let count = source.ask(Ask::CountPrepared).await?;
        source.close().await.map(|()| count)
    }
}

/// A new subscriber of an advisory topic is first told of all that exists.
async fn watch(
    source: &mut Source,
    topic: Destination,
    see: impl FnMut(Dispatch),
) -> Result<(), Error> {
    let consumer = source.number().into();
    source.ask_watching(Ask::Consume(consumer, Consume::new(topic, ENDLESS)), see).await.map(drop)
}
