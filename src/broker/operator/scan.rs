//! Goes through a backlog a page at a time, for a browse and for all that picks by selector.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use actix_rt::task::spawn_blocking;

use super::{Operator, Pick};
use crate::{
    backlog::{Backlog, Ranges, Sighting, Whereabouts},
    broker::{connection::parse_selector, queue::QueueHandle},
    command::{Cause, Refusal},
    config::Permission,
    message::{Message, Timestamp},
    selector::Selector,
    store::{LANES, Position},
};

const STEP_BYTES: usize = 1 << 20;

/// A page ends after this long a search, or at this size, however few messages it has.
pub const PAGE_TIME: Duration = Duration::from_millis(100);
pub const PAGE_BYTES: usize = 16 << 20;

/// A message of a page.
pub struct Shown {
    pub message: Arc<Message>,
    /// A cursor for it alone.
    pub place: String,
    pub state: &'static str,
    pub redeliveries: u32,
    pub due: Option<Timestamp>,
}

pub struct Browsed {
    pub messages: Vec<Shown>,
    pub next: Option<String>,
}

pub struct Scan {
    queue: QueueHandle,
    pub left: Ranges<Position>,
    pub selector: Option<Arc<Selector>>,
}

impl Scan {
    /// Covers what a cursor has left of the backlog's `extent`.
    pub async fn start(
        queue: &QueueHandle,
        selector: Option<&str>,
        cursor: Option<&str>,
        extent: fn(&Backlog) -> Ranges<Position>,
    ) -> Result<Self, Refusal> {
        let selector = parse_selector(selector.unwrap_or_default().into()).await?;
        let mut left = queue.ask(extent).await?;
        if let Some(cursor) = cursor {
            left = read_cursor(cursor)?.iter().flat_map(|span| left.within(span)).collect();
        }
        Ok(Self { queue: queue.clone(), left, selector })
    }

    pub fn cursor(&self) -> Option<String> {
        (self.left.len() > 0).then(|| write_cursor(self.left.iter()))
    }

    /// The matches in the next stretch, which may be none. `None` at the end.
    pub async fn next(&mut self, now: Timestamp) -> Result<Option<Vec<Sighting>>, Refusal> {
        if self.left.len() == 0 {
            return Ok(None);
        }
        let (mut sightings, end) = self.queue.look(self.left.iter().collect(), STEP_BYTES).await?;
        self.left.remove(Position::START..end);
        sightings.retain(|it| !it.entry.message.is_expired(now));
        let sifted = sift(self.selector.clone(), sightings, |selector, it| {
            selector.matches(&it.entry.message, it.entry.marks.redeliveries())
        });
        sifted.await.map(Some)
    }
}

/// On another thread, since a selector can be slow.
pub async fn sift<T: Send + 'static>(
    selector: Option<Arc<Selector>>,
    mut items: Vec<T>,
    matches: fn(&Selector, &T) -> bool,
) -> Result<Vec<T>, Refusal> {
    let Some(selector) = selector else { return Ok(items) };
    let sifted = spawn_blocking(move || {
        items.retain(|item| matches(&selector, item));
        items
    });
    sifted.await.map_err(|error| Cause::Closed.because(error.to_string()))
}

impl Operator {
    /// Up to `limit` messages, waiting or in flight, in the order of delivery.
    pub async fn browse(
        &self,
        Pick { target, selector, cursor, .. }: Pick<'_>,
        limit: usize,
    ) -> Result<Browsed, Refusal> {
        let queue = self.backlog(target, Permission::Browse)?.queue;
        let mut scan = Scan::start(&queue, selector, cursor, Backlog::extent).await?;
        let (began, now, mut messages, mut bytes) = (Instant::now(), self.now(), Vec::new(), 0);
        while began.elapsed() < PAGE_TIME {
            let before = scan.left.clone();
            let Some(sightings) = scan.next(now).await? else { break };
            for Sighting { mut entry, whereabouts, .. } in sightings {
                if messages.len() >= limit || bytes >= PAGE_BYTES {
                    let next = Some(write_cursor(before.from(entry.position)));
                    return Ok(Browsed { messages, next });
                }
                queue.put_name_on(&mut entry.message);
                bytes += entry.message.size_to_show();
                messages.push(Shown {
                    place: write_cursor([entry.position.alone()]),
                    state: if whereabouts == Whereabouts::Waiting {
                        "waiting"
                    } else {
                        "in-flight"
                    },
                    redeliveries: entry.marks.redeliveries(),
                    due: Some(entry.marks.not_before).filter(|&time| time > now),
                    message: entry.message,
                });
            }
        }
        Ok(Browsed { messages, next: scan.cursor() })
    }
}

/// Spans of numbers in hexadecimal, as `1-5.a-c`.
pub fn write_numbers(spans: impl IntoIterator<Item = (u64, u64)>) -> String {
    let spans: Vec<_> = spans.into_iter().map(|(from, to)| format!("{from:x}-{to:x}")).collect();
    spans.join(".")
}

pub fn read_numbers(cursor: &str) -> Result<Vec<(u64, u64)>, Refusal> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    let span =
        |text| str::split_once(text, '-').and_then(|(from, to)| number(from).zip(number(to)));
    cursor.splitn(LANES, '.').map(span).collect::<Option<_>>().ok_or_else(bad_cursor)
}

pub fn bad_cursor() -> Refusal {
    Cause::OutOfOrder.because("that is no cursor: pass the `next` or `place` of an answer")
}

fn write_cursor(spans: impl IntoIterator<Item = std::ops::Range<Position>>) -> String {
    write_numbers(spans.into_iter().map(|span| (span.start.0, span.end.0)))
}

fn read_cursor(cursor: &str) -> Result<Ranges<Position>, Refusal> {
    Ok(read_numbers(cursor)?.into_iter().map(|(from, to)| Position(from)..Position(to)).collect())
}
