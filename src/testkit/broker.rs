//! A throwaway broker for a program's own tests.

use std::{net::SocketAddr, time::Duration};

use futures::TryStreamExt;
use tempfile::TempDir;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    relay::Relay,
    tap::{Forced, tap},
};
use crate::{
    AckMode, Broker, BrokerBuilder, ConnectOptions, Connection, Counters, Destination, Message,
    Received, Session,
};

const PATIENCE: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(5);

/// A real broker on a temporary folder, which a test can make misbehave. Its methods panic where
/// others would return an error.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// use std::time::Duration;
///
/// use postino::{Destination, Message, testkit::TestBroker};
///
/// let (mut broker, reminders) = (TestBroker::start().await, Destination::queue("reminders"));
/// broker.send(&reminders, Message::text("descale").delay(Duration::from_secs(3600))).await;
/// broker.restart().await;
/// broker.advance_clock(Duration::from_secs(3600));
/// broker.assert_holds(&reminders, &["descale"]).await;
/// # }
/// ```
pub struct TestBroker {
    /// `None` only during a restart.
    broker: Option<Broker>,
    builder: BrokerBuilder,
    upstream: watch::Sender<Option<SocketAddr>>,
    relay: Relay,
    forced: Forced,
    patience: Duration,
    _folder: TempDir,
}

impl TestBroker {
    /// With the default policy and limits.
    pub async fn start() -> Self {
        Self::start_with(Broker::builder()).await
    }

    /// With the policies and limits of this builder.
    pub async fn start_with(builder: BrokerBuilder) -> Self {
        let folder = TempDir::with_prefix("postino-").expect("no temporary folder can be made");
        let (forced, upstream) = (Forced::default(), watch::Sender::default());
        let tapped = forced.clone();
        let builder = builder.data(folder.path()).listen("127.0.0.1:0");
        let builder = builder.tap(move |link| tap(link, tapped.clone()));
        let relay = Relay::start(upstream.subscribe()).await.expect("no loopback port is free");
        let mut this = Self {
            broker: None,
            builder,
            upstream,
            relay,
            forced,
            patience: PATIENCE,
            _folder: folder,
        };
        this.restart().await;
        this
    }

    /// How long an assertion waits to come true before it panics: ten seconds by default.
    #[must_use]
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// For code that connects by itself, in any language. It stays the same across restarts.
    pub fn url(&self) -> String {
        self.relay.url()
    }

    /// A connection that tells the time by the broker's clock, and reconnects after a restart.
    pub async fn connect(&self) -> Connection {
        self.connect_with(ConnectOptions::new()).await
    }

    /// As [`connect`](Self::connect), with a client id or a user.
    pub async fn connect_with(&self, options: ConnectOptions) -> Connection {
        let connected = options.connect_by(&self.url(), self.builder.clock().clone()).await;
        connected.expect("the test broker refused the connection")
    }

    /// Returns once the message is stored.
    pub async fn send(&self, to: impl Into<Destination>, message: impl Into<Message>) {
        let sent = self.session().await.endpoint(to).send(message).await;
        sent.expect("the test broker refused the message");
    }

    /// Expiry, retries and schedules act as if this time had passed.
    pub fn advance_clock(&self, by: Duration) {
        self.broker().advance_clock(by);
    }

    /// From now on, each message of this destination or pattern comes a second time, as if its
    /// handler had crashed at the last moment: the first ack is lost, and a commit that holds a
    /// first delivery reports success and rolls back.
    pub fn force_redelivery(&self, destination: impl Into<Destination>) {
        self.forced.lock().extend(destination.into().members());
    }

    /// Breaks every connection. What consumers held comes again, marked as redelivered.
    pub fn drop_connections(&self) {
        self.relay.cut(Duration::ZERO);
    }

    /// Stops the broker, and starts it on the same folder and clock.
    pub async fn restart(&mut self) {
        self.upstream.send_replace(None);
        if let Some(broker) = self.broker.take() {
            broker.stop().await;
        }
        let broker = self.builder.clone().start().await.expect("the test broker cannot start");
        self.upstream.send_replace(broker.addresses().last().copied());
        self.broker = Some(broker);
    }

    /// The counters of a destination, or their sums over a list or a pattern.
    pub fn counters(&self, destination: impl Into<Destination>) -> Counters {
        let (destination, all) = (destination.into(), self.broker().counters());
        let covered = all.into_iter().filter(|(name, _)| destination.overlaps(name));
        covered.fold(Counters::default(), |sum, (_, one)| sum.zip(one, u64::saturating_add))
    }

    /// Copies of a queue's messages, waiting or in flight, in the order of delivery.
    pub async fn messages(&self, queue: impl Into<Destination>) -> Vec<Received> {
        let endpoint = self.session().await.endpoint(queue);
        let browsed = async { endpoint.browse().await?.try_collect().await };
        browsed.await.expect("the queue cannot be browsed")
    }

    /// Waits until a queue holds exactly these texts, in this order.
    pub async fn assert_holds(&self, queue: impl Into<Destination>, texts: &[&str]) {
        let queue = queue.into();
        let text = |message: &Received| message.text().unwrap_or_else(|_| "(no text)".into());
        let look = async || self.messages(&queue).await.iter().map(text).collect::<Vec<_>>();
        let held = self.eventually(look, |held| held == texts).await;
        assert!(held == texts, "{queue} holds {held:?}, not {texts:?}");
    }

    /// Waits until a queue, a topic's subscriptions, or all that a list or a pattern covers, have
    /// no message waiting or in flight.
    pub async fn assert_drained(&self, destination: impl Into<Destination>) {
        let destination = destination.into();
        let is_drained = |counters: &Counters| counters.waiting + counters.in_flight == 0;
        let counters = self.eventually(async || self.counters(&destination), is_drained).await;
        assert!(is_drained(&counters), "{destination} is not drained: {counters:?}");
    }

    fn broker(&self) -> &Broker {
        self.broker.as_ref().expect("a restart was cancelled")
    }

    /// Not through the relay, so that nothing done to the program's connections touches it.
    async fn session(&self) -> Session {
        let opened = async { self.broker().connect().await?.session(AckMode::Auto).await };
        opened.await.expect("the test broker has stopped")
    }

    /// Looks until it sees what is wanted, or patience runs out. Returns what it saw last.
    async fn eventually<T>(&self, look: impl AsyncFn() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
        let deadline = Instant::now() + self.patience;
        loop {
            let seen = look().await;
            if is_wanted(&seen) || Instant::now() >= deadline {
                return seen;
            }
            sleep(GLANCE).await;
        }
    }
}
