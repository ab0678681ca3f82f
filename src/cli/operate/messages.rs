//! `browse`, `schedules` and `tail`: messages are shown, and stay where they are.

use std::io::{BufRead, BufReader};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{
    Task,
    api::{Api, cut_off, understand},
    failure::Result,
    table,
    target::{Filter, Target, in_full, not_blank},
    terminal::{Out, note},
    text::{counted, escaped_lines, or_dash, shortened, size, time},
};
use crate::admin::api::{Browsing, JsonBody, JsonMessage, Page, Tailed, Tailing};

const PAGE: usize = 5000;
/// How much of a body or of the properties a row shows, in characters.
const GLIMPSE: usize = 60;
const GLIMPSE_BYTES: usize = 4 * GLIMPSE;

/// Hands over each page, up to `most` messages. Returns whether more may follow.
pub fn page_through(
    api: &Api,
    (path, mut browsing): (&str, Browsing),
    mut most: usize,
    mut take: impl FnMut(Vec<JsonMessage>) -> Result,
) -> Result<bool> {
    while most > 0 {
        browsing.limit = Some(most.min(PAGE));
        let Page { messages, next } = api.get(path, &browsing)?.json()?;
        most = most.saturating_sub(messages.len());
        take(messages)?;
        let Some(next) = next else { return Ok(false) };
        browsing.cursor = Some(next);
    }
    Ok(true)
}

#[derive(clap::Args)]
struct View {
    #[command(flatten)]
    filter: Filter,

    /// Shows every header and property, and the whole body.
    #[arg(long)]
    full: bool,
}

impl View {
    fn is_brief(&self, out: &Out) -> bool {
        !(self.full || out.wants_json)
    }

    fn body_bytes(&self, out: &Out) -> Option<usize> {
        self.is_brief(out).then_some(GLIMPSE_BYTES)
    }
}

#[derive(clap::Args)]
struct Pages {
    #[command(flatten)]
    view: View,

    /// Shows at most so many.
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,

