//! One of two brokers, with a way to the database that can be cut.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    process::{Child, Command},
    sync::watch,
};

use crate::{process::serve, socket::Socket};

pub struct Node {
    pub address: SocketAddr,
    admin: SocketAddr,
    /// While it is true, bytes to and from the database are held up. They arrive when it ends.
    pub is_cut_off: watch::Sender<bool>,
    store: String,
    fault: &'static str,
    process: Option<Child>,
    folder: TempDir,
    _ports: [TcpSocket; 2],
}

/// The kernel gives a bound port to nobody else, and lets the broker listen there all the same.
fn reserve_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).and(socket.bind((Ipv4Addr::LOCALHOST, 0).into())).unwrap();
    socket
}

impl Node {
    pub async fn start(servers: &[&str], lease: &str, fault: &'static str) -> Self {
        let (is_cut_off, mut hosts) = (watch::Sender::new(false), Vec::new());
        for server in servers {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            hosts.push(listener.local_addr().unwrap().to_string());
            let server = server.split(['@', '/']).nth(3).unwrap().parse().unwrap();
            tokio::spawn(relay(listener, server, is_cut_off.subscribe()));
        }
        let login = servers[0].split_once('@').unwrap().0;
        let store = format!("{login}@{}/postino?lease={lease}", hosts.join(","));
        let _ports = [reserve_port(), reserve_port()];
        let [address, admin] = _ports.each_ref().map(|port| port.local_addr().unwrap());
        let folder = TempDir::new().unwrap();
        let mut node =
            Self { address, admin, is_cut_off, store, fault, process: None, folder, _ports };
        node.run();
        node
    }

    pub fn run(&mut self) {
        let (listen, admin) = (self.address.to_string(), self.admin.to_string());
        let flags = ["--store", &self.store, "--listen", &listen, "--admin", &admin];
        let log = File::options().create(true).append(true).open(self.folder.path().join("log"));
        let mut command = Command::from(serve(self.folder.path(), &flags));
        command.env("POSTINO_FAULT", self.fault).stdout(Stdio::null()).stderr(log.unwrap());
        self.process = Some(command.kill_on_drop(true).spawn().unwrap());
    }

    pub fn signal(&self, signal: Signal) {
        let id = self.process.as_ref().and_then(Child::id).unwrap();
        kill(Pid::from_raw(id as i32), signal).unwrap();
    }

    /// Returns the exit status.
    pub async fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.process.take().unwrap().wait().await.unwrap().code()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Whether the last that it has said of the lease is that another has it.
    pub fn stands_by(&self) -> bool {
        let log = self.log();
        log.rfind("standing by") > log.rfind("serving from").max(log.rfind("health checks"))
    }

    pub fn knows_of_standby(&self) -> bool {
        let log = self.log();
        log.rfind("a standby is ready") > log.rfind("serving from").max(log.rfind("no standby"))
    }

    pub async fn status(&self, path: &str) -> String {
        let mut socket = Socket::to(self.admin).await;
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        socket.write(request.as_bytes()).await;
        socket.last_words().await.split(' ').nth(1).unwrap().into()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("== the broker at {}\n{}", self.address, self.log());
        }
    }
}

async fn relay(listener: TcpListener, server: SocketAddr, is_cut_off: watch::Receiver<bool>) {
    while let Ok((near, _)) = listener.accept().await {
        let is_cut_off = is_cut_off.clone();
        tokio::spawn(async move {
            let far = TcpStream::connect(server).await.ok()?;
            near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
            let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
            let up = carry(from_near, to_far, is_cut_off.clone());
            tokio::join!(up, carry(from_far, to_near, is_cut_off)).0
        });
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut is_cut_off: watch::Receiver<bool>,
) -> Option<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        is_cut_off.wait_for(|is_cut_off| !is_cut_off).await.ok()?;
        (length > 0).then_some(())?;
        to.write_all(&buffer[..length]).await.ok()?;
    }
}
