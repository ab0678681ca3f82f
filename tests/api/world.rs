//! A broker of the test's own, and the ways to look at it.

use std::{net::SocketAddr, path::Path, time::Duration};

use postino::{
    AckMode, Broker, ConnectOptions, Connection, Consumer, Counters, Delivery, Destination,
    Endpoint, Limits, Policy, Received, Redelivery, Result, Session, WhenFull,
};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const MESSAGE_BYTES: usize = 1 << 20;
pub const DEAD_LETTERS: &str = "ActiveMQ.DLQ";

#[derive(Clone, Copy)]
pub enum Way {
    Embedded,
    Remote,
}

/// Every queue and topic allows three attempts with no wait between them, but for the queues
/// `slow`, whose retries wait one hour and then two, and `refusing` and `blocking`, which hold two.
pub struct World {
    way: Way,
    broker: Option<Broker>,
    folder: TempDir,
}

impl World {
    pub async fn run(way: Way, test: impl AsyncFnOnce(&mut Self) -> Result<()>) {
        let whole = async {
            let folder = TempDir::new().unwrap();
            let broker = start(folder.path()).await;
            let mut world = Self { way, broker: Some(broker), folder };
            test(&mut world).await.unwrap();
            world.stop().await;
        };
        timeout(Duration::from_secs(60), whole).await.expect("the test hung");
    }

    pub fn broker(&self) -> &Broker {
        self.broker.as_ref().expect("the broker is running")
    }

    pub fn address(&self) -> SocketAddr {
        self.broker().addresses()[0]
    }

    pub async fn stop(&mut self) {
        if let Some(broker) = self.broker.take() {
            broker.stop().await;
        }
    }

    /// On the same folder and another port, so no old connection follows.
    pub async fn restart(&mut self) {
        self.stop().await;
        self.broker = Some(start(self.folder.path()).await);
    }

    pub async fn connect_with(&self, options: ConnectOptions) -> Result<Connection> {
        match self.way {
            Way::Embedded => self.broker().connect_with(options).await,
            // The port of a broker that has stopped may go to another test's.
            Way::Remote => options.reconnect_for(Duration::ZERO).connect(url(self.address())).await,
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        self.connect_with(ConnectOptions::new()).await
    }

    /// On a connection of its own.
    pub async fn session(&self, mode: AckMode) -> Result<Session> {
        self.connect().await?.session(mode).await
    }

    pub async fn session_as(&self, client_id: &str) -> Result<Session> {
        let connection = self.connect_with(ConnectOptions::new().client_id(client_id)).await?;
        connection.session(AckMode::Client).await
    }

    /// In an `AckMode::Client` session, on a connection of its own.
    pub async fn queue(&self, name: &str) -> Result<Endpoint> {
        Ok(self.session(AckMode::Client).await?.queue(name))
    }

    pub async fn topic(&self, name: &str) -> Result<Endpoint> {
        Ok(self.session(AckMode::Client).await?.topic(name))
    }

    pub async fn fill(&self, queue: &str, texts: &[&str]) -> Result<()> {
        send_all(&self.queue(queue).await?, texts).await
    }

    /// Consumes what a queue can hand out now. It pulls, so the end is the broker's word.
    pub async fn drain_messages(&self, queue: &str) -> Result<Vec<Received>> {
        let mut consumer = self.queue(queue).await?.consumer().prefetch(0).start().await?;
        let messages = pull_all(&mut consumer).await;
        consumer.close().await.and(messages)
    }

    pub async fn drain(&self, queue: &str) -> Result<Vec<String>> {
        self.drain_messages(queue).await?.iter().map(Received::text).collect()
    }

    /// Each text that a queue can hand out now, with its delivery count.
    pub async fn drain_counted(&self, queue: &str) -> Result<Vec<String>> {
        self.drain_messages(queue).await?.iter().map(counted).collect()
    }

    pub fn counters(&self, queue: &str) -> Counters {
        let all = self.broker().counters();
        let found = all.into_iter().find(|(name, _)| *name == Destination::queue(queue));
        found.map(|(_, counters)| counters).unwrap_or_default()
    }

    /// Waits until a queue's counters are as wanted.
    pub async fn until(&self, queue: &str, wanted: impl Fn(Counters) -> bool) {
        while !wanted(self.counters(queue)) {
            sleep(Duration::from_millis(2)).await;
        }
    }
}

async fn start(folder: &Path) -> Broker {
    let at_once = Redelivery::new().attempts(3).delay(Duration::ZERO);
    let slowly = Redelivery::new().attempts(3).delay(HOUR).back_off(2.0).max_delay(9 * HOUR);
    let usual = Policy::new().redelivery(at_once);
    let small = |when_full| usual.clone().max_messages(2).when_full(when_full);
    let mut limits = Limits::default();
    limits.message_bytes = MESSAGE_BYTES;
    Broker::builder()
        .threads(3.try_into().unwrap())
        .data(folder)
        .listen("127.0.0.1:0")
        .limits(limits)
        .policy(Destination::queue(">"), usual.clone())
        .policy(Destination::topic(">"), usual.clone())
        .policy(Destination::queue("slow"), Policy::new().redelivery(slowly))
        .policy(Destination::queue("refusing"), small(WhenFull::Refuse))
        .policy(Destination::queue("blocking"), small(WhenFull::Wait))
        .start()
        .await
        .unwrap()
}

pub fn url(address: SocketAddr) -> String {
    format!("tcp://{address}")
}

pub async fn send_all(endpoint: &Endpoint, texts: &[impl AsRef<str>]) -> Result<()> {
    let mut receipts = Vec::new();
    for text in texts {
        receipts.push(endpoint.send_pipelined(text.as_ref()).await?);
    }
    futures::future::try_join_all(receipts).await.map(drop)
}

pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// `text#count`
pub fn counted(message: &Received) -> Result<String> {
    Ok(format!("{}#{}", message.text()?, message.delivery_count()))
}

/// The next deliveries, unsettled.
pub async fn hold(consumer: &mut Consumer, count: usize) -> Result<Vec<Delivery>> {
    let mut held = Vec::new();
    while held.len() < count {
        held.push(consumer.receive().await?);
    }
    Ok(held)
}

/// Receives and acknowledges the next texts.
pub async fn take(consumer: &mut Consumer, count: usize) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    while texts.len() < count {
        let delivery = consumer.receive().await?;
        texts.push(delivery.text()?);
        delivery.ack().await?;
    }
    Ok(texts)
}

/// Consumes all that the broker has for a consumer with no prefetch.
pub async fn pull_all(consumer: &mut Consumer) -> Result<Vec<Received>> {
    let mut messages = Vec::new();
    while let Some(delivery) = consumer.receive_timeout(Duration::ZERO).await? {
        messages.push(delivery.clone());
        delivery.ack().await?;
    }
    Ok(messages)
}
