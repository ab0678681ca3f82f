//! Where poisoned and expired messages go.

use std::sync::Arc;

use super::{hub::Hub, journal::Job, routing::Parcel};
use crate::{
    backlog::Reason,
    config::Policy,
    message::{Destination, Message, MessageId, Value},
    store::{BacklogId, Entry},
};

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
            job.parcels.push(Parcel::to(target, copy(hub, &entry.message, origin, queue, &reason)));
        }
        registry.advise_discarded(origin, &entry.message, &reason);
        job.removals.push((backlog, entry.ticket()));
    }
    job
}

fn copy(
    hub: &Hub,
    message: &Message,
    origin: &Destination,
    to: Destination,
    reason: &Reason,
) -> Arc<Message> {
    let cause = match reason {
        Reason::Expired => format!("Message Expired. Expiration:{}", message.expiration).into(),
        Reason::Poison(cause) => Value::String(cause.clone()),
    };
    let mut added = vec![
        ("dlqDeliveryFailureCause", cause),
        ("originalExpiration", Value::Long(message.expiration as i64)),
    ];
    added.extend((!message.persistent).then(|| ("originalDeliveryMode", "NON_PERSISTENT".into())));
    // Other queues may dead-letter the same message, and a failover client rejects a repeated id.
    let is_shared = !message.destination.is_queue() || message.original_destination.is_some();
    let alias = || MessageId { text: Some(message.id.to_string().into()), ..hub.message_id() };
    Arc::new(Message {
        id: if is_shared { alias() } else { message.id.clone() },
        destination: to,
        original_destination: Some(origin.clone()),
        persistent: true,
        expiration: 0,
        properties: message.properties.edited(&[], &added),
        ..message.clone()
    })
}
