//! Opens and closes consumers: finds or makes the backlogs that each one takes from.

use std::sync::Arc;

use actix::Addr;

use super::{
    Registry, advisories,
    names::{self, invalid},
    subscriptions::NamedKey,
};
use crate::{
    backlog::{ConsumerKey, Terms},
    broker::{
        access::Identity,
        latch::Latch,
        peer::Peer,
        queue::QueueHandle,
        session::{Opening, Session, Task, Tasks},
        topic::Filter,
    },
    command::{Cause, Consume, ConsumerId, Login, Refusal},
    message::{Destination, Text},
    selector::Selector,
    store::{BacklogId, Subscription},
};

/// A consumer that asks to be opened.
pub struct Applicant {
    pub id: ConsumerId,
    pub consume: Arc<Consume>,
    pub selector: Option<Arc<Selector>>,
    pub connection: Text,
    pub identity: Identity,
    pub peer: Arc<Peer>,
    pub session: Addr<Session>,
}

pub struct Registered {
    pub applicant: Applicant,
    pub members: Vec<Destination>,
    pub is_watcher: bool,
    subscription: Option<Own>,
}

enum Own {
    Plain(BacklogId),
    Named(NamedKey),
}

impl Registry {
    /// How many names, queues and topics a consumer of this would be tied to now.
    pub fn reach(&self, destination: &Destination) -> Result<usize, Refusal> {
        let members = names::members(destination)?;
        let (patterns, names): (Vec<_>, Vec<_>) =
            members.into_iter().partition(Destination::is_pattern);
        Ok(names.len() + patterns.len() + self.covered(&patterns).len())
    }

    /// Returns whether the consumer watches advisories, which its session then knows nothing of.
    pub fn open_consumer(
        &mut self,
        key: ConsumerKey,
        applicant: Applicant,
        login: &Login,
        latch: Latch,
    ) -> Result<bool, Refusal> {
        let members = names::members(&applicant.consume.destination)?;
        self.check_consumer(&applicant, &members)?;
        check_grants(&applicant, &members)?;
        let is_watcher = members.iter().any(names::is_advisory);
        let mut registered = Registered { applicant, members, is_watcher, subscription: None };
        if is_watcher {
            self.add_watcher(key, &registered)?;
        } else {
            self.check_first_use(&registered.members, &registered.applicant.identity)?;
            self.connect(key, &mut registered, login, latch)?;
            self.advise_consumer(&registered, true);
        }
        self.consumers.insert(key, registered);
        Ok(is_watcher)
    }

    fn check_consumer(
        &self,
        applicant: &Applicant,
        members: &[Destination],
    ) -> Result<(), Refusal> {
        let Consume { destination, subscription, browse, durable, shared, .. } =
            &*applicant.consume;
        if *browse && !members.iter().all(Destination::is_queue) {
            return Err(invalid(format!("{destination} is not a queue, so it cannot be browsed")));
        }
        if (*durable || *shared) && subscription.as_deref().is_none_or(str::is_empty) {
            return Err(invalid("a durable or shared subscription needs a name"));
        }
        if (*durable || *shared) && !members.iter().all(names::is_ordinary_topic) {
            let reason = format!("{destination} cannot have durable or shared subscriptions");
            return Err(Cause::Unsupported.because(reason));
        }
        members.iter().try_for_each(names::check_supported)?;
        members.iter().try_for_each(|member| self.check_owner(member, applicant.peer.id))
    }

    fn connect(
        &mut self,
        key: ConsumerKey,
        registered: &mut Registered,
        login: &Login,
        latch: Latch,
    ) -> Result<(), Refusal> {
        let Applicant { id, consume, selector, session, identity, .. } = &registered.applicant;
        let not_from = consume.no_local.then(|| login.name.clone());
        let filter = Filter { selector: selector.clone(), not_from };
        let (queues, topics): (Vec<_>, Vec<_>) =
            registered.members.iter().cloned().partition(Destination::is_queue);

        let mut sources = Vec::new();
        if !topics.is_empty() {
            let subject = if queues.is_empty() && !consume.destination.is_queue() {
                consume.destination.clone()
            } else {
                let names: Vec<_> = topics.iter().map(Destination::to_string).collect();
                Destination::topic(format!("{},", names.join(",")))
            };
            let (queue, own) =
                self.subscribe(subject, consume, (login, identity), filter.clone())?;
            sources.push(queue);
            registered.subscription = Some(own);
        }
        for queue in &queues {
            // A pattern for virtual topics is a queue of its own, which those topics feed.
            if !queue.is_pattern() || names::virtual_topic(queue).is_some() {
                self.ensure(queue, None);
            }
        }
        let covered = self.covered(&queues).into_iter().filter(|name| is_within(name, &queues));
        sources.extend(covered.filter_map(|name| self.existing_queue(&name)));
        // A browser is counted too, so that its queue is not deleted under it.
        queues.iter().for_each(|queue| self.consumers_by_queue.insert(queue, key));

        // A subscription's filter has been applied by the time that a message is in it.
        let Filter { selector, not_from } =
            if queues.is_empty() { Filter::default() } else { filter };
        let terms =
            Terms { selector, not_from, exclusive: consume.exclusive, browse: consume.browse };
        let opening = Opening { id: *id, consume: consume.clone(), terms, sources };
        session.do_send(Tasks::of(Task::Open(key, Box::new(opening)), latch));
        Ok(())
    }

