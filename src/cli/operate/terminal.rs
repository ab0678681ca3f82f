//! Results go to stdout; notes, questions and progress go to stderr.

use std::{
    borrow::Cow,
    io::{self, BufWriter, IsTerminal, Stdout, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::{
    failure::{Exit, Result, unwritten},
    text::{escaped, escaped_json},
};

pub struct Out {
    pub wants_json: bool,
    pub is_terminal: bool,
    writer: BufWriter<Stdout>,
}

impl Out {
    pub fn with(wants_json: bool, work: impl FnOnce(&mut Self) -> Result) -> Result {
        let (is_terminal, writer) = (io::stdout().is_terminal(), BufWriter::new(io::stdout()));
        let mut out = Self { wants_json, is_terminal, writer };
        work(&mut out).and(out.flush())
    }

    pub fn exact(&mut self, bytes: &[u8]) -> Result {
        self.writer.write_all(bytes).map_err(unwritten)
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> Result {
        writeln!(self.writer, "{}", escaped(text.as_ref())).map_err(unwritten)
    }

    /// As one line.
    pub fn json(&mut self, value: &impl Serialize) -> Result {
        let json = serde_json::to_string(value).expect("answers are plain data");
        let json = if self.is_terminal { escaped_json(&json) } else { json.as_str().into() };
        writeln!(self.writer, "{json}").map_err(unwritten)
    }

    /// What a command has done, in the form that was asked for.
    pub fn result(&mut self, sentence: String, json: serde_json::Value) -> Result {
        if self.wants_json { self.json(&json) } else { self.line(sentence) }
    }

    pub fn flush(&mut self) -> Result {
        self.writer.flush().map_err(unwritten)
    }
}

/// Nobody may be reading, and the exit status still counts.
pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", escaped(text.as_ref()));
}

#[derive(clap::Args)]
pub struct Consent {
    /// Goes ahead without asking.
    #[arg(long, short)]
    pub yes: bool,
}

impl Consent {
    /// `deed` completes "This would", as in "delete 3 messages".
    pub fn ask(&self, deed: &str) -> Result {
        if self.yes {
            return Ok(());
        }
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            return Err(Exit::Usage.because(format!("this would {deed}: add --yes to go ahead")));
        }
        let mut answer = String::new();
        let asked = write!(io::stderr(), "This would {}. Go ahead? [y/N] ", escaped(deed));
        let answered = asked.and_then(|()| io::stdin().read_line(&mut answer));
        match &*answer.trim().to_lowercase() {
            "y" | "yes" if answered.is_ok() => Ok(()),
            _ => Err(Exit::Failed.because("nothing was changed")),
        }
    }
}

/// What a progress bar counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Messages,
    Bytes,
    Nothing,
}

/// It shows only on a terminal, and is wiped when it is dropped.
pub fn progress(
    doing: impl Into<Cow<'static, str>>,
    unit: Unit,
    total: Option<u64>,
) -> ProgressBar {
    let template = match (unit, total) {
        (Unit::Messages, None) => "{spinner} {msg} {human_pos} messages",
        (Unit::Messages, Some(_)) => "{msg} {wide_bar} {human_pos} of {human_len}, {eta} left",
        (Unit::Nothing, _) => "{spinner} {msg}",
        (Unit::Bytes, None) => "{spinner} {msg} {bytes}",
        (Unit::Bytes, Some(_)) => "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left",
    };
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
