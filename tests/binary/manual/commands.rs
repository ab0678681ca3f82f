//! The `sh` and `console` blocks. A page's commands run in order, in one folder, with a broker.
//!
//! In a `console` block, a `$` line must print what follows it: `…` is any text within a line, or
//! by itself any lines. A command must succeed, unless what it prints is one of postino's errors.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use nix::sys::signal::Signal;
use regex::Regex;
use tempfile::TempDir;

use super::{Block, ROOT, manual};
use crate::{
    database::Postgres,
    process::{ANY_PORT, BINARY, Server},
};

/// The only programs that a block may start with, so that a new page installs nothing by mistake.
const RUN: [&str; 7] =
    ["postino", "target/release/postino", "curl", "echo", "printf", "createdb", "psql"];

/// A block that has one of these commands is not run, and why.
const NOT_RUN: &[(&str, &str)] = &[
    ("scripts/", "it builds and installs, or is the test command itself"),
    (".ci/run", "it is the test command itself"),
    ("cargo ", "it builds or tests this crate"),
    ("sudo ", "it installs"),
    ("docker ", "it needs a container engine"),
    ("benches/jms/run", "it is a benchmark, and takes minutes"),
    ("postino import activemq", "it needs an ActiveMQ, which the Java suite's ImportTest has"),
    ("postino store salvage", "it needs a damaged store, which tests/disk/damage.rs has"),
];

struct Step {
    line: String,
    /// A `sh` block does not say.
    prints: Option<String>,
}

impl Step {
    /// Without the variables that are set for it.
    fn command(&self) -> &str {
        let variables = Regex::new(r"^(\w+=\S* +)*").unwrap();
        &self.line[variables.find(&self.line).unwrap().end()..]
    }
}

impl Block {
    fn steps(&self) -> Vec<Step> {
        let code = self.code.replace("\\\n", "");
        match &*self.language {
            "sh" => {
                let lines = code.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
                lines.map(|line| Step { line: line.into(), prints: None }).collect()
            }
            "console" => {
                let code = code.trim_end().strip_prefix("$ ").expect("it starts with a command");
                let steps = code.split("\n$ ").map(|it| it.split_once('\n').unwrap_or((it, "")));
                steps
                    .map(|(line, rest)| Step { line: line.into(), prints: Some(rest.into()) })
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

fn fits(printed: &str, expected: &str) -> bool {
    let line = |line: &str| match line {
        "…" => "(.*\n)*".into(),
        _ => regex::escape(line).replace('…', ".*") + "\n",
    };
    let pattern = format!("^{}$", expected.lines().map(line).collect::<String>());
    let lines = printed.trim_end().lines().map(|line| line.trim_end().to_owned() + "\n");
    Regex::new(&pattern).unwrap().is_match(&lines.collect::<String>())
}

/// A reader's terminal, whose broker and database are on ports that the system chose.
struct Terminal {
    folder: TempDir,
    server: Option<Server>,
    database: Option<Postgres>,
}

impl Terminal {
    fn new(has_database: bool) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir_all(folder.path().join("target/release")).unwrap();
        symlink(BINARY, folder.path().join("target/release/postino")).unwrap();
        fs::write(folder.path().join("keyboard"), "a password\n").unwrap();
        Self { folder, server: None, database: has_database.then(Postgres::start) }
    }

    /// The database's password, and its address.
    fn database(&self) -> Option<(&str, &str)> {
        let url = self.database.as_ref()?.url.strip_prefix("postgres://postino:")?;
        url.split_once('/')?.0.split_once('@')
    }

    /// Each address that the manual writes, and the one that stands for it here.
    fn addresses(&self) -> Vec<(&'static str, String)> {
        let (listener, admin) = match &self.server {
            Some(server) => (server.addresses[0].to_string(), server.admin.to_string()),
            None => (ANY_PORT.into(), ANY_PORT.into()),
        };
        let mut all = vec![("127.0.0.1:8161", admin.clone()), ("localhost:8161", admin)];
        all.extend(["127.0.0.1:61616", "0.0.0.0:61616"].map(|written| (written, listener.clone())));
        all.extend(self.database().map(|(_, address)| ("db.example", address.into())));
        all
    }

    fn shell(&self, line: &str) -> Command {
        let addresses = self.addresses();
        let rest = addresses.iter().fold(line.to_owned(), |line, (it, _)| line.replace(it, ""));
        let is_elsewhere = Regex::new(r"(tcp|ssl|https?)://\w|:\d{4}").unwrap().is_match(&rest);
        assert!(!is_elsewhere, "`{line}` names an address that is not this test's");
        let line =
            addresses.iter().fold(line.to_owned(), |line, (from, to)| line.replace(from, to));

        let (home, mut shell) = (self.folder.path(), Command::new("sh"));
        shell.args(["-c", &line]).current_dir(home).env_clear();
        shell
            .envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "TMPDIR"));
        shell.env(
            "PATH",
            format!("{}/target/release:{}", home.display(), env::var("PATH").unwrap()),
        );
        shell.env("POSTINO_URL", format!("http://{}", addresses[0].1));
        if let Some((password, address)) = self.database() {
            let (host, port) = address.split_once(':').unwrap();
            shell.envs([("PGHOST", host), ("PGPORT", port)]);
            shell.envs([("PGUSER", "postino"), ("PGPASSWORD", password)]);
        }
        shell.stdin(File::open(home.join("keyboard")).unwrap());
        shell
    }

    async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop(Signal::SIGTERM).await;
        }
    }

    /// Returns the banner.
    async fn serve(&mut self, line: &str) -> String {
        self.stop().await;
        let mut shell = self.shell(&format!("exec env {line}"));
        shell.envs([("POSTINO_LISTEN", ANY_PORT), ("POSTINO_ADMIN", ANY_PORT)]);
        self.server.insert(Server::spawn(shell, TempDir::new().unwrap())).banner.join("\n")
    }

    /// Returns whether it succeeded, and what it printed.
    async fn run(&mut self, step: &Step) -> (bool, String) {
        let (is_ok, printed) = if step.command().starts_with("postino serve") {
            (true, self.serve(&step.line).await)
        } else {
            if step.command().starts_with("postino store") {
                self.stop().await;
            } else if self.server.is_none() && self.database.is_none() {
                self.serve("postino serve").await;
            }
            let output = self.shell(&format!("exec 2>&1; {}", step.line)).output().unwrap();
            (output.status.success(), String::from_utf8(output.stdout).unwrap())
        };
        (is_ok, self.addresses().iter().fold(printed, |text, (to, from)| text.replace(from, to)))
    }
}

