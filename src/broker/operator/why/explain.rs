//! Turns the facts into findings. Pure.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::words::{self, messages, time, verb};
use crate::{
    backlog::{ConsumerKey, ConsumerState, Sighting, Terms},
    command::{
        Counters,
        reports::{ConsumerRow, Finding},
    },
    config::{Policy, WhenFull},
    message::{Destination, Message, Timestamp},
};

/// How many consumers or holders one finding names.
const NAMED: usize = 3;
/// A consumer that has had a message this recently is busy, not stuck.
const BUSY_MILLIS: u64 = 1000;
/// How much work the selectors may do for one answer: about 50 ms.
const SELECTOR_STEPS: usize = 40_000_000;

/// Of one queue or subscription.
pub struct Facts {
    pub name: String,
    pub now: Timestamp,
    pub is_about_one: bool,
    pub counters: Counters,
    pub bytes: u64,
    pub policy: Arc<Policy>,
    pub takers: Vec<Taker>,
    /// The first of them.
    pub waiting: Vec<Sighting>,
    /// How many messages in flight each has.
    pub held: BTreeMap<Holder, u64>,
}

pub struct Taker {
    pub state: ConsumerState,
    pub row: ConsumerRow,
    pub terms: Terms,
    /// Its connection has a transaction open.
    pub is_transacting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Branch {
        xid: String,
        is_prepared: bool,
    },
    /// Of this connection.
    Transaction(String),
    Consumer(ConsumerKey),
}

/// What keeps one waiting message back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    NoSelector,
    /// Only this consumer may have it, and does not take it.
    Exclusive(ConsumerKey),
    Group(ConsumerKey),
    FullWindows,
    Retry,
    None,
}

fn finding(cause: &str, sentences: impl IntoIterator<Item = String>) -> Finding {
    let sentences: Vec<_> = sentences.into_iter().map(|it| words::sentence(&it)).collect();
    Finding { cause: cause.into(), text: sentences.join(" ") }
}

pub fn backlog(facts: &Facts) -> Vec<Finding> {
    let Facts { name, counters, .. } = facts;
    let count = if facts.is_about_one { facts.waiting.len() as u64 } else { counters.waiting };
    let waits = match facts.is_about_one {
        true => "the message waits".into(),
        false => format!("{} {}", messages(count), verb(count, "waits", "wait")),
    };
    let mut findings = Vec::new();
    if counters.paused > 0 && (count > 0 || !facts.is_about_one) {
        findings.push(finding(
            "paused",
            [format!("{name} is paused, and {waits}"), "resume it".into()],
        ));
    }
    if count > 0 && facts.takers.is_empty() {
        findings.push(finding("no-consumer", [format!("{name} has no consumer, and {waits}")]));
    } else if counters.paused == 0 {
        findings.extend(waiting(facts));
    }
    let mut held: Vec<_> = facts.held.iter().collect();
    held.sort_by_key(|&(holder, count)| (matches!(holder, Holder::Consumer(_)), Reverse(count)));
    findings
        .extend(held.into_iter().take(2 * NAMED).filter_map(|(it, &n)| in_flight(facts, it, n)));
    findings.extend(limit(facts).filter(|_| !facts.is_about_one));
    findings
}

fn waiting(facts: &Facts) -> Vec<Finding> {
    let (mut by_obstacle, mut steps, mut judged) = (BTreeMap::new(), 0, 0);
    for sighting in &facts.waiting {
        by_obstacle.entry(obstacle(facts, sighting, &mut steps)).or_insert((sighting, 0)).1 += 1;
        judged += 1;
        if steps > SELECTOR_STEPS {
            break;
        }
    }
    let which = |first: &Sighting, count| {
        let id = &first.entry.message.id;
        match count {
            1 => format!("the message {id} in {}", facts.name),
            _ if judged >= facts.counters.waiting => {
                format!("{count} messages in {} (first {id})", facts.name)
            }
            _ => format!("{count} of the first {judged} messages in {} (first {id})", facts.name),
        }
    };
    let explained = by_obstacle.into_iter().take(3 * NAMED);
    explained
        .map(|(it, (first, count))| kept_back(facts, it, first, &which(first, count)))
        .collect()
}

fn obstacle(facts: &Facts, sighting: &Sighting, steps: &mut usize) -> Obstacle {
    if sighting.entry.marks.not_before > facts.now {
        return Obstacle::Retry;
    }
    let exclusive = facts.takers.iter().map(|it| &it.state).find(|it| it.is_exclusive);
    let (only, stalled) = match (exclusive, sighting.group_owner) {
        (Some(state), _) => (Some(state.key), Obstacle::Exclusive(state.key)),
        (None, Some(owner)) => (Some(owner), Obstacle::Group(owner)),
        (None, None) => (None, Obstacle::FullWindows),
    };
    let mut obstacle = Obstacle::NoSelector;
    for taker in facts.takers.iter().filter(|it| it.wants(sighting, steps)) {
        if taker.state.has_room && only.is_none_or(|only| only == taker.state.key) {
            return Obstacle::None;
        }
        obstacle = stalled;
    }
    obstacle
}

