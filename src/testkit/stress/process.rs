//! A broker in a process of its own, which can be killed.

use std::{
    env, fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStderr, Command},
};

const PASSED_ON: [&str; 2] = ["POSTINO_LOG", "POSTINO_FAULT"];

pub struct Process {
    child: Option<Child>,
    admin: String,
    binary: PathBuf,
    folder: TempDir,
    /// A database's URL, to use in place of the folder.
    store: Option<String>,
    panic: Arc<Mutex<Option<String>>>,
}

impl Process {
    pub fn new(binary: &Path, store: Option<String>) -> io::Result<Self> {
        let folder = TempDir::with_prefix("postino-stress-")?;
        Ok(Self {
            child: None,
            admin: String::new(),
            binary: binary.into(),
            folder,
            store,
            panic: Arc::default(),
        })
    }

    /// Waits until the last process has gone, and starts another on its folder. One that is
    /// `starved` has no memory to spare, so that it spills and pages all the time.
    pub async fn start(&mut self, starved: bool) -> io::Result<SocketAddr> {
        self.stop().await?;
        let config = self.path("postino.toml");
        fs::write(&config, if starved { "limits.memory_bytes = 1024" } else { "" })?;
        let mut command = self.command();
        command.args(["serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]);
        command.arg("--config").arg(config);
        match &self.store {
            Some(url) => command.env("POSTINO_STORE", url),
            None => command.arg("--data").arg(self.path("data")),
        };
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        if env::var_os("POSTINO_LOG").is_none() {
            command.env("POSTINO_LOG", "error");
        }
        let child = self.child.insert(command.stderr(Stdio::piped()).spawn()?);
        tokio::spawn(pass_on(child.stderr.take().expect("it is piped"), self.panic.clone()));
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut listener = String::new();
        while let Some(line) = lines.next_line().await? {
            if let Some((_, address)) = line.split_once("listen  tcp://") {
                listener = address.into();
            } else if let Some((_, admin)) = line.split_once("admin   ") {
                self.admin = admin.into();
                return listener.parse().map_err(io::Error::other);
            }
        }
        Err(io::Error::other(format!("it ended before it was ready ({})", child.wait().await?)))
    }

    /// Runs `postino backup` against it.
    pub async fn back_up(&self) -> io::Result<()> {
        self.operate(&["backup", &self.path("backup.tar"), "--url", &self.admin]).await
    }

    /// Puts the backup in place of its data. It must have stopped.
    pub async fn restore(&self) -> io::Result<()> {
        fs::remove_dir_all(self.path("data"))?;
        self.operate(&["restore", &self.path("backup.tar"), "--data", &self.path("data")]).await
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// The binary, without the settings that an operator's shell holds for another broker.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        for (name, _) in env::vars_os() {
            let is_setting =
                |name: &str| name.starts_with("POSTINO_") && !PASSED_ON.contains(&name);
            if name.to_str().is_some_and(is_setting) {
                command.env_remove(name);
            }
        }
        command.kill_on_drop(true);
        command
    }

    async fn operate(&self, arguments: &[&str]) -> io::Result<()> {
        let output = self.command().args(arguments).output().await?;
        let error = || io::Error::other(String::from_utf8_lossy(output.stderr.trim_ascii()));
        output.status.success().then_some(()).ok_or_else(error)
    }

    /// Sends SIGKILL, and does not wait.
    pub fn kill(&mut self) -> io::Result<()> {
        self.child.as_mut().map_or(Ok(()), Child::start_kill)
    }

    pub async fn stop(&mut self) -> io::Result<()> {
        match self.child.take() {
            Some(mut child) => child.kill().await,
            None => Ok(()),
        }
    }

    /// Whether it has ended by itself, or has panicked: a kill would hide that it was stopping.
    pub fn trouble(&mut self) -> Option<String> {
        let status = self.child.as_mut().and_then(|child| child.try_wait().ok()?);
        self.panic.lock().take().or(status.map(|status| format!("it ended by itself ({status})")))
    }
}

async fn pass_on(log: ChildStderr, panic: Arc<Mutex<Option<String>>>) {
    let mut lines = BufReader::new(log).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        eprintln!("{line}");
        if line.contains(" panicked at ") {
            *panic.lock() = Some(line);
        }
    }
}
