//! Advisories: messages about the broker itself, made only when someone watches their topic.
//!
//! They go straight into the watcher's outbox, so the news of a temporary destination is there
//! before any request that names it.

use std::sync::Arc;

use super::{
    Registry,
    consumers::{Applicant, Registered},
    names::{self, ADVISORY},
};
use crate::{
    backlog::{ConsumerKey, Reason},
    broker::peer::Peer,
    command::{Advisory, Cause, Event, Login, Refusal},
    config::Permission,
    message::{Body, Destination, DestinationKind, Message, Properties, Text, Value},
    selector::Selector,
};

/// A watcher with this many events unread is disconnected.
const UNREAD_EVENTS: usize = 250_000;

/// For one advisory. The whole broker waits while a watcher's selector is worked out.
const SELECTOR_STEPS: usize = 16 << 10;

/// What may follow `ActiveMQ.Advisory.` in a watcher's topic.
const SUBJECTS: [&str; 10] = [
    "Connection",
    "Consumer",
    "Expired",
    "MessageDLQd",
    "Queue",
    "TempQueue",
    "TempTopic",
    "Topic",
    "*",
    ">",
];

type News = (Advisory, Vec<(Text, Value)>, Audience);

/// Which watchers may hear a piece of news.
enum Audience {
    Admins,
    /// Those with any permission on it.
    UsersOf(Destination),
    /// Those who could have read the message there.
    ReadersOf(Destination),
}

impl Audience {
    fn includes(&self, Applicant { identity, connection, .. }: &Applicant) -> bool {
        let is_own = |it: &Destination| {
            it.is_temporary() && it.name().rsplit_once(':').is_some_and(|it| it.0 == &**connection)
        };
        match self {
            Self::Admins => identity.is_admin(),
            Self::UsersOf(it) if it.is_temporary() => {
                is_own(it) || identity.may(Permission::Send, it) || identity.is_admin()
            }
            Self::UsersOf(it) => identity.sees(it),
            Self::ReadersOf(it) => {
                [Permission::Consume, Permission::Browse].iter().any(|can| identity.may(*can, it))
            }
        }
    }
}

/// Every Java connection watches these, so they need no grant.
pub fn is_public(topic: &Destination) -> bool {
    names::is_advisory(topic)
        && matches!(&topic.name()[ADVISORY.len()..], "TempQueue" | "TempTopic")
}

impl Registry {
    /// Tells it of all that exists already.
    pub(super) fn add_watcher(
        &mut self,
        key: ConsumerKey,
        watcher: &Registered,
    ) -> Result<(), Refusal> {
        check_watcher(watcher)?;
        check_unread(&watcher.applicant.peer)?;
        watcher.members.iter().for_each(|topic| self.watchers.insert(topic, key));
        let watches = |topic: &Destination| watcher.members.iter().any(|it| it.covers(topic));
        let tell = |topic: Destination, news: &dyn Fn() -> News| {
            if watches(&topic) {
                self.publish(topic, news(), [&watcher.applicant]);
            }
        };
        // Every Java connection watches temporary destinations, so this must not visit the others.
        for kind in DestinationKind::ALL.into_iter().filter(|&kind| watches(&topic_of_kind(kind))) {
            for name in self.names.covered_by(&Destination::new(kind, ">")) {
                tell(topic_of_kind(kind), &|| destination_news(&name, true));
            }
        }
        if watches(&advisory_topic("Connection")) {
            for login in self.connections.logins() {
                tell(advisory_topic("Connection"), &|| connection_news(login, true));
            }
        }
        if watcher.members.iter().any(|it| matches!(subject(it), "Consumer" | "*" | ">")) {
            for consumer in self.consumers.values().filter(|it| !it.is_watcher) {
                for member in &consumer.members {
                    let news = || self.consumer_news(&consumer.applicant, member, true);
                    tell(topic_about("Consumer", member), &news);
                }
            }
        }
        Ok(())
    }

    pub(super) fn advise_destination(&self, name: &Destination, added: bool) {
        self.advise(topic_of_kind(name.kind()), || destination_news(name, added));
    }

    pub(super) fn advise_connection(&self, login: &Login, opened: bool) {
        self.advise(advisory_topic("Connection"), || connection_news(login, opened));
    }

    pub(super) fn advise_consumer(&mut self, consumer: &Registered, opened: bool) {
        for member in &consumer.members {
            let count = self.consumer_counts.entry(member.clone()).or_default();
            *count += if opened { 1 } else { -1 };
            if *count == 0 {
                self.consumer_counts.remove(member);
            }
            let news = || self.consumer_news(&consumer.applicant, member, opened);
            self.advise(topic_about("Consumer", member), news);
        }
    }

