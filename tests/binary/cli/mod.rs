//! The operator's commands, each as a process against a broker of the test's own.

mod backups;
mod consuming;
mod files;
mod kills;
mod manual;
mod operating;
mod reaching;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    thread,
};

use nix::pty::{Winsize, openpty};
use serde_json::{Value as Json, json};

use crate::process::*;

/// How a command ended.
#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    bytes: Vec<u8>,
    err: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self { status: status.code(), bytes: stdout, err: String::from_utf8(stderr).unwrap() }
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    fn end(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        String::from_utf8(self.bytes).unwrap()
    }

    #[track_caller]
    fn fails(self, status: i32, words: &str) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.err);
        assert_says(&self.err, words);
        self
    }
}

fn json_lines(text: &str) -> Vec<Json> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Server {
    /// Any program, in the server's folder and with its URL.
    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("POSTINO_URL", format!("http://{}", self.admin));
        for name in ["USER", "PASSWORD", "CA", "CERTIFICATE", "KEY", "LOG"] {
            command.env_remove(format!("POSTINO_{name}"));
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    fn start_command(&self, line: &str) -> Child {
        self.command(line).stdin(Stdio::piped()).spawn().unwrap()
    }

    fn pipe(&self, input: &[u8], line: &str) -> Ran {
        let mut child = self.start_command(line);
        child.stdin.take().unwrap().write_all(input).unwrap();
        Ran::end(child)
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).ok()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Json {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// The texts that a queue or a subscription holds.
    #[track_caller]
    fn texts(&self, target: &str) -> Vec<String> {
        let messages = json_lines(&self.ok(&format!("browse {target} --all --json")));
        messages.iter().map(|it| it["body"]["text"].as_str().unwrap().into()).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Writes `numbered.jsonl`: texts that count from 0, with the number as a property.
    fn write_numbered(&self, count: usize, headers: Json) {
        let line = |number: usize| {
            let mut message = headers.clone();
            message["properties"] = json!({"n": number});
            message["body"] = json!({"text": number.to_string()});
            format!("{message}\n")
        };
        fs::write(self.path("numbered.jsonl"), (0..count).map(line).collect::<String>()).unwrap();
    }

    /// Returns the exit status, and all that the terminal was sent. `answer` is for a question.
    fn on_terminal(
        &self,
        line: &str,
        answer: impl Fn() -> &'static str + Send,
    ) -> (Option<i32>, String) {
        const END: &str = "(the end)";
        let size = Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let (user, mut terminal) = (File::from(pty.master), File::from(pty.slave));
        let watch = move || {
            let (mut bytes, mut screen) = (BufReader::new(&user).bytes(), Vec::new());
            // Other tests' processes may have inherited the terminal, so it need never close.
            while !screen.ends_with(END.as_bytes()) {
                screen.push(bytes.next().unwrap().unwrap());
                if screen.ends_with(b"[y/N] ") {
                    (&user).write_all(answer().as_bytes()).unwrap();
                }
            }
            String::from_utf8(screen).unwrap()
        };
        let [stdin, stdout, stderr] = [(); 3].map(|()| terminal.try_clone().unwrap());
        let mut command = self.command(line);
        command.env("TERM", "xterm").stdin(stdin).stdout(stdout).stderr(stderr);
        thread::scope(|scope| {
            let (screen, status) = (scope.spawn(watch), command.status());
            write!(terminal, "{END}").unwrap();
            (status.unwrap().code(), screen.join().unwrap())
        })
    }

    /// The URL of a proxy that carries so many bytes of each answer in turn, and then hangs up.
    fn cutting_proxy(&self, lengths: Vec<u64>) -> String {
        let (listener, admin) = (TcpListener::bind(ANY_PORT).unwrap(), self.admin);
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for length in lengths {
                let _ = carry(listener.accept().unwrap().0, admin, length);
            }
        });
        url
    }
}

fn carry(mut client: TcpStream, admin: SocketAddr, length: u64) -> io::Result<()> {
    let broker = TcpStream::connect(admin)?;
    let (mut from, mut to) = (client.try_clone()?, broker.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
    broker.peek(&mut [0])?;
    io::copy(&mut broker.take(length), &mut client)?;
    client.shutdown(Shutdown::Both)
}

fn numbers(range: impl Iterator<Item = usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
