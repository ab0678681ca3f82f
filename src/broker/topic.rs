//! The actor of a topic: it says which subscriptions a message goes to.

use std::{mem, sync::Arc};

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, WrapFuture};
use foldhash::HashMap;
use tokio::sync::oneshot;

#[cfg(feature = "admin")]
use super::tail::{Tap, Taps};
use super::{health::Vital, hub::Hub, retained::Retainer, routing::Targets};
use crate::{
    message::{Body, Message, Text},
    selector::{Selector, SelectorIndex},
    store::BacklogId,
};

const UNWANTED_BYTES: usize = 4 << 10;

/// What a subscription takes.
#[derive(Clone, Default)]
pub struct Filter {
    pub selector: Option<Arc<Selector>>,
    /// Nothing from the connection of this name.
    pub not_from: Option<Text>,
}

impl Filter {
    pub fn size(&self) -> usize {
        self.selector.as_ref().map_or(0, |selector| selector.size())
    }

    fn takes(&self, message: &Message) -> bool {
        self.not_from.as_ref() != Some(&message.id.producer.connection)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(message, 0))
    }
}

pub enum TopicOrder {
    /// Replaces the subscription's filter if it has one here.
    Subscribe {
        backlog: BacklogId,
        filter: Filter,
        retroactive: bool,
    },
    Unsubscribe(BacklogId),
    #[cfg(feature = "admin")]
    Tap(Tap),
    /// Asks for a recent message that no subscription took, without its body.
    #[cfg(feature = "admin")]
    Unwanted(oneshot::Sender<Option<Arc<Message>>>),
    /// A trial is only asking: the messages are not published yet.
    Route {
        messages: Vec<Arc<Message>>,
        trial: bool,
        answer: oneshot::Sender<Vec<Targets>>,
    },
}

#[derive(Default)]
struct Subscriptions {
    index: SelectorIndex<BacklogId>,
    not_from: HashMap<BacklogId, Text>,
}

impl Subscriptions {
    /// If it counts `steps`, `None` once they pass a turn.
    fn targets(&self, message: &Message, steps: Option<&mut usize>) -> Option<Targets> {
        let mut targets = Targets::new();
        let found = |backlog| {
            if self.not_from.get(&backlog) != Some(&message.id.producer.connection) {
                targets.push(backlog);
            }
        };
        match steps {
            Some(steps) => self.index.matching_in_turn(message, steps, found).then_some(())?,
            None => self.index.matching(message, found),
        }
        Some(targets)
    }
}

pub struct Topic {
    hub: Arc<Hub>,
    subscriptions: Subscriptions,
    retainer: Retainer,
    unwanted: Option<Arc<Message>>,
    #[cfg(feature = "admin")]
    taps: Taps,
    vital: Vital,
}

impl Topic {
    /// It stops when the registry drops its address.
    pub fn start(hub: &Arc<Hub>, retainer: Retainer) -> Addr<Self> {
        let topic = Self {
            hub: hub.clone(),
            subscriptions: Subscriptions::default(),
            retainer,
            unwanted: None,
            #[cfg(feature = "admin")]
            taps: Taps::default(),
            vital: hub.health.vital("a topic"),
        };
        Self::start_in_arbiter(hub.next_arbiter(), |_| topic)
    }

    fn subscribe(&mut self, backlog: BacklogId, filter: Filter, retroactive: bool) {
        self.unsubscribe(backlog);
        if retroactive {
            self.retainer.offer(backlog, |message| filter.takes(message));
        }
        self.subscriptions.index.insert(backlog, filter.selector);
        self.subscriptions.not_from.extend(filter.not_from.map(|name| (backlog, name)));
    }

    fn unsubscribe(&mut self, backlog: BacklogId) {
        self.subscriptions.index.remove(backlog);
        self.subscriptions.not_from.remove(&backlog);
    }

    /// What does not fit in one turn is done on another thread, while only this topic waits.
    fn route(
        &mut self,
        messages: Vec<Arc<Message>>,
        trial: bool,
        answer: oneshot::Sender<Vec<Targets>>,
        context: &mut Context<Self>,
    ) {
        let (mut steps, mut all) = (0, Vec::with_capacity(messages.len()));
        all.extend(
            messages.iter().map_while(|it| self.subscriptions.targets(it, Some(&mut steps))),
        );
        if let Some(place) = all.iter().position(|targets| targets.is_empty() && !trial) {
            self.note_unwanted(&messages[place]);
        }
        if all.len() == messages.len() {
            return drop(answer.send(all));
        }
        let subscriptions = mem::take(&mut self.subscriptions);
        let rest = actix_rt::task::spawn_blocking(move || {
            all.extend(messages[all.len()..].iter().flat_map(|it| subscriptions.targets(it, None)));
            let _ = answer.send(all);
            subscriptions
        });
        context.wait(rest.into_actor(self).map(|subscriptions, topic, _| match subscriptions {
            Ok(subscriptions) => topic.subscriptions = subscriptions,
            Err(error) => topic.hub.health.fail(format!("a topic has failed: {error}")),
        }));
    }

    /// One a second at most, so that an operator can be told which clause it failed.
    fn note_unwanted(&mut self, message: &Message) {
        let is_due =
            self.unwanted.as_ref().is_none_or(|it| it.arrival.abs_diff(message.arrival) >= 1000);
        if is_due
            && self.subscriptions.index.has_selectors()
            && message.size() - message.body.encoded_len() <= UNWANTED_BYTES
        {
            // Written and read back, so that it pins no frame.
            let headers =
                postcard::to_stdvec(&Message { body: Body::default(), ..message.clone() });
            self.unwanted = headers.and_then(|bytes| postcard::from_bytes(&bytes)).ok();
        }
    }
}

impl Actor for Topic {
    type Context = Context<Self>;

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.vital.end();
    }
}

impl actix::Message for TopicOrder {
    type Result = ();
}

impl Handler<TopicOrder> for Topic {
    type Result = ();

    fn handle(&mut self, order: TopicOrder, context: &mut Context<Self>) {
        match order {
            TopicOrder::Subscribe { backlog, filter, retroactive } => {
                self.subscribe(backlog, filter, retroactive);
            }
            TopicOrder::Unsubscribe(backlog) => self.unsubscribe(backlog),
            #[cfg(feature = "admin")]
            TopicOrder::Tap(tap) => self.taps.add(tap),
            #[cfg(feature = "admin")]
            TopicOrder::Unwanted(answer) => drop(answer.send(self.unwanted.clone())),
            TopicOrder::Route { messages, trial, answer } => {
                #[cfg(feature = "admin")]
                self.taps.feed(messages.iter().filter(|_| !trial));
                self.route(messages, trial, answer, context);
            }
        }
    }
}