fn kept_back(facts: &Facts, obstacle: Obstacle, first: &Sighting, which: &str) -> Finding {
    let owner = |key| match facts.takers.iter().find(|it| it.state.key == key) {
        Some(owner) => owner.refusal(first).unwrap_or_else(|| owner.fullness(facts.now)),
        None => "the owner has closed, but a transaction still holds a message of the group".into(),
    };
    match obstacle {
        Obstacle::NoSelector => {
            let refusals = facts.takers.iter().take(NAMED).filter_map(|it| it.refusal(first));
            let lead = format!("no consumer's selector matches {which}");
            finding("no-selector-matches", [lead].into_iter().chain(refusals))
        }
        Obstacle::Exclusive(key) => {
            let lead =
                format!("only the exclusive consumer may have {which}, and it takes no more");
            finding("exclusive-stalled", [lead, owner(key)])
        }
        Obstacle::Group(key) => {
            let group = words::short(first.entry.message.group.as_deref().unwrap_or_default());
            let lead = format!(
                "only the owner of the group \"{group}\" may have {which}, and it takes no more"
            );
            finding("group-stalled", [lead, owner(key)])
        }
        Obstacle::FullWindows => {
            let mut full: Vec<_> =
                facts.takers.iter().filter(|it| it.wants(first, &mut 0)).collect();
            full.sort_by_key(|it| it.state.last_served);
            let is_busy =
                full.last().is_some_and(|it| it.state.last_served + BUSY_MILLIS > facts.now);
            let lead = format!("no consumer has room for {which}");
            let windows = full.iter().take(NAMED).map(|it| it.fullness(facts.now));
            let busy = is_busy
                .then(|| "if that keeps changing, they are only slower than the producers".into());
            finding("window-full", [lead].into_iter().chain(windows).chain(busy))
        }
        Obstacle::Retry => {
            let marks = first.entry.marks;
            let (wait, attempts) =
                (time(marks.not_before - facts.now), facts.policy.redelivery.attempts);
            let used = format!("it has used {} of its {attempts} attempts", marks.attempts);
            finding(
                "retry",
                [format!("delivery of {which} failed, and is tried again in {wait}"), used],
            )
        }
        Obstacle::None => {
            finding("moving", [format!("a consumer has room for {which}: nothing is stuck")])
        }
    }
}

impl Taker {
    fn name(&self) -> String {
        let ConsumerRow { connection, client_id, user, address, .. } = &self.row;
        format!("the consumer on {}", words::connection(connection, [client_id, user, address]))
    }

    fn wants(&self, Sighting { entry, .. }: &Sighting, steps: &mut usize) -> bool {
        *steps += 1;
        self.terms.admit(&entry.message, entry.marks.redeliveries(), steps)
    }

    /// Why it does not want the message, if it does not.
    fn refusal(&self, sighting: &Sighting) -> Option<String> {
        let (message, redeliveries) =
            (&sighting.entry.message, sighting.entry.marks.redeliveries());
        let clause = || words::mismatch(self.row.selector.as_deref()?, message, redeliveries);
        (!self.wants(sighting, &mut 0)).then(|| match clause() {
            Some(clause) => format!("for {}, {clause}", self.name()),
            None => format!("{} leaves out what its own connection sent", self.name()),
        })
    }

    fn fullness(&self, now: Timestamp) -> String {
        let (name, prefetch) = (self.name(), self.row.prefetch);
        let since = time(now.saturating_sub(self.state.last_served));
        match prefetch {
            _ if self.state.is_not_reading => format!("{name} has not read its socket for {since}"),
            0 => format!("{name} has no prefetch, and is not asking for a message"),
            _ => format!("{name} has had a full window (prefetch {prefetch}) for {since}"),
        }
    }
}

fn in_flight(facts: &Facts, holder: &Holder, count: u64) -> Option<Finding> {
    let what = format!("{} from {}", messages(count), facts.name);
    let Holder::Consumer(key) = holder else { return Some(in_transaction(holder, &what)) };
    let taker = facts.takers.iter().find(|it| it.state.key == *key)?;
    let (name, since) = (taker.name(), time(facts.now.saturating_sub(taker.state.last_served)));
    let last = format!("it last got one {since} ago");
    Some(match taker.is_transacting {
        true => finding(
            "open-transaction",
            [format!("{name} has {what}, and a transaction open that it has not committed"), last],
        ),
        false => finding(
            "unacknowledged",
            [
                format!(
                    "{name} has {what}, and has not acknowledged {}",
                    verb(count, "it", "them")
                ),
                last,
            ],
        ),
    })
}

