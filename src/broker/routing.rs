//! Finds the backlogs that each message goes to.

use std::{future::pending, ops::Range, sync::Arc};

use actix::Addr;
use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

use super::{
    hub::Hub,
    meter::Meter,
    registry::Registry,
    retained::Retainer,
    schedule,
    topic::{Topic, TopicOrder},
};
use crate::{
    command::Refusal,
    message::{Destination, Message},
    store::{BacklogId, Due, Recurrence},
};

pub type Targets = SmallVec<[BacklogId; 2]>;

/// A message, and where it is bound.
pub struct Parcel {
    pub message: Arc<Message>,
    pub bound: Bound,
    /// It comes of the same send to a list of destinations as the parcel before it.
    pub is_copy: bool,
    /// Of the topic that it is published on.
    pub meter: Option<Meter>,
    /// Of that topic, if it is to retain the message.
    pub retainer: Option<Retainer>,
}

pub enum Bound {
    Backlogs(Targets),
    Later(Box<(Due, Option<Recurrence>)>),
}

impl Parcel {
    pub fn to(backlog: BacklogId, message: Arc<Message>) -> Self {
        Self {
            message,
            bound: Bound::Backlogs(smallvec![backlog]),
            is_copy: false,
            meter: None,
            retainer: None,
        }
    }

    pub fn later(due: Due, recurrence: Option<Recurrence>, message: Arc<Message>) -> Self {
        let bound = Bound::Later(Box::new((due, recurrence)));
        Self { message, bound, is_copy: false, meter: None, retainer: None }
    }

    pub fn targets(&self) -> &[BacklogId] {
        if let Bound::Backlogs(targets) = &self.bound { targets } else { &[] }
    }
}

/// One member of what a producer sends to.
pub struct Route {
    pub destination: Destination,
    pub via: Via,
    /// It may lead to a backlog that can be full.
    pub limited: bool,
}

pub enum Via {
    Queue(BacklogId),
    Topic(Addr<Topic>, Meter, Retainer),
}

/// Looks a destination up once for a run of messages. Drop it after the run: it can go stale.
#[derive(Default)]
pub struct Routes(Option<(Destination, Vec<Route>)>);

impl Routes {
    pub fn to(
        &mut self,
        hub: &Hub,
        destination: &Destination,
        look_up: impl FnOnce(&mut Registry, &Destination) -> Result<Vec<Route>, Refusal>,
    ) -> Result<&[Route], Refusal> {
        let known = match self.0.take().filter(|(known, _)| known == destination) {
            Some(known) => known,
            None => (destination.clone(), look_up(&mut hub.registry(), destination)?),
        };
        Ok(&self.0.insert(known).1)
    }
}

/// The members of what was accepted earlier, less the temporary ones that have gone since.
pub fn remaining(hub: &Hub, destination: &Destination) -> Vec<Route> {
    let mut registry = hub.registry();
    destination.members().iter().flat_map(|member| registry.routes(member)).flatten().collect()
}

/// The messages were accepted earlier, and go wherever they still can.
pub async fn route(hub: &Hub, messages: Vec<Arc<Message>>, trial: bool) -> Vec<Parcel> {
    let (now, mut routes) = (hub.now(), Routes::default());
    let mut parcels = Vec::with_capacity(messages.len());
    let mut runs = Vec::<(Addr<Topic>, Range<usize>)>::new();
    for message in messages {
        if let Ok(Some((time, recurrence))) = schedule::first(&message, now) {
            if recurrence.as_ref().is_some_and(|it| it.cron.is_some()) {
                // Working its time out can take long, and a commit can hold many.
                tokio::task::yield_now().await;
            }
            parcels.push(Parcel::later(Due { time, id: hub.next_id() }, recurrence, message));
            continue;
        }
        let some;
        let members = match routes.to(hub, &message.destination, Registry::routes) {
            Ok(all) => all,
            Err(_) => {
                some = remaining(hub, &message.destination);
                &some
            }
        };
        for (place, route) in members.iter().enumerate() {
            let (targets, meter) = match &route.via {
                Via::Queue(id) => (smallvec![*id], None),
                Via::Topic(topic, meter, _) => {
                    let next = parcels.len();
                    match runs.last_mut().filter(|(last, run)| last == topic && run.end == next) {
                        Some((_, run)) => run.end += 1,
                        None => runs.push((topic.clone(), next..next + 1)),
                    }
                    (Targets::new(), Some(meter.clone()))
                }
            };
            let message = match route.destination == message.destination {
                true => message.clone(),
                false => Arc::new(message.forwarded_to(route.destination.clone())),
            };
            let bound = Bound::Backlogs(targets);
            let retainer = match &route.via {
                Via::Topic(.., retainer) if !trial => retainer.expect(&message),
                _ => None,
            };
            parcels.push(Parcel { message, bound, is_copy: place > 0, meter, retainer });
        }
    }
    ask_topics(runs, &mut parcels, trial).await;
    parcels.chunk_by_mut(|_, next| next.is_copy).filter(|it| it.len() > 1).for_each(once_each);
    parcels
}

async fn ask_topics(runs: Vec<(Addr<Topic>, Range<usize>)>, parcels: &mut [Parcel], trial: bool) {
    let ask = |(topic, run): (Addr<Topic>, Range<usize>)| {
        let messages = parcels[run.clone()].iter().map(|it| it.message.clone()).collect();
        let (answer, answered) = oneshot::channel();
        topic.do_send(TopicOrder::Route { messages, trial, answer });
        (run, answered, topic)
    };
    for (run, answered, _kept_alive) in runs.into_iter().map(ask).collect::<Vec<_>>() {
        // A topic that has died stops the broker; nothing may be confirmed meanwhile.
        let Ok(answers) = answered.await else { return pending().await };
        for (parcel, targets) in parcels[run].iter_mut().zip(answers) {
            parcel.bound = Bound::Backlogs(targets);
        }
    }
}

/// A subscription that several members of a list lead to gets the message once.
fn once_each(copies: &mut [Parcel]) {
    let mut reached = HashSet::default();
    for parcel in copies {
        if let Bound::Backlogs(targets) = &mut parcel.bound {
            targets.retain(|target| reached.insert(*target));
        }
    }
}