    /// Shows them all.
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Pages {
    /// `heads` and `cells` are for the columns between the id and the content.
    fn show(
        self,
        (api, out): (&Api, &mut Out),
        (path, target): (&str, String),
        heads: &[&str],
        cells: impl Fn(&JsonMessage) -> Vec<String>,
    ) -> Result {
        let (selector, body_bytes) = (self.view.filter.selector(), self.view.body_bytes(out));
        let browsing = Browsing { target, selector, body_bytes, ..Browsing::default() };
        let heads = [&["ID"], heads, &["PROPERTIES", "BODY"]].concat();
        let (is_brief, mut rows) = (self.view.is_brief(out), Vec::new());
        let most = if self.all { usize::MAX } else { self.limit };
        let has_more = page_through(api, (path, browsing), most, |page| {
            if !is_brief {
                return page.iter().try_for_each(|message| whole(out, message));
            }
            // A table at a time, so that memory does not grow with the queue.
            if rows.len() >= PAGE && !page.is_empty() {
                table::print(out, &heads, rows.drain(..))?;
            }
            rows.extend(page.iter().map(|message| row(message, cells(message))));
            Ok(())
        })?;
        if is_brief {
            table::print(out, &heads, rows)?;
        }
        if has_more {
            out.flush()?;
            note(format!("These are the first {most}: --limit or --all shows any others."));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Browse {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    pages: Pages,
}

impl Task for Browse {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let source = ("messages", self.target.resolve(api)?.target);
        self.pages.show((api, out), source, &["ARRIVED", "STATE", "PRIORITY"], |message| {
            let stored = message.stored.clone().unwrap_or_default();
            let priority = or_dash(message.priority.map(|it| it.to_string()));
            vec![time(stored.arrival), stored.state, priority]
        })
    }
}

#[derive(clap::Args)]
pub struct Schedules {
    /// Only those for this queue, topic://NAME or pattern.
    #[arg(value_parser = not_blank)]
    destination: Option<String>,

    #[command(flatten)]
    pages: Pages,
}

impl Task for Schedules {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let source = ("schedules", self.destination.as_deref().map(in_full).unwrap_or_default());
        self.pages.show((api, out), source, &["DUE", "DESTINATION"], |message| {
            let due = message.stored.as_ref().and_then(|stored| stored.due);
            vec![or_dash(due.map(time)), or_dash(message.destination.clone())]
        })
    }
}

#[derive(clap::Args)]
pub struct Tail {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    view: View,

    /// Ends after so many.
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<u64>,
}

impl Task for Tail {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let source = self.target.resolve(api)?;
        let (selector, body_bytes) = (self.view.filter.selector(), self.view.body_bytes(out));
        let stream = api.get("tail", &Tailing { target: source.target, selector, body_bytes })?;
        note(format!("Watching {}. Ctrl-C ends it.", source.label));
        let (mut lines, mut shown) = (BufReader::new(stream.stream()).lines(), 0);
        while self.count.is_none_or(|count| shown < count) {
            let line = lines.next().ok_or_else(|| cut_off("the broker ended the tail"))?;
            let line = line.map_err(cut_off)?;
            if line.trim().is_empty() {
                continue;
            }
            let message = match understand(line.as_bytes())? {
                Tailed::Message(message) => message,
                Tailed::Missed(count) => {
                    note(format!("Missed {} that came too fast.", counted(count, "message")));
                    continue;
                }
            };
            if self.view.is_brief(out) {
                let sent = or_dash(message.timestamp.filter(|&it| it > 0).map(time));
                out.line(row(&message, vec![sent]).join("  "))?;
            } else {
                whole(out, &message)?;
            }
            out.flush()?;
            shown += 1;
        }
        Ok(())
    }
}

fn row(message: &JsonMessage, middle: Vec<String>) -> Vec<String> {
    let properties = message.properties.iter().map(|(name, value)| format!("{name}={value}"));
    let properties = properties.reduce(|all, one| all + " " + &one);
    let bytes = message.stored.as_ref().map(|stored| stored.body_bytes);
    let content = [or_dash(properties), body(&message.body, bytes)];
    let content = content.map(|text| shortened(text, GLIMPSE));
    [or_dash(message.id.clone())].into_iter().chain(middle).chain(content).collect()
}

/// `whole_bytes` is its size before any cut.
fn body(it: &JsonBody, whole_bytes: Option<u64>) -> String {
    let binary = |kind, base64: &str| {
        let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
        let of = whole_bytes.map(|bytes| format!(", {}", size(bytes))).unwrap_or_default();
        format!("({kind}{of}) {}", bytes.escape_ascii())
    };
    match it {
        JsonBody::Empty => "(empty)".into(),
        JsonBody::Text(text) => text.clone(),
        JsonBody::Bytes(base64) => binary("bytes", base64),
        JsonBody::Object(base64) => binary("Java object", base64),
        JsonBody::Map(entries) => format!("(map) {}", json!(entries)),
        JsonBody::Stream(items) => format!("(stream) {}", json!(items)),
        JsonBody::Cut(start) => body(start, whole_bytes) + "…",
        JsonBody::Unreadable(why) => format!("(unreadable: {why})"),
    }
}

fn whole(out: &mut Out, it: &JsonMessage) -> Result {
    if out.wants_json {
        return out.json(it);
    }
    let stored = it.stored.as_ref();
    let headers = [
        ("id", it.id.clone()),
        ("destination", it.destination.clone()),
        ("came from", it.original_destination.clone()),
        ("state", stored.map(|it| it.state.clone())),
        ("due", stored.and_then(|it| it.due).map(time)),
        ("redeliveries", stored.map(|it| it.redeliveries.to_string())),
        ("sent", it.timestamp.filter(|&it| it > 0).map(time)),
        ("expires", it.expiration.map(time)),
        ("priority", it.priority.map(|it| it.to_string())),
        ("persistent", it.persistent.map(|it| it.to_string())),
        ("type", it.jms_type.clone()),
        ("correlation id", it.correlation_id.clone()),
        ("reply to", it.reply_to.clone()),
        ("group", it.group.clone()),
        ("group sequence", it.group_sequence.map(|it| it.to_string())),
        ("user", it.user.clone()),
    ];
    let properties = it.properties.iter();
    let properties =
        properties.map(|(name, value)| ("property", Some(format!("{name} = {value}"))));
    table::facts(out, &headers.into_iter().chain(properties).collect::<Vec<_>>())?;
    // Indented, so that no body can pass for another message's headers.
    let body = escaped_lines(&body(&it.body, None)).replace('\n', "\n    ");
    out.exact(format!("\n    {body}\n\n").as_bytes())
}
