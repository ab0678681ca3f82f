//! The actor of a topic: it says which subscriptions a message goes to.

use std::sync::Arc;

use actix::{Actor, Addr, Context, Handler};
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{
    health::Vital,
    hub::Hub,
    journal::Job,
    routing::{Parcel, Targets},
};
use crate::{
    message::{Message, Text, Value},
    selector::{Selector, SelectorIndex},
    store::BacklogId,
};

const RETAIN: &str = "ActiveMQ.Retain";
const RETAINED: &str = "ActiveMQ.Retained";

/// What a subscription takes.
#[derive(Clone, Default)]
pub struct Filter {
    pub selector: Option<Arc<Selector>>,
    /// Nothing from the connection of this name.
    pub not_from: Option<Text>,
}

pub enum TopicOrder {
    /// Replaces the subscription's filter if it has one here.
    Subscribe {
        backlog: BacklogId,
        filter: Filter,
        retroactive: bool,
    },
    Unsubscribe(BacklogId),
    /// A trial is only asking: the messages are not published yet.
    Route {
        messages: Vec<Arc<Message>>,
        trial: bool,
        answer: oneshot::Sender<Vec<Targets>>,
    },
}

pub struct Topic {
    hub: Arc<Hub>,
    subscriptions: SelectorIndex<BacklogId>,
    not_from: HashMap<BacklogId, Text>,
    retained: Option<Arc<Message>>,
    vital: Vital,
}

impl Topic {
    /// It stops when the registry drops its address.
    pub fn start(hub: &Arc<Hub>) -> Addr<Self> {
        let topic = Self {
            hub: hub.clone(),
            subscriptions: SelectorIndex::default(),
            not_from: HashMap::default(),
            retained: None,
            vital: hub.health.vital("a topic"),
        };
        Self::start_in_arbiter(hub.next_arbiter(), |_| topic)
    }

    fn subscribe(&mut self, backlog: BacklogId, filter: Filter, retroactive: bool) {
        self.unsubscribe(backlog);
        self.subscriptions.insert(backlog, filter.selector);
        self.not_from.extend(filter.not_from.map(|name| (backlog, name)));
        if let Some(message) = self.retained.clone().filter(|_| retroactive)
            && self.targets(&message).contains(&backlog)
        {
            let parcels = vec![Parcel::to(backlog, message)];
            self.hub.journal.do_send(Job { parcels, ..Job::default() });
        }
    }

    fn unsubscribe(&mut self, backlog: BacklogId) {
        self.subscriptions.remove(backlog);
        self.not_from.remove(&backlog);
    }

    fn targets(&self, message: &Message) -> Targets {
        let mut targets = Targets::new();
        self.subscriptions.matching(message, |backlog| {
            if self.not_from.get(&backlog) != Some(&message.id.producer.connection) {
                targets.push(backlog);
            }
        });
        targets
    }

    /// A message to retain that has no body takes the retained one away.
    fn retain(&mut self, message: &Message) {
        if message.properties.get(RETAIN) == Some(Value::Bool(true)) {
            let properties = message.properties.edited(&[RETAIN], &[(RETAINED, true.into())]);
            let has_body = message.body.encoded_len() > 0;
            self.retained = has_body.then(|| Arc::new(Message { properties, ..message.clone() }));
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

    fn handle(&mut self, order: TopicOrder, _: &mut Context<Self>) {
        match order {
            TopicOrder::Subscribe { backlog, filter, retroactive } => {
                self.subscribe(backlog, filter, retroactive);
            }
            TopicOrder::Unsubscribe(backlog) => self.unsubscribe(backlog),
            TopicOrder::Route { messages, trial, answer } => {
                messages.iter().filter(|_| !trial).for_each(|message| self.retain(message));
                let _ = answer.send(messages.iter().map(|it| self.targets(it)).collect());
            }
        }
    }
}