/// Of a command that is not run: its script must exist, or postino must know its flags.
fn is_spelt_right(step: &Step) -> bool {
    let words = shlex::split(step.command()).unwrap();
    let mut words =
        words.iter().map(String::as_str).take_while(|it| !it.starts_with(['&', '|', '>']));
    match words.next().unwrap_or_default() {
        "postino" => {
            Command::new(BINARY).args(words).arg("--help").output().unwrap().status.success()
        }
        script
            if ["scripts/", "benches/", "tests/", ".ci/"]
                .iter()
                .any(|it| script.starts_with(it)) =>
        {
            Path::new(ROOT).join(script).exists()
        }
        _ => true,
    }
}

#[tokio::test]
async fn the_manuals_commands_do_what_it_says() {
    assert!(fits("a b\nc\nd", "a …\n…") && !fits("a\nb", "a") && !fits("a\nb", "…b"));
    let (mut faults, mut unused, mut ran) = (Vec::new(), NOT_RUN.to_vec(), 0);
    for page in manual() {
        let mut terminal = Terminal::new(page.text.contains("db.example"));
        for steps in page.blocks().iter().map(Block::steps) {
            let has = |start: &str| steps.iter().any(|step| step.command().starts_with(start));
            unused.retain(|(start, _)| !has(start));
            let is_run = !NOT_RUN.iter().any(|(start, _)| has(start));
            for step in &steps {
                let mut fault =
                    |what: &str| faults.push(format!("{}: {}\n{what}", page.path, step.line));
                if !is_run {
                    if !is_spelt_right(step) {
                        fault("names a script or a flag that is not there");
                    }
                } else if !RUN.contains(&step.command().split(' ').next().unwrap()) {
                    fault("is in neither RUN nor NOT_RUN");
                } else {
                    let (is_ok, printed) = terminal.run(step).await;
                    let expected = step.prints.as_deref().unwrap_or("…");
                    if is_ok == expected.starts_with("postino: ") || !fits(&printed, expected) {
                        fault(&printed);
                    }
                    ran += 1;
                }
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
    assert!(unused.is_empty() && ran > 0, "the manual no longer has {unused:?}");
}