/// Messages that were sent in a transaction.
pub fn unsent(holder: &Holder, count: u64) -> Finding {
    in_transaction(holder, &format!("{} that it sent", messages(count)))
}

fn in_transaction(holder: &Holder, what: &str) -> Finding {
    match holder {
        Holder::Branch { xid, is_prepared: true } => {
            let advice = "its transaction manager should finish it; if that is gone for good, resolve it by hand";
            finding(
                "prepared-transaction",
                [format!("the prepared XA branch {xid} holds {what}"), advice.into()],
            )
        }
        Holder::Branch { xid, .. } => finding(
            "open-transaction",
            [format!("the XA branch {xid} holds {what}, and has not been prepared")],
        ),
        Holder::Transaction(connection) => finding(
            "open-transaction",
            [format!("a transaction on {connection} holds {what}, and has not committed")],
        ),
        Holder::Consumer(_) => finding("unacknowledged", [format!("a consumer holds {what}")]),
    }
}

fn limit(Facts { name, counters, bytes, policy, .. }: &Facts) -> Option<Finding> {
    let limits = [(policy.max_messages, "messages"), (policy.max_bytes, "bytes")];
    let limits: Vec<_> =
        limits.iter().filter_map(|(it, unit)| Some(format!("{} {unit}", (*it)?))).collect();
    let (limits, count) = (limits.join(" or "), counters.waiting + counters.in_flight);
    let is_full = policy.is_exceeded(count + 1, bytes + bytes / count.max(1), 1);
    let text = match policy.when_full {
        WhenFull::DropOldest if counters.dropped > 0 => {
            format!(
                "{name} keeps only the newest {limits}, and has dropped {}",
                messages(counters.dropped)
            )
        }
        WhenFull::Wait if is_full => {
            format!("{name} has reached its limit of {limits}, so producers wait")
        }
        WhenFull::Refuse if is_full => {
            format!("{name} has reached its limit of {limits}, so sends are refused")
        }
        _ => return None,
    };
    Some(finding("limit", [text]))
}

pub fn disk_is_full() -> Finding {
    finding(
        "limit",
        [
            "the disk is nearly full, so sends are refused".into(),
            "consume, or free some of it".into(),
        ],
    )
}

pub fn scheduled(count: u64, is_all: bool, wait: u64) -> Finding {
    let (least, are) = (if is_all { "" } else { "at least " }, verb(count, "is", "are"));
    let next = format!("{} due in {}", verb(count, "it is", "the next is"), time(wait));
    finding("scheduled", [format!("{least}{} {are} scheduled", messages(count)), next])
}

pub fn no_subscription(topic: &Destination, published: u64) -> Finding {
    let so_far =
        format!("{} {} been published on it", messages(published), verb(published, "has", "have"));
    finding(
        "no-consumer",
        [format!("{topic} has no subscription, and keeps nothing for later ones"), so_far],
    )
}

/// `selectors` are of the topic's subscriptions, with their names.
pub fn unwanted(
    message: &Message,
    selectors: &[(String, String)],
    now: Timestamp,
) -> Option<Finding> {
    let clause = |(name, it): &(String, String)| {
        Some(format!("for {name}, {}", words::mismatch(it, message, 0)?))
    };
    let clauses: Vec<_> = selectors.iter().filter_map(clause).take(NAMED).collect();
    let ago = time(now.saturating_sub(message.arrival));
    let lead = format!(
        "no subscription's selector matched the message {}, published {ago} ago, so nobody got it",
        message.id
    );
    (!clauses.is_empty()).then(|| finding("no-selector-matches", [lead].into_iter().chain(clauses)))
}

pub fn nothing(
    name: &Destination,
    id: Option<&str>,
    dead_letters: &str,
    saw_all_schedules: bool,
) -> Finding {
    let Some(id) = id else {
        let lead = format!("{name} holds no message, so nothing is stuck");
        let doubt = "some may be scheduled for it: the broker has too many schedules to search now";
        return finding(
            "empty",
            [lead].into_iter().chain((!saw_all_schedules).then(|| doubt.into())),
        );
    };
    let fates = format!(
        "it has been consumed, has expired, is in queue://{dead_letters}, or was never sent"
    );
    finding("not-found", [format!("{name} does not hold {}", words::short(id)), fates])
}
