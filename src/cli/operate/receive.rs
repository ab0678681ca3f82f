//! `postino receive`, through the Rust client.

use std::{fs::File, io, net::SocketAddr, time::Duration};

use humantime::parse_duration;
use tokio::runtime::Handle;

use super::{
    Task,
    api::Api,
    failure::{Exit, Failure, Result, unwritten},
    files,
    interrupt::Interrupt,
    target::{Filter, SUBSCRIPTION, Target},
    terminal::Out,
    text::{counted, escaped_lines},
};
use crate::{
    AckMode, Consumer, Content, Delivery, Destination, DestinationKind, Session,
    admin::api::{Details, JsonBody, JsonMessage, Status, SubscriptionRow},
    command::Command,
    config::is_loopback,
};

/// How many messages share one sync of a file.
const UNSYNCED: usize = 500;

#[derive(clap::Args)]
pub struct Receive {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    filter: Filter,

    /// Takes so many, and ends each body with a line end [default: one, with nothing added]
    #[arg(long, short = 'n', value_name = "N", group = "amount")]
    count: Option<u64>,

    /// Takes all that there are.
    #[arg(long, group = "amount")]
    all: bool,

    /// Takes messages until Ctrl-C.
    #[arg(long, group = "amount", conflicts_with = "wait")]
    follow: bool,

    /// Gives up when none has come for this long, such as 0s or 5m [default: never; 0s with --all]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    wait: Option<Duration>,

    /// Where clients connect, as tcp://HOST:PORT or ssl://HOST:PORT [default: as the broker says]
    #[arg(long, value_name = "URL")]
    listener: Option<String>,
}

impl Task for Receive {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let source = self.target.resolve(api)?;
        let mut subscription = None;
        if source.target.starts_with(SUBSCRIPTION) {
            subscription = api.get("details", &source.query())?.json::<Details>()?.subscription;
        }
        let Status { listeners, broker_id, .. } = api.get("status", &())?.json()?;
        let listener = match &self.listener {
            Some(listener) => listener.clone(),
            None => choose(&listeners, &api.host, api.is_secure)?,
        };
        let mut options = api.credentials.connect_options().reconnect_for(Duration::ZERO);
        if let Some(id) = subscription.as_ref().and_then(|it| it.client_id.as_ref()) {
            options = options.client_id(id);
        }
        Handle::current().block_on(async {
            let connection = options.connect(&listener).await?;
            let taken = async {
                let session = connection.session(AckMode::Client).await?;
                // Behind a tunnel or a mapped port, another broker may have that address here.
                match session.command(Command::CheckBroker(broker_id.into())).await {
                    Err(crate::Error::IllegalState(_)) => return Err(another_broker(&listener)),
                    checked => checked?,
                }
                let consumer = self.consumer(&session, &source.target, subscription).await?;
                self.take(consumer, out).await
            };
            let taken = taken.await;
            // Waits until the acknowledgements are stored.
            connection.close().await.map_err(Into::into).and(taken)
        })
    }
}

fn another_broker(listener: &str) -> Failure {
    let fix = "name the right one with --listener";
    Exit::Usage.because(format!("{listener} is not the broker that --url names: {fix}"))
}

/// The listener that is the broker at `host`, and no less private than its admin port.
fn choose(listeners: &[String], host: &str, is_secure: bool) -> Result<String> {
    let usable = |listener: &String| {
        let (scheme, address) = listener.split_once("://")?;
        let (address, is_tls) = (address.parse::<SocketAddr>().ok()?, scheme == "ssl");
        let is_elsewhere = address.ip().is_loopback() && !is_loopback(host);
        let is_exposed = is_secure && !is_tls && !is_loopback(host);
        // A certificate names the host as people do.
        let by_name = is_tls || address.ip().is_unspecified();
        let url = if by_name {
            format!("{scheme}://{host}:{}", address.port())
        } else {
            listener.clone()
        };
        (!is_elsewhere && !is_exposed).then_some((is_tls != is_secure, url))
    };
    let best = listeners.iter().filter_map(usable).min_by_key(|(differs, _)| *differs);
    best.map(|(_, url)| url).ok_or_else(|| {
        let listeners = listeners.join(" ");
        Exit::Usage
            .because(format!("choose a listener with --listener: the broker has {listeners}"))
    })
}

impl Receive {
    /// It has no prefetch, so it holds back nothing from other consumers.
    async fn consumer(
        &self,
        session: &Session,
        target: &str,
        subscription: Option<SubscriptionRow>,
    ) -> Result<Consumer> {
        let of =
            |name| session.endpoint(Destination::parse(name, DestinationKind::Queue)).consumer();
        let (consumer, selector) = match &subscription {
            None => (of(target), self.filter.selector()),
            // Other terms would replace the subscription, and so delete its messages.
            Some(_) if self.filter.selector().is_some() => {
                let fix = "`postino move` can pick messages from it";
                return Err(
                    Exit::Usage.because(format!("a subscription has its own selector: {fix}"))
                );
            }
            Some(SubscriptionRow { name: None, .. }) => {
                return Err(Exit::Failed.because("this subscription belongs to its one consumer"));
            }
            Some(it @ SubscriptionRow { name: Some(name), .. }) => {
                let consumer = match (it.shared, it.durable) {
                    (true, true) => of(&it.topic).shared_durable(name),
                    (true, false) => of(&it.topic).shared(name),
                    (false, _) => of(&it.topic).durable(name),
                };
                (if it.no_local { consumer.no_local() } else { consumer }, it.selector.clone())
            }
        };
        let consumer = selector.into_iter().fold(consumer, |it, selector| it.selector(selector));
        Ok(consumer.prefetch(0).start().await?)
    }