    pub fn advise_discarded(&self, origin: &Destination, message: &Message, reason: &Reason) {
        let subject = if *reason == Reason::Expired { "Expired" } else { "MessageDLQd" };
        self.advise(topic_about(subject, origin), || {
            let kind = message.body.kind();
            let body = Body::OpenWire { kind, compressed: false, content: None };
            // The misspelling is the name that programs look for.
            let id = ("orignalMessageId".into(), message.id.to_string().into());
            let advisory = Advisory::Discarded(Box::new(Message { body, ..message.clone() }));
            (advisory, vec![id], Audience::ReadersOf(origin.clone()))
        });
    }

    fn consumer_news(&self, applicant: &Applicant, member: &Destination, opened: bool) -> News {
        let (connection, consumer) = (applicant.connection.clone(), applicant.id);
        let advisory = if opened {
            let consume = Box::new((*applicant.consume).clone());
            Advisory::ConsumerOpened { connection, consumer, consume }
        } else {
            Advisory::ConsumerClosed { connection, consumer }
        };
        let count = self.consumer_counts.get(member).copied().unwrap_or(0);
        (advisory, vec![("consumerCount".into(), count.into())], Audience::UsersOf(member.clone()))
    }

    fn advise(&self, topic: Destination, news: impl FnOnce() -> News) {
        let keys = self.watchers.covering(&topic);
        if keys.is_empty() {
            return;
        }
        let watchers =
            keys.iter().filter_map(|key| self.consumers.get(key)).map(|it| &it.applicant);
        self.publish(topic, news(), watchers.clone());
        for Applicant { peer, .. } in watchers {
            check_unread(peer).unwrap_or_else(|refusal| peer.close(refusal));
        }
    }

    fn publish<'a>(
        &self,
        topic: Destination,
        (advisory, mut properties, audience): News,
        watchers: impl IntoIterator<Item = &'a Applicant>,
    ) {
        let hub = self.hub();
        properties.push(("originBrokerId".into(), hub.broker_id.clone().into()));
        properties.push(("originBrokerName".into(), "postino".into()));
        let message = Arc::new(Message {
            jms_type: Some("Advisory".into()),
            persistent: false,
            timestamp: hub.now(),
            properties: Properties::new(&properties),
            ..Message::new(hub.message_id(), topic)
        });
        let advisory = Arc::new(advisory);
        for Applicant { id, selector, peer, .. } in
            watchers.into_iter().filter(|it| audience.includes(it))
        {
            let mut steps = 0;
            let wants = |it: &Arc<Selector>| {
                !peer.is_closing() && it.matches_counting(&message, 0, &mut steps)
            };
            let is_wanted = selector.as_ref().is_none_or(wants);
            if steps > SELECTOR_STEPS {
                peer.close(
                    Cause::Full.because("a selector on advisories costs too much: simplify it"),
                );
            } else if is_wanted {
                peer.outbox.push(Event::Advisory(*id, message.clone(), advisory.clone()));
            }
        }
    }
}

fn check_unread(peer: &Peer) -> Result<(), Refusal> {
    match peer.outbox.unread() {
        ..=UNREAD_EVENTS => Ok(()),
        _ => Err(Cause::Full.because("the client does not read its advisories")),
    }
}

fn check_watcher(watcher: &Registered) -> Result<(), Refusal> {
    let destination = &watcher.applicant.consume.destination;
    let reason = if !watcher.members.iter().all(names::is_advisory) {
        format!("{destination} mixes advisory topics with others: use two consumers")
    } else if watcher.applicant.consume.prefetch == 0 && !watcher.applicant.consume.on_credit {
        format!("{destination} cannot be pulled from: give its consumer a prefetch above 0")
    } else if let Some(topic) = watcher.members.iter().find(|it| !SUBJECTS.contains(&subject(it))) {
        format!("the advisory {topic} is not supported")
    } else {
        return Ok(());
    };
    Err(Cause::Unsupported.because(reason))
}

fn subject(topic: &Destination) -> &str {
    topic.segments().nth(2).unwrap_or_default()
}

fn advisory_topic(name: &str) -> Destination {
    Destination::topic(format!("{ADVISORY}{name}"))
}

fn topic_of_kind(kind: DestinationKind) -> Destination {
    advisory_topic(match kind {
        DestinationKind::Queue => "Queue",
        DestinationKind::Topic => "Topic",
        DestinationKind::TempQueue => "TempQueue",
        DestinationKind::TempTopic => "TempTopic",
    })
}

fn topic_about(subject: &str, destination: &Destination) -> Destination {
    let kind = if destination.is_queue() { "Queue" } else { "Topic" };
    advisory_topic(&format!("{subject}.{kind}.{}", destination.name()))
}

fn destination_news(name: &Destination, added: bool) -> News {
    let advisory = if added { Advisory::DestinationAdded } else { Advisory::DestinationRemoved };
    (advisory(name.clone()), Vec::new(), Audience::UsersOf(name.clone()))
}

fn connection_news(login: &Login, opened: bool) -> News {
    let (connection, client_id) = (login.name.clone(), login.client_id.clone());
    let advisory = match opened {
        true => Advisory::Connected { connection, client_id },
        false => Advisory::Disconnected { connection },
    };
    (advisory, Vec::new(), Audience::Admins)
}
