//! Stands between clients and a broker, so that their connections can be dropped, and so that a
//! broker that comes back on another port is found at the same address.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
    time::sleep,
};

/// Where the broker listens. While it is `None`, new connections wait.
pub type Upstream = watch::Receiver<Option<SocketAddr>>;

pub struct Relay {
    address: SocketAddr,
    /// How long the broker's side of a dropped connection stays open.
    cuts: watch::Sender<Duration>,
    links: Arc<AtomicU64>,
    task: JoinHandle<()>,
}

impl Relay {
    pub async fn start(upstream: Upstream) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, cuts) = (listener.local_addr()?, watch::Sender::default());
        let links = Arc::<AtomicU64>::default();
        let task = tokio::spawn(accept(listener, upstream, cuts.clone(), links.clone()));
        Ok(Self { address, cuts, links, task })
    }

    pub fn url(&self) -> String {
        format!("tcp://{}", self.address)
    }

    /// How many connections it has put through.
    pub fn links(&self) -> u64 {
        self.links.load(SeqCst)
    }

    /// Drops its connections. The broker notices only after `linger`, as when a cable is pulled.
    pub fn cut(&self, linger: Duration) {
        self.cuts.send_replace(linger);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(
    listener: TcpListener,
    upstream: Upstream,
    cuts: watch::Sender<Duration>,
    links: Arc<AtomicU64>,
) {
    let mut carriers = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        carriers.spawn(carry(client, upstream.clone(), cuts.subscribe(), links.clone()));
        while carriers.try_join_next().is_some() {}
    }
}

async fn carry(
    mut client: TcpStream,
    mut upstream: Upstream,
    mut cuts: watch::Receiver<Duration>,
    links: Arc<AtomicU64>,
) -> Option<()> {
    let address = (*upstream.wait_for(Option::is_some).await.ok()?)?;
    let mut broker = TcpStream::connect(address).await.ok()?;
    client.set_nodelay(true).and(broker.set_nodelay(true)).ok()?;
    cuts.mark_unchanged();
    links.fetch_add(1, SeqCst);
    tokio::select! {
        biased;
        _ = cuts.changed() => {}
        _ = copy_bidirectional(&mut client, &mut broker) => return None,
    }
    drop(client);
    let linger = *cuts.borrow();
    sleep(linger).await;
    Some(())
}
