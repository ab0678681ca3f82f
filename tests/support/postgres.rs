//! A real PostgreSQL on loopback, run by scripts/postgres. It ends with the test's process.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/postgres");

pub struct Postgres {
    pub folder: PathBuf,
    /// Of the database `postino`.
    pub url: String,
    holder: Child,
}

impl Postgres {
    /// For a test that stops it or changes its settings.
    pub fn start() -> Self {
        let mut script = Command::new(SCRIPT);
        let mut holder =
            script.arg("hold").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
        let mut line = || lines.next().expect("PostgreSQL did not start").unwrap();
        Self { folder: line().into(), url: line(), holder }
    }

    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    /// The URL of a new and empty database.
    pub fn database(&self) -> String {
        static MADE: AtomicU32 = AtomicU32::new(0);
        self.run("database", &[&format!("test{}", MADE.fetch_add(1, Relaxed))])
    }

    /// Runs one of the script's commands, and returns what it prints.
    pub fn run(&self, command: &str, arguments: &[&str]) -> String {
        self.run_on("", command, arguments, "")
    }

    /// Runs statements as the superuser, in the database of this URL.
    pub fn sql(&self, url: &str, statements: &str) -> String {
        self.run_on("", "sql", &[url.rsplit_once('/').unwrap().1], statements)
    }

    /// `server` is empty, or `replica`.
    pub fn run_on(&self, server: &str, command: &str, arguments: &[&str], input: &str) -> String {
        let mut script = Command::new(SCRIPT);
        script.arg(command).arg(self.folder.join(server)).args(arguments);
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        script.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = script.wait_with_output().unwrap();
        assert!(output.status.success(), "scripts/postgres {command} failed: {input:.200}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

impl Drop for Postgres {
    /// Waiting closes the script's input first.
    fn drop(&mut self) {
        let _ = self.holder.wait();
    }
}
