//! Where poisoned and expired messages go, and how they come back.

use std::sync::Arc;

use super::{hub::Hub, journal::Job, routing::Parcel};
use crate::{
    backlog::Reason,
    config::Policy,
    message::{Destination, Message, MessageId, Value},
    store::{BacklogId, Entry},
};

const CAUSE: &str = "dlqDeliveryFailureCause";
const EXPIRATION: &str = "originalExpiration";
const DELIVERY_MODE: &str = "originalDeliveryMode";
const SUBSCRIPTION: &str = "originalSubscription";

/// Removes the entries from their backlog and stores their copies, as one.
pub fn job(
    hub: &Hub,
    (backlog, destination): (BacklogId, &Destination),
    policy: &Policy,
    discards: Vec<(Entry, Reason)>,
) -> Job {
    let mut job = Job::default();
    let mut registry = hub.registry();
    for (entry, reason) in discards {
        // A subscription may be to a pattern, and a queue may be fed by a topic.
        let origin = if destination.is_queue() { destination } else { &entry.message.destination };
        let queue = match reason {
            Reason::Expired => policy.expiry_queue.as_ref(),
            Reason::Poison(_) => Some(&policy.dead_letter_queue),
        };
        if let Some(queue) = queue.map(Destination::queue) {
            let target = registry.queue(&queue).id;
            job.parcels.push(Parcel::to(
                target,
                copy(hub, &entry.message, (backlog, origin), queue, &reason),
            ));
        }
        registry.advise_discarded(origin, &entry.message, &reason);
        job.removals.push((backlog, entry.ticket()));
    }
    job
}

fn copy(
    hub: &Hub,
    message: &Message,
    (backlog, origin): (BacklogId, &Destination),
    to: Destination,
    reason: &Reason,
) -> Arc<Message> {
    let cause = match reason {
        Reason::Expired => format!("Message Expired. Expiration:{}", message.expiration).into(),
        Reason::Poison(cause) => Value::String(cause.clone()),
    };
    let mut added = vec![(CAUSE, cause), (EXPIRATION, Value::Long(message.expiration as i64))];
    added.extend((!message.persistent).then(|| (DELIVERY_MODE, "NON_PERSISTENT".into())));
    added.extend((!origin.is_queue()).then(|| (SUBSCRIPTION, backlog.as_subscription().into())));
    // Other queues may dead-letter the same message, and a failover client rejects a repeated id.
    let is_shared = !message.destination.is_queue() || message.original_destination.is_some();
    Arc::new(Message {
        id: if is_shared { alias(hub, message) } else { message.id.clone() },
        destination: to,
        original_destination: Some(origin.clone()),
        persistent: true,
        expiration: 0,
        arrival: hub.now(),
        properties: message.properties.edited(&[], &added),
        ..message.clone()
    })
}

/// Another identity, which shows as the same `JMSMessageID`.
fn alias(hub: &Hub, message: &Message) -> MessageId {
    MessageId { text: Some(message.id.to_string().into()), ..hub.message_id() }
}

/// The subscription that a dead letter failed in.
#[cfg(feature = "admin")]
pub fn subscription(letter: &Message) -> Option<BacklogId> {
    BacklogId::of_subscription(letter.properties.get(SUBSCRIPTION)?.as_str()?)
}

/// A dead letter as it goes back to its origin. It stays persistent, and does not expire.
#[cfg(feature = "admin")]
pub fn revived(hub: &Hub, letter: &Message, origin: Destination) -> Message {
    Message {
        id: alias(hub, letter),
        destination: origin,
        original_destination: None,
        arrival: hub.now(),
        properties: letter
            .properties
            .edited(&[CAUSE, EXPIRATION, DELIVERY_MODE, SUBSCRIPTION], &[]),
        ..letter.clone()
    }
}

/// A message as an operator moves it. A dead letter keeps its origin, so that it can be retried.
#[cfg(feature = "admin")]
pub fn moved(hub: &Hub, message: &Message, from: &super::QueueHandle, to: Destination) -> Message {
    let (id, arrival) = (alias(hub, message), hub.now());
    let mut moved = Message { id, destination: to, arrival, ..message.clone() };
    if message.properties.get(CAUSE).is_some() {
        return moved;
    }
    moved.original_destination = Some(from.destination.clone());
    if !from.destination.is_queue() {
        moved.original_destination = Some(message.destination.clone());
        moved.properties =
            message.properties.edited(&[], &[(SUBSCRIPTION, from.id.as_subscription().into())]);
    }
    moved
}
