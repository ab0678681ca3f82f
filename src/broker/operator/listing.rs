//! Lists and figures.

use std::{ops::Range, sync::atomic::Ordering::Relaxed};

use futures::future::{join_all, try_join_all};

use super::{Operator, Target};
use crate::{
    broker::{hub::Hub, queue::QueueHandle, registry::Backlogged},
    command::{
        Counters, Refusal,
        reports::{BranchRow, ConnectionRow, ConsumerRow, Details, Status, SubscriptionRow},
    },
    config::Permission,
    message::{Destination, Timestamp},
    selector::without_prefix,
    store::{BacklogId, Position, Read, Shelf},
};

const LISTED_CONSUMERS: usize = 1000;
const LISTED_DESTINATIONS: usize = 10;

/// How much a queue or a subscription holds.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    pub bytes: u64,
    /// When its oldest message arrived.
    pub oldest: Option<Timestamp>,
}

impl Operator {
    /// The caller knows where the broker listens.
    pub fn status(&self, listeners: Vec<String>) -> Status {
        let (hub, destinations) = (&self.hub, self.destinations());
        let count = |is_queue| {
            let is_one =
                |it: &Destination| it.is_queue() == is_queue && (is_queue || !it.is_pattern());
            destinations.iter().filter(|(name, _)| is_one(name)).count() as u64
        };
        let add = |sum: Counters, (_, more): &(_, Counters)| sum.zip(*more, u64::wrapping_add);
        let subscriptions = self.subscriptions_named().len() as u64;
        let connections = hub.registry().connection_count() as u64;
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            broker_id: hub.broker_id.to_string(),
            started: hub.started,
            now: hub.now(),
            user: self.identity.user().map(|name| name.to_string()),
            listeners,
            queues: count(true),
            topics: count(false),
            subscriptions,
            connections,
            in_doubt: hub.branches(|all| all.in_doubt().len()) as u64,
            totals: destinations.iter().fold(Counters::default(), add),
            memory_bytes: hub.memory.load(Relaxed) as u64,
            memory_limit_bytes: hub.settings.limits.memory_bytes as u64,
            disk_is_full: !hub.store.has_room(0, Shelf::Kept),
        }
    }

    /// In no order.
    pub fn destinations(&self) -> Vec<(Destination, Counters)> {
        let mut all = self.hub.registry().counters();
        all.retain(|(name, _)| self.may(Permission::Browse, name));
        all
    }

    /// The durable and shared ones, or all that a topic feeds. In no order.
    pub fn subscriptions(&self, topic: Option<&str>) -> Result<Vec<SubscriptionRow>, Refusal> {
        Ok(match topic.map(super::managing::topic) {
            Some(topic) => self
                .target(&topic.to_string(), Permission::Browse)?
                .backlogs()
                .iter()
                .map(row)
                .collect(),
            None => self.subscriptions_named().iter().map(row).collect(),
        })
    }

    fn subscriptions_named(&self) -> Vec<Backlogged> {
        let mut all: Vec<_> = self.hub.registry().named_subscriptions().collect();
        all.retain(|it| self.may(Permission::Browse, &it.destination));
        all
    }

    pub fn connections(&self) -> Result<Vec<ConnectionRow>, Refusal> {
        self.check_admin().map(|()| self.hub.registry().connection_rows())
    }

    pub fn branches(&self) -> Result<Vec<BranchRow>, Refusal> {
        self.check_admin()?;
        let mut prepared = self.hub.branches(|all| all.work());
        prepared.retain(|work| work.is_prepared);
        let registry = self.hub.registry();
        let rows = prepared.into_iter().map(|work| {
            let sources = work.acks.iter().filter_map(|(id, _)| registry.backlog(*id));
            let mut names: Vec<_> = work.sends.iter().map(|it| &it.destination).collect();
            names.extend(sources.map(|queue| &queue.destination));
            names.sort();
            names.dedup();
            BranchRow {
                xid: work.xid.to_string(),
                sends: work.sends.len() as u64,
                acks: work.acks.len() as u64,
                destinations: names
                    .iter()
                    .take(LISTED_DESTINATIONS)
                    .map(|it| it.to_string())
                    .collect(),
            }
        });
        Ok(rows.collect())
    }

    pub async fn details(&self, target: &str) -> Result<Details, Refusal> {
        let target = self.target(target, Permission::Browse)?;
        let queues = || target.backlogs().iter().map(|it| &it.queue);
        // A subscription may end meanwhile.
        let states = join_all(queues().map(|queue| queue.ask(|it| it.consumer_states()))).await;
        let depths = join_all(queues().map(|queue| depth(&self.hub, queue))).await;
        let registry = self.hub.registry();
        let states = states.iter().flatten().flatten().take(LISTED_CONSUMERS);
        let (name, subscription, counters) = match &target {
            Target::Backlog(it) => {
                (it.target(), (!it.destination.is_queue()).then(|| row(it)), it.queue.counters())
            }
            Target::Topic(name, _) => (name.to_string(), None, registry.counters_of(name)),
        };
        Ok(Details {
            target: name,
            subscription,
            counters,
            bytes: depths.iter().flatten().map(|it| it.bytes).sum(),
            oldest: depths.iter().flatten().filter_map(|it| it.oldest).min(),
            consumer_list: states
                .filter_map(|state| registry.consumer_row(state))
                .map(listed)
                .collect(),
        })
    }

    /// Of a queue or a subscription that the user may see.
    pub async fn depth(&self, target: &str) -> Result<Depth, Refusal> {
        let name = super::destination(target);
        let queue = {
            let registry = self.hub.registry();
            let subscription =
                BacklogId::of_subscription(target).and_then(|id| registry.backlog(id)).cloned();
            subscription.or_else(|| Some(registry.find_queue(&name)?.queue))
        };
        let queue = queue.ok_or_else(|| super::missing(target))?;
        self.identity.check(Permission::Browse, &queue.destination)?;
        depth(&self.hub, &queue).await
    }
}