    async fn take(&self, mut consumer: Consumer, out: &mut Out) -> Result {
        let wanted = (!self.all && !self.follow).then(|| self.count.unwrap_or(1));
        let wait = self.wait.or(self.all.then_some(Duration::ZERO));
        let ends_lines = out.is_terminal || wanted.is_none() || self.count.is_some();
        let (interrupt, mut written, mut taken) = (Interrupt::catch()?, Written::new(), 0);
        let mut work = async || {
            while wanted.is_none_or(|wanted| taken < wanted) {
                let next = tokio::select! {
                    biased;
                    () = interrupt.raised() => return if self.follow { Ok(()) } else { interrupt.check() },
                    next = next(&mut consumer, wait, &mut written) => next?,
                };
                let Some(delivery) = next else { break };
                if let Err(failure) = print(out, &delivery, ends_lines).and_then(|()| out.flush()) {
                    delivery.nack_after(Duration::ZERO).await?;
                    return Err(failure);
                }
                written.add(delivery).await?;
                taken += 1;
            }
            Ok(())
        };
        let outcome = work().await;
        written.acknowledge().await.and(outcome)?;
        match wanted.filter(|&wanted| taken < wanted) {
            Some(wanted) => {
                Err(Exit::TooFew.because(format!("{taken} of {} came", counted(wanted, "message"))))
            }
            None => Ok(()),
        }
    }
}

/// Nothing stays unacknowledged through a wait.
async fn next(
    consumer: &mut Consumer,
    wait: Option<Duration>,
    written: &mut Written,
) -> Result<Option<Delivery>> {
    if !written.deliveries.is_empty() {
        if let Some(delivery) = consumer.receive_timeout(Duration::ZERO).await? {
            return Ok(Some(delivery));
        }
        written.acknowledge().await?;
    }
    Ok(match wait {
        Some(wait) => consumer.receive_timeout(wait).await?,
        None => Some(consumer.receive().await?),
    })
}

/// What has been written out, and is not yet acknowledged.
struct Written {
    deliveries: Vec<Delivery>,
    /// Stdout, if it is a file: that is synced first, so that a power cut loses nothing.
    file: Option<File>,
}

impl Written {
    fn new() -> Self {
        let file = files::duplicate(io::stdout()).ok().filter(|it| files::length(it).is_some());
        Self { deliveries: Vec::new(), file }
    }

    async fn add(&mut self, delivery: Delivery) -> Result {
        let is_large = delivery.wire().size() > 256 << 10;
        self.deliveries.push(delivery);
        if self.file.is_none() || is_large || self.deliveries.len() == UNSYNCED {
            self.acknowledge().await?;
        }
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result {
        let deliveries = std::mem::take(&mut self.deliveries);
        if let Some(file) = self.file.as_ref().filter(|_| !deliveries.is_empty()) {
            file.sync_data().map_err(unwritten)?;
        }
        for delivery in deliveries {
            delivery.ack().await?;
        }
        Ok(())
    }
}

fn print(out: &mut Out, delivery: &Delivery, ends_lines: bool) -> Result {
    let unreadable =
        |why: String| Exit::Failed.because(format!("{} was not consumed: {why}", delivery.id()));
    let as_json = || match JsonMessage::of(delivery.wire(), None) {
        JsonMessage { body: JsonBody::Unreadable(why), .. } => Err(unreadable(why)),
        message => Ok(message),
    };
    if out.wants_json {
        return out.json(&as_json()?);
    }
    match delivery.content().map_err(|error| unreadable(error.to_string()))? {
        Content::Empty => {}
        Content::Text(text) if out.is_terminal => out.exact(escaped_lines(&text).as_bytes())?,
        Content::Text(text) => out.exact(text.as_bytes())?,
        Content::Bytes(bytes) | Content::Object(bytes) if out.is_terminal => {
            out.exact(bytes.escape_ascii().to_string().as_bytes())?;
        }
        Content::Bytes(bytes) | Content::Object(bytes) => out.exact(&bytes)?,
        _ => return out.json(&as_json()?.body),
    }
    if ends_lines { out.exact(b"\n") } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listener_is_on_the_admin_ports_host_and_as_private() {
        let chosen = |listeners: &str, host, is_secure| {
            let listeners: Vec<_> = listeners.split(' ').map(String::from).collect();
            choose(&listeners, host, is_secure).ok()
        };
        let both = "tcp://0.0.0.0:1 ssl://[::]:2";
        assert_eq!(chosen(both, "mq.example", false).unwrap(), "tcp://mq.example:1");
        assert_eq!(chosen(both, "mq.example", true).unwrap(), "ssl://mq.example:2");
        assert_eq!(chosen("tcp://127.0.0.1:1", "localhost", true).unwrap(), "tcp://127.0.0.1:1");
        assert_eq!(chosen("tcp://127.0.0.1:1", "mq.example", false), None);
        assert_eq!(chosen("tcp://0.0.0.0:1", "mq.example", true), None);
    }
}
