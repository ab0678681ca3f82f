//! Which names are allowed, and which have a meaning of their own.

use crate::{
    command::{Cause, Refusal},
    message::{Destination, DestinationKind},
};

const NAME_BYTES: usize = 1024;
const SEGMENTS: usize = 64;
const MEMBERS: usize = 1024;
const LIST_BYTES: usize = 64 << 10;

pub const ADVISORY: &str = "ActiveMQ.Advisory.";

/// The members of a name, a pattern or a list of them.
pub fn members(destination: &Destination) -> Result<Vec<Destination>, Refusal> {
    let too_long = || {
        invalid(format!(
            "a destination's name may have {NAME_BYTES} bytes and {SEGMENTS} segments, \
             and a list {MEMBERS} names in {LIST_BYTES} bytes"
        ))
    };
    if destination.name().len() > LIST_BYTES {
        return Err(too_long());
    }
    let members = destination.members();
    if members.is_empty() || members.iter().any(|member| member.name().trim().is_empty()) {
        return Err(invalid("a destination needs a name"));
    }
    let is_long =
        |it: &Destination| it.name().len() > NAME_BYTES || it.segments().count() > SEGMENTS;
    if members.len() > MEMBERS || members.iter().any(is_long) {
        return Err(too_long());
    }
    Ok(members)
}

/// Checks that this is the name of one destination that can be sent to.
pub fn check_name(destination: &Destination) -> Result<(), Refusal> {
    if members(destination)? != [destination.clone()] || destination.is_pattern() {
        return Err(invalid(format!("{destination} is a pattern or a list: name one destination")));
    }
    if is_advisory(destination) {
        return Err(invalid(format!("only the broker publishes on {destination}")));
    }
    check_supported(destination)
}

/// Refuses the names under which ActiveMQ's plugins answer.
pub fn check_supported(destination: &Destination) -> Result<(), Refusal> {
    let plugins = ["ActiveMQ.Scheduler.Management", "ActiveMQ.Statistics."];
    if plugins.iter().any(|plugin| destination.name().starts_with(plugin)) {
        let reason = format!("{destination} is not supported: postino has no such service");
        return Err(Cause::Unsupported.because(reason));
    }
    Ok(())
}

pub fn is_advisory(destination: &Destination) -> bool {
    destination.kind() == DestinationKind::Topic && destination.name().starts_with(ADVISORY)
}

pub fn is_ordinary_topic(destination: &Destination) -> bool {
    destination.kind() == DestinationKind::Topic && !is_advisory(destination)
}

/// The topic that feeds a queue named `Consumer.<name>.VirtualTopic.<topic>`.
pub fn virtual_topic(queue: &Destination) -> Option<Destination> {
    let (consumer, topic) = queue.name().strip_prefix("Consumer.")?.split_once('.')?;
    let is_virtual = queue.kind() == DestinationKind::Queue
        && topic.starts_with("VirtualTopic.")
        && !["*", ">"].contains(&consumer);
    is_virtual.then(|| Destination::topic(topic))
}

pub fn invalid(reason: impl Into<String>) -> Refusal {
    Cause::InvalidDestination.because(reason)
}