async fn depth(hub: &Hub, queue: &QueueHandle) -> Result<Depth, Refusal> {
    let (bytes, lanes) = queue
        .ask(|backlog| {
            let extent = backlog.extent();
            let lanes = extent.iter().map(|span| (backlog.arrival(span.start), span));
            (backlog.bytes(), lanes.collect::<Vec<_>>())
        })
        .await?;
    let heads = lanes.into_iter().map(async |(known, span)| match known {
        Some(_) => Ok(known),
        None => first_arrival(hub, queue, span).await,
    });
    Ok(Depth { bytes, oldest: try_join_all(heads).await?.into_iter().flatten().min() })
}

/// Of a lane whose head is on disk. The time is stored with the body, so it is remembered for as
/// long as the store's index has that message.
async fn first_arrival(
    hub: &Hub,
    queue: &QueueHandle,
    span: Range<Position>,
) -> Result<Option<Timestamp>, Refusal> {
    let lane = span.start.lane();
    let known = queue.heads.lock().get(&lane).copied().filter(|(at, _)| span.contains(at));
    if let Some((position, arrival)) = known {
        let spans = vec![position.alone()];
        let count = Read { backlog: queue.id, spans, max_bytes: 1, expired_by: Some(0) };
        if hub.store.read(count).await.passed > 0 {
            return Ok(Some(arrival));
        }
    }
    let (first, _) = queue.look(vec![span], 1).await?;
    let head = first.first().map(|it| (it.entry.position, it.entry.message.arrival));
    queue.heads.lock().extend(head.map(|head| (lane, head)));
    Ok(head.map(|(_, arrival)| arrival))
}

fn listed(row: ConsumerRow) -> ConsumerRow {
    ConsumerRow { selector: row.selector.as_deref().map(|it| without_prefix(it).into()), ..row }
}

pub(super) fn row(subscription: &Backlogged) -> SubscriptionRow {
    let named = subscription.named.as_ref().map(|(it, _)| it);
    SubscriptionRow {
        target: subscription.target(),
        topic: subscription.destination.to_string(),
        name: named.map(|it| it.name.to_string()),
        client_id: named.and_then(|it| it.client_id.as_deref()).map(String::from),
        selector: named.and_then(|it| it.selector.as_deref()).map(|it| without_prefix(it).into()),
        durable: subscription.named.as_ref().is_some_and(|(_, durable)| *durable),
        shared: named.is_some_and(|it| it.shared),
        no_local: named.is_some_and(|it| it.no_local),
        counters: subscription.queue.counters(),
    }
}
