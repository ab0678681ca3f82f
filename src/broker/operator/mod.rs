//! What an operator can see and do. Each call passes the same gate as a client's requests.
//!
//! These run on the caller's thread, so that searching a deep queue costs the actors little.

mod listing;
mod managing;
mod pace;
mod picking;
mod scan;
mod schedules;
mod why;

use std::sync::Arc;

pub use self::{
    picking::{Action, Pick},
    scan::{Browsed, Shown},
};
use super::{Core, access::Identity, hub::Hub, registry::Backlogged};
use crate::{
    command::{Cause, Refusal},
    config::Permission,
    message::{Destination, DestinationKind},
    store::BacklogId,
};

#[derive(Clone)]
pub struct Operator {
    hub: Arc<Hub>,
    identity: Identity,
}

impl Core {
    pub fn operator(&self, identity: Identity) -> Operator {
        Operator { hub: self.0.clone(), identity }
    }
}

/// What `queue://name`, `topic://name`, `subscription://id` or a queue's bare name stands for.
enum Target {
    Backlog(Box<Backlogged>),
    /// With its subscriptions. It may be a pattern or a list that some are to.
    Topic(Destination, Vec<Backlogged>),
}

impl Target {
    fn backlogs(&self) -> &[Backlogged] {
        match self {
            Self::Backlog(backlog) => std::slice::from_ref(backlog),
            Self::Topic(_, subscriptions) => subscriptions,
        }
    }
}

impl Operator {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn now(&self) -> u64 {
        self.hub.now()
    }

    fn may(&self, permission: Permission, destination: &Destination) -> bool {
        self.identity.may(permission, destination)
    }

    fn check_admin(&self) -> Result<(), Refusal> {
        let everything = [Destination::queue(">"), Destination::topic(">")];
        everything.iter().try_for_each(|it| self.identity.check(Permission::Admin, it))
    }

    fn target(&self, text: &str, permission: Permission) -> Result<Target, Refusal> {
        if let Some(id) = BacklogId::of_subscription(text) {
            let found = self.hub.registry().find_subscription(id).ok_or_else(|| missing(text))?;
            if !self.may(permission, &found.destination) {
                // Ids can be guessed, so it does not say which topic that is.
                let (who, grant) = (&self.identity, permission.name());
                let reason = format!("{who} has not been granted {grant} on the topic of {text}");
                return Err(Cause::Denied.because(reason));
            }
            return Ok(Target::Backlog(Box::new(found)));
        }
        let name = destination(text);
        self.identity.check(permission, &name)?;
        if name.is_queue() {
            let found = self.hub.registry().find_queue(&name).ok_or_else(|| missing(&name))?;
            return Ok(Target::Backlog(Box::new(found)));
        }
        let (exists, mut subscriptions) = {
            let registry = self.hub.registry();
            (registry.find_topic(&name).is_some(), registry.subscriptions_of(&name))
        };
        // One to a pattern holds other topics' messages too.
        subscriptions.retain(|it| self.may(permission, &it.destination));
        match exists || !subscriptions.is_empty() {
            true => Ok(Target::Topic(name, subscriptions)),
            false => Err(missing(&name)),
        }
    }

    fn backlog(&self, text: &str, permission: Permission) -> Result<Backlogged, Refusal> {
        match self.target(text, permission)? {
            Target::Backlog(backlog) => Ok(*backlog),
            Target::Topic(name, _) => Err(Cause::Unsupported.because(format!(
                "{name} keeps no messages of its own: name one of its subscriptions"
            ))),
        }
    }
}

fn destination(text: &str) -> Destination {
    Destination::parse(text, DestinationKind::Queue)
}

/// For a name that may be made by being used.
fn new_destination(text: &str) -> Result<Destination, Refusal> {
    Destination::parse_typed(text).map_err(|problem| Cause::InvalidDestination.because(problem))
}

fn missing(what: impl std::fmt::Display) -> Refusal {
    Cause::NotFound.because(format!("{what} does not exist"))
}
