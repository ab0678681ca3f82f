//! `postino send`.

use std::{
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use humantime::parse_duration;
use serde_json::{Value as Json, json};

use super::{
    Task,
    api::Api,
    batch::Batch,
    failure::{Exit, Result, cannot},
    files::{self, LONGEST, Lines},
    target::{in_full, not_blank},
    terminal::{Out, note},
    text::counted,
};
use crate::{
    admin::api::{JsonBody, JsonMessage},
    config::Clock,
};

#[derive(clap::Args)]
pub struct Sending {
    /// A queue's name, or topic://NAME.
    #[arg(value_parser = not_blank)]
    destination: String,

    /// A message each, sent all or none. Without any, the body is read from stdin.
    #[arg(conflicts_with_all = ["file", "lines"])]
    text: Vec<String>,

    /// Reads the body from this file.
    #[arg(long, short)]
    file: Option<PathBuf>,

    /// Sends each line that is not blank as a message, as it comes.
    #[arg(long)]
    lines: bool,

    /// Sends bytes messages instead of text.
    #[arg(long)]
    bytes: bool,

    /// A string, or with :TYPE a bool, byte, short, int, long, float or double; repeatable.
    #[arg(long, short, value_name = "NAME[:TYPE]=VALUE", value_parser = property)]
    property: Vec<(String, Json)>,

    /// From 0 to 9 [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=9))]
    priority: Option<u8>,

    /// It expires this long after it is sent, such as 90s or 2h.
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    ttl: Option<Duration>,

    /// It is not delivered until this long after it is sent.
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    delay: Option<Duration>,

    /// It skips the disk, and is lost if the broker stops.
    #[arg(long)]
    non_persistent: bool,

    /// The JMSCorrelationID.
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,

    /// The JMSReplyTo.
    #[arg(long, value_name = "DESTINATION", value_parser = not_blank)]
    reply_to: Option<String>,

    /// The JMSType.
    #[arg(long = "type", value_name = "NAME")]
    jms_type: Option<String>,

    /// The JMSXGroupID.
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    group: Option<String>,
}

/// As a property, one of these would have no effect.
const HEADERS: [(&str, &str); 5] = [
    ("JMSXGroupID", "group"),
    ("JMSPriority", "priority"),
    ("JMSCorrelationID", "correlation-id"),
    ("JMSReplyTo", "reply-to"),
    ("JMSType", "type"),
];

fn property(text: &str) -> Result<(String, Json), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = parts.ok_or("write NAME=VALUE, or NAME:TYPE=VALUE")?;
    let (name, kind) = name.rsplit_once(':').unwrap_or((name, "string"));
    if let Some((_, flag)) = HEADERS.iter().find(|(header, _)| *header == name) {
        return Err(format!("that is a header: set it with --{flag}"));
    }
    let fits = match kind {
        "string" => return Ok((name.into(), value.into())),
        "bool" | "boolean" => {
            let truth: bool = value.parse().map_err(|_| "a bool is true or false")?;
            return Ok((name.into(), truth.into()));
        }
        "byte" => value.parse::<i8>().is_ok(),
        "short" => value.parse::<i16>().is_ok(),
        "int" => value.parse::<i32>().is_ok(),
        "long" => value.parse::<i64>().is_ok(),
        "float" | "double" => value.parse::<f64>().is_ok(),
        _ => {
            return Err(
                "the types are string, bool, byte, short, int, long, float and double".into()
            );
        }
    };
    if fits { Ok((name.into(), json!({kind: value}))) } else { Err(format!("it is no {kind}")) }
}

impl Task for Sending {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let path = self.file.as_deref().unwrap_or(Path::new("-"));
        if self.text.is_empty() && files::is_standard(path) && io::stdin().is_terminal() {
            note("Type what to send. Ctrl-D ends it.");
        }
        let (count, last_id) = if self.lines {
            let mut batch = Batch::new(api, 1);
            let lines = Lines::new(files::as_text(files::open(path)?));
            self.send_lines(lines, &mut batch).map_err(|failure| batch.how_far(failure))?;
            (batch.sent, batch.last_id)
        } else {
            let mut bodies: Vec<_> = self.text.iter().map(|text| self.body(text.clone())).collect();
            if bodies.is_empty() {
                bodies.push(self.read_body(path)?);
            }
            send_together(api, bodies.into_iter().map(|body| self.message(body)).collect())?
        };
        let id = last_id.as_ref().filter(|_| count == 1).map(|id| format!(" as {id}"));
        let (messages, to) = (counted(count, "message"), in_full(&self.destination));
        let sentence = format!("Sent {messages} to {to}{}", id.unwrap_or(".".into()));
        out.result(sentence, json!({"count": count, "last_id": last_id}))
    }
}

fn send_together(api: &Api, messages: Vec<JsonMessage>) -> Result<(u64, Option<String>)> {
    match api.post("messages", &messages).and_then(|answer| answer.json::<Vec<_>>()) {
        Ok(mut ids) => Ok((ids.len() as u64, ids.pop())),
        Err(it) if it.exit == Exit::CutOff => Err(it.and("it may or may not have been sent")),
        Err(failure) => Err(failure),
    }
}

impl Sending {
    fn send_lines(&self, mut lines: Lines<impl Read>, batch: &mut Batch) -> Result {
        let properties = json!(self.property).to_string().len();
        while let Some(line) = lines.next() {
            let (number, text) = line.or_else(|failure| batch.flush().and(Err(failure)))?;
            let bytes = text.len() + properties;
            batch.push(number, self.message(self.body(text)), bytes)?;
            if !lines.has_one_at_hand() {
                batch.flush()?;
            }
        }
        batch.flush()
    }

    fn body(&self, text: String) -> JsonBody {
        if self.bytes {
            JsonBody::Bytes(BASE64_STANDARD.encode(text))
        } else {
            JsonBody::Text(text)
        }
    }

    fn read_body(&self, path: &Path) -> Result<JsonBody> {
        let (mut file, mut bytes) = (files::open(path)?.take(LONGEST), Vec::new());
        let read = match self.bytes {
            true => file.read_to_end(&mut bytes),
            false => files::as_text(&mut file).read_to_end(&mut bytes),
        };
        read.map_err(cannot("read", path))?;
        if file.limit() == 0 {
            return Err(Exit::Failed.because("a body of 1 GiB or more is too large to send"));
        }
        if self.bytes {
            return Ok(JsonBody::Bytes(BASE64_STANDARD.encode(bytes)));
        }
        let not_text = "the body is not UTF-8 text: add --bytes to send it as it is";
        String::from_utf8(bytes).map(JsonBody::Text).map_err(|_| Exit::Failed.because(not_text))
    }

    fn message(&self, body: JsonBody) -> JsonMessage {
        let now = Clock::default().now();
        let after = |wait: Option<Duration>| {
            let millis = wait.filter(|wait| !wait.is_zero())?.as_millis().max(1);
            Some((u128::from(now) + millis).min(i64::MAX as u128) as u64)
        };
        JsonMessage {
            destination: Some(self.destination.clone()),
            reply_to: self.reply_to.clone(),
            correlation_id: self.correlation_id.clone(),
            jms_type: self.jms_type.clone(),
            group: self.group.clone(),
            persistent: Some(!self.non_persistent),
            priority: self.priority,
            timestamp: Some(now),
            expiration: after(self.ttl),
            delivery_time: after(self.delay),
            properties: self.property.iter().cloned().collect(),
            body,
            ..JsonMessage::default()
        }
    }
}
