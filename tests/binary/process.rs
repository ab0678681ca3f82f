//! A `postino serve` of the test's own, on ports that the system chose.

use std::{
    fmt::Debug,
    fs::{self, File},
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use postino::{AckMode, ConnectOptions, Connection, Consumer, Endpoint, Received, Session};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::socket::Socket;

pub const BINARY: &str = env!("CARGO_BIN_EXE_postino");
pub const ANY_PORT: &str = "127.0.0.1:0";
pub const ANY_PORTS: [&str; 4] = ["--listen", ANY_PORT, "--admin", ANY_PORT];

/// Fails a test that would otherwise hang.
pub async fn soon<T>(event: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(30), event).await.expect("the test hung")
}

/// Waits for what has no event of its own.
pub async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    soon(async {
        while !is_so().await {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub fn serve(folder: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.arg("serve").args(flags).current_dir(folder).env_remove("POSTINO_LOG");
    command
}

/// Kills the process when it is dropped.
struct Process(Child);

impl Process {
    async fn ended(&mut self) -> ExitStatus {
        until(async || self.0.try_wait().unwrap().is_some()).await;
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The one line with which a start fails.
pub async fn failed_start(mut command: Command) -> String {
    let mut process =
        Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let status = process.ended().await;
    let printed = std::io::read_to_string(process.0.stdout.take().unwrap()).unwrap();
    let error = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert_eq!((status.code(), &*printed, error.lines().count()), (Some(1), "", 1), "{error}");
    error.trim_end().strip_prefix("postino: ").expect(&error).into()
}

pub struct Server {
    process: Process,
    /// What it printed once it was ready.
    pub banner: Vec<String>,
    pub addresses: Vec<SocketAddr>,
    pub admin: SocketAddr,
    /// Its current folder.
    pub folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::start_in(TempDir::new().unwrap(), &ANY_PORTS)
    }

    pub fn configured(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("postino.toml"), settings).unwrap();
        Self::start_in(folder, &[&["--config", "postino.toml"], &ANY_PORTS[..]].concat())
    }

    pub fn start_in(folder: TempDir, flags: &[&str]) -> Self {
        Self::spawn(serve(folder.path(), flags), folder)
    }

    pub fn spawn(mut command: Command, folder: TempDir) -> Self {
        let log = folder.path().join("log");
        command.stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let mut process = Process(command.spawn().unwrap());
        let (mut banner, mut addresses) = (Vec::new(), Vec::new());
        for line in BufReader::new(process.0.stdout.take().unwrap()).lines().map(Result::unwrap) {
            banner.push(line.clone());
            match line.split_once("://") {
                Some((start, admin)) if start.contains("http") => {
                    let admin = admin.parse().unwrap();
                    return Self { process, banner, addresses, admin, folder };
                }
                Some((start, _)) if start.ends_with("postgres") => {}
                Some((_, address)) => addresses.push(address.parse().unwrap()),
                None => {}
            }
        }
        panic!("it did not start: {}", fs::read_to_string(log).unwrap());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.0.id() as i32), signal).unwrap();
    }

    /// Returns its folder, once it has ended with status 0.
    pub async fn stop(mut self, signal: Signal) -> TempDir {
        self.signal(signal);
        assert_eq!(self.process.ended().await.code(), Some(0), "{}", self.log());
        self.folder
    }

    pub async fn killed_and_started(mut self) -> Self {
        self.signal(Signal::SIGKILL);
        self.process.ended().await;
        Self::start_in(self.folder, &ANY_PORTS)
    }

    /// Returns its folder, after `kill -9`.
    pub fn kill(self) -> TempDir {
        self.folder
    }

    /// Checks the most memory that it has had so far, where the system tells.
    #[track_caller]
    pub fn assert_memory_below(&self, mebibytes: u64) {
        if cfg!(target_os = "linux") {
            let status =
                fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
            let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
            assert!(peak.parse::<u64>().unwrap() < mebibytes << 10, "it took {peak} KiB");
        }
    }

    /// From files, cached or not.
    #[cfg(target_os = "linux")]
    pub fn bytes_read(&self) -> usize {
        let io = fs::read_to_string(format!("/proc/{}/io", self.process.0.id())).unwrap();
        io.split_once("rchar:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The line that it logs about this peer.
    pub async fn logged_about(&self, peer: SocketAddr) -> String {
        let about = |line: &&str| {
            line.ends_with('\n') && line.split_whitespace().any(|it| it == format!("peer={peer}"))
        };
        let find = || self.log().split_inclusive('\n').find(about).map(String::from);
        until(async || find().is_some()).await;
        find().unwrap()
    }

    pub async fn connect_with(&self, options: ConnectOptions) -> postino::Result<Connection> {
        // The port of a broker that has stopped may go to another test's.
        let options = options.reconnect_for(Duration::ZERO);
        soon(options.connect(format!("tcp://{}", self.addresses[0]))).await
    }

    pub async fn connect(&self) -> Connection {
        self.connect_with(ConnectOptions::new()).await.unwrap()
    }

    /// On a connection of its own.
    pub async fn session(&self, mode: AckMode) -> Session {
        self.connect().await.session(mode).await.unwrap()
    }

    pub async fn queue(&self, name: &str) -> Endpoint {
        self.session(AckMode::Client).await.queue(name)
    }

    /// Consumes the texts that a queue can hand out now.
    pub async fn drain(&self, queue: &str) -> Vec<String> {
        drain(&mut self.queue(queue).await.consumer().prefetch(0).start().await.unwrap()).await
    }

    /// The whole response.
    pub async fn get(&self, path: &str) -> String {
        let mut socket = Socket::to(self.admin).await;
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        socket.write(request.as_bytes()).await;
        socket.last_words().await
    }

    /// One counter of a destination, which is 0 if there is no such destination.
    pub async fn count(&self, name: &str, counter: &str) -> u64 {
        let response = self.get("/api/destinations").await;
        let rows: Vec<serde_json::Value> =
            serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        rows.iter().find(|row| row["name"] == name).map_or(0, |row| row[counter].as_u64().unwrap())
    }

    pub async fn bystander(&self) -> Bystander {
        let queue = self.session(AckMode::Auto).await.queue("bystander");
        Bystander { consumer: queue.consumer().start().await.unwrap(), queue }
    }
}

/// A client that was there all along. It never reconnects, so a break would show.
pub struct Bystander {
    queue: Endpoint,
    consumer: Consumer,
}

impl Bystander {
    pub async fn is_served(&mut self) {
        soon(self.queue.send("still here")).await.unwrap();
        assert_eq!(take(&mut self.consumer).await.text().unwrap(), "still here");
    }
}

/// Receives and acknowledges the next message.
pub async fn take(consumer: &mut Consumer) -> Received {
    let delivery = soon(consumer.receive()).await.unwrap();
    let message = delivery.clone();
    delivery.ack().await.unwrap();
    message
}

/// For a consumer with no prefetch, so that the end is the broker's word.
pub async fn drain(consumer: &mut Consumer) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some(delivery) = soon(consumer.receive_timeout(Duration::ZERO)).await.unwrap() {
        texts.push(delivery.text().unwrap());
        delivery.ack_confirmed().await.unwrap();
    }
    texts
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:.2000}");
}

/// `words` are looked for in the error's variant and its text.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl Debug>, words: &str) {
    assert_says(&format!("{:?}", result.map(drop).expect_err(words)), words);
}
