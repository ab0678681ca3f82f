//! A network between a client and a broker, which a test can break.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};

use crate::world::url;

/// Whether one direction throws away what it is given.
type Deaf = Arc<AtomicBool>;

#[derive(Clone)]
struct Route {
    /// `None` hangs up on everyone.
    to: Option<SocketAddr>,
    requests: Deaf,
    replies: Deaf,
}

pub struct Proxy {
    pub url: String,
    route: watch::Sender<Route>,
}

impl Proxy {
    pub async fn to(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url(listener.local_addr().unwrap());
        let route = Route { to: Some(broker), requests: Deaf::default(), replies: Deaf::default() };
        let (route, routes) = watch::channel(route);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, routes.clone()));
            }
        });
        Self { url, route }
    }

    /// Cuts every connection, and sends new ones to this broker, or nowhere.
    pub fn reroute(&self, to: Option<SocketAddr>) {
        self.route.send_replace(Route { to, requests: Deaf::default(), replies: Deaf::default() });
    }

    pub fn cut(&self) {
        let to = self.route.borrow().to;
        self.reroute(to);
    }

    /// Until the next cut.
    pub fn lose_requests(&self) {
        self.route.borrow().requests.store(true, SeqCst);
    }

    /// Until the next cut.
    pub fn lose_replies(&self) {
        self.route.borrow().replies.store(true, SeqCst);
    }
}

async fn carry(mut client: TcpStream, mut routes: watch::Receiver<Route>) -> io::Result<()> {
    let Route { to: Some(to), requests, replies } = routes.borrow_and_update().clone() else {
        return Ok(());
    };
    let mut broker = TcpStream::connect(to).await?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    let ((from_client, to_client), (from_broker, to_broker)) = (client.split(), broker.split());
    tokio::select! {
        biased;
        _ = routes.changed() => Ok(()),
        result = copy(from_client, to_broker, requests) => result,
        result = copy(from_broker, to_client, replies) => result,
    }
}

/// A deaf direction does not pass on a hang-up either.
async fn copy(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, deaf: Deaf) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = from.read(&mut buffer).await?;
        match (count, deaf.load(SeqCst)) {
            (0, false) => return Ok(()),
            (0, true) => return std::future::pending().await,
            (_, false) => to.write_all(&buffer[..count]).await?,
            (_, true) => {}
        }
    }
}