    fn subscribe(
        &mut self,
        topic: Destination,
        consume: &Consume,
        (login, identity): (&Login, &Identity),
        filter: Filter,
    ) -> Result<(QueueHandle, Own), Refusal> {
        let Consume { durable, shared, no_local, retroactive, .. } = *consume;
        let Some(name) = consume.subscription.clone().filter(|_| durable || shared) else {
            self.check_room_to_subscribe(&filter)?;
            let id = BacklogId(self.hub().next_id());
            return Ok((
                self.start_subscription(id, &topic, filter, None, retroactive),
                Own::Plain(id),
            ));
        };
        if login.client_id.is_none() && !shared {
            let reason = "a durable subscription needs a client id, unless it is shared";
            return Err(Cause::InvalidClientId.because(reason));
        }
        let selector = consume.selector.clone().filter(|_| filter.selector.is_some());
        let client_id = login.client_id.clone().filter(|_| !(shared && consume.global));
        let owner = login.user.clone();
        let subscription =
            Subscription { client_id, name, topic, selector, no_local, shared, owner };
        let key = NamedKey::of(&subscription, durable);
        self.check_named(&key, identity)?;
        Ok((self.join_named(subscription, durable, filter, retroactive)?, Own::Named(key)))
    }

    /// Gives a new queue the consumers whose patterns cover it.
    pub(super) fn offer_queue(&self, name: &Destination, queue: &QueueHandle) {
        for key in self.consumers_by_queue.covering(name) {
            let Some(Registered { applicant, members, .. }) = self.consumers.get(&key) else {
                continue;
            };
            if !applicant.consume.browse && is_within(name, members) {
                let tasks = vec![Task::AddSource(key, queue.clone())];
                applicant.session.do_send(Tasks { tasks, latch: None });
            }
        }
    }

    /// Closes the connections whose consumers could not be opened now.
    pub(super) fn review_consumers(&self) {
        for Registered { applicant, members, subscription, .. } in self.consumers.values() {
            let may_stay = check_grants(applicant, members).and_then(|()| match subscription {
                Some(Own::Named(key)) => self.check_named(key, &applicant.identity),
                _ => Ok(()),
            });
            may_stay.unwrap_or_else(|refusal| applicant.peer.close(refusal));
        }
    }

    /// Call it once the consumer's backlogs have taken back what it held.
    pub fn close_consumer(&mut self, key: ConsumerKey) {
        let Some(registered) = self.consumers.remove(&key) else { return };
        let filed =
            if registered.is_watcher { &mut self.watchers } else { &mut self.consumers_by_queue };
        registered.members.iter().for_each(|member| filed.remove(member, &key));
        match &registered.subscription {
            Some(Own::Plain(id)) => self.drop_backlog(*id),
            Some(Own::Named(name)) => self.leave_named(name),
            None => {}
        }
        if !registered.is_watcher {
            self.advise_consumer(&registered, false);
        }
    }
}

/// For a queue that the members cover. A virtual queue can be named by a pattern, and the one for
/// `>` holds more than a consumer of `*` has been granted.
fn is_within(queue: &Destination, members: &[Destination]) -> bool {
    !queue.is_pattern() || members.iter().any(|member| member.includes(queue))
}

/// A temporary destination needs no grant, since only its owner can consume from it.
fn check_grants(applicant: &Applicant, members: &[Destination]) -> Result<(), Refusal> {
    let mut guarded = members.iter().filter(|it| !it.is_temporary() && !advisories::is_public(it));
    guarded.try_for_each(|member| applicant.identity.check_consume(&applicant.consume, member))
}
