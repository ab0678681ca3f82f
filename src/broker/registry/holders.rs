//! Finds or makes the queue or subscription that imported messages go into.

use std::sync::Arc;

use super::{
    Registry,
    names::{self, check_name, invalid},
    subscriptions::{NamedKey, has_same_terms},
};
use crate::{
    broker::topic::Filter,
    command::{Holder, Refusal, Subscriber},
    message::{Destination, DestinationKind},
    selector::Selector,
    store::{BacklogId, Subscription},
};

impl Registry {
    /// A `trial` makes nothing and finds nothing.
    pub fn holder(
        &mut self,
        Holder { destination, subscriber }: &Holder,
        selector: Option<Arc<Selector>>,
        trial: bool,
    ) -> Result<Option<BacklogId>, Refusal> {
        let kind =
            if subscriber.is_some() { DestinationKind::Topic } else { DestinationKind::Queue };
        let members = names::members(destination)?;
        if members.iter().any(|member| member.kind() != kind || names::is_advisory(member)) {
            return Err(invalid(format!("{destination} is not an ordinary queue or topic")));
        }
        self.check_room_for(&members)?;
        match subscriber {
            Some(subscriber) => self.subscription_of(subscriber, destination, selector, trial),
            None => check_name(destination).map(|()| (!trial).then(|| self.queue(destination).id)),
        }
    }

    fn subscription_of(
        &mut self,
        subscriber: &Subscriber,
        topic: &Destination,
        selector: Option<Arc<Selector>>,
        trial: bool,
    ) -> Result<Option<BacklogId>, Refusal> {
        let text = subscriber.selector.as_deref().filter(|_| selector.is_some());
        let subscription = Subscription {
            client_id: Some((*subscriber.client_id).into()),
            name: (*subscriber.name).into(),
            topic: topic.detached(),
            selector: text.map(Into::into),
            no_local: subscriber.no_local,
            shared: false,
            owner: None,
        };
        let key = NamedKey::of(&subscription, true);
        match self.named.get(&key) {
            // Joining it would start it afresh, without its messages.
            Some(named) if !has_same_terms(&named.subscription, &subscription) => {
                Err(invalid(format!(
                    "{subscriber} exists here with another topic or selector: unsubscribe it first"
                )))
            }
            _ if trial => Ok(None),
            Some(named) => Ok(Some(named.id)),
            None => {
                let filter = Filter { selector, not_from: None };
                let queue = self.join_named(subscription, true, filter, false)?;
                self.leave_named(&key);
                Ok(Some(queue.id))
            }
        }
    }
}
