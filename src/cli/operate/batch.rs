//! Sends the lines of a file in transactions, and knows how far it has come.

use super::{
    api::Api,
    failure::{Exit, Failure, Result},
    text::counted,
};
use crate::admin::api::JsonMessage;

const MESSAGES: usize = 2000;
const BYTES: usize = 2 << 20;

pub struct Batch<'a> {
    api: &'a Api,
    messages: Vec<JsonMessage>,
    lines: Vec<u64>,
    bytes: usize,
    /// How many messages the broker has confirmed.
    pub sent: u64,
    pub last_id: Option<String>,
    /// The first line after those that were confirmed.
    pub next_line: u64,
    /// The last line of a transaction that got no answer.
    pub doubtful_to: Option<u64>,
}

impl<'a> Batch<'a> {
    pub fn new(api: &'a Api, next_line: u64) -> Self {
        let (messages, lines, last_id, doubtful_to) = Default::default();
        Self { api, messages, lines, bytes: 0, sent: 0, last_id, next_line, doubtful_to }
    }

    pub fn push(&mut self, line: u64, message: JsonMessage, bytes: usize) -> Result {
        if self.messages.len() == MESSAGES || self.bytes + bytes > BYTES {
            self.flush()?;
        }
        self.messages.push(message);
        self.lines.push(line);
        self.bytes += bytes;
        Ok(())
    }

    pub fn flush(&mut self) -> Result {
        let (messages, lines) =
            (std::mem::take(&mut self.messages), std::mem::take(&mut self.lines));
        self.bytes = 0;
        self.send(&messages, &lines)
    }

    /// A refused transaction is halved, until the line that is to blame stands alone.
    fn send(&mut self, messages: &[JsonMessage], lines: &[u64]) -> Result {
        let Some(&last) = lines.last() else { return Ok(()) };
        let failure = match self.api.post("messages", &messages).and_then(|it| it.json::<Vec<_>>())
        {
            Ok(mut ids) => {
                self.sent += messages.len() as u64;
                (self.next_line, self.last_id) = (last + 1, ids.pop());
                return Ok(());
            }
            Err(failure) => failure,
        };
        match (failure.exit, lines.len() / 2) {
            (Exit::CutOff, _) => {
                self.doubtful_to = Some(last);
                Err(failure)
            }
            (Exit::Failed | Exit::NotFound, 0) => Err(failure.at_line(last)),
            (Exit::Failed | Exit::NotFound, half) => {
                self.send(&messages[..half], &lines[..half])?;
                self.send(&messages[half..], &lines[half..])
            }
            _ => Err(failure),
        }
    }

    pub fn how_far(&self, failure: Failure) -> Failure {
        let (next, sent) = (self.next_line, counted(self.sent, "message"));
        let failure = failure.and(format!("sent {sent}, up to before line {next}"));
        match self.doubtful_to {
            Some(last) => {
                failure.and(format!("lines {next} to {last} were either all sent or none"))
            }
            None => failure,
        }
    }
}
