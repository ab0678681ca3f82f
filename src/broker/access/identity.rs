//! Someone who has logged in, and what they may do by the settings now in force.

use std::{fmt, sync::Arc};

use super::Guard;
use crate::{
    broker::registry::names::{members, virtual_topic},
    command::{Cause, Consume, Refusal},
    config::{Access, Permission, User},
    message::{Destination, Message, Text},
};

const USER_PROPERTY: &str = "JMSXUserID";

/// What the Java clients put before a client id that they have made up.
const GENERATED: &str = "ID:";

#[derive(Clone)]
pub enum Who {
    /// The program that embeds the broker.
    Program,
    Anonymous,
    User(Text, Proof),
}

#[derive(Clone)]
pub enum Proof {
    /// With the hash that it matched.
    Password(Text),
    Certificate,
}

enum Standing<'a> {
    Unrestricted,
    Granted(&'a [String], Option<&'a User>),
    Revoked,
}

#[derive(Clone)]
pub struct Identity {
    guard: Arc<Guard>,
    who: Who,
}

impl Identity {
    pub(super) fn new(guard: Arc<Guard>, who: Who) -> Self {
        Self { guard, who }
    }

    /// `None` for one who is not a user.
    pub fn user(&self) -> Option<&Text> {
        if let Who::User(name, _) = &self.who { Some(name) } else { None }
    }

    /// For logs and listings.
    pub fn name(&self) -> &str {
        match &self.who {
            Who::Program => "(embedded)",
            Who::Anonymous => "(anonymous)",
            Who::User(name, _) => name,
        }
    }

    /// Each member of a list needs the permission, and a pattern must lie within one grant.
    pub fn check(&self, permission: Permission, destination: &Destination) -> Result<(), Refusal> {
        if self.may(permission, destination) {
            return Ok(());
        }
        self.check_standing()?;
        let members = members(destination)?;
        let lacking = members.iter().find(|it| !self.may(permission, it)).unwrap_or(destination);
        let mut grant = format!("{} on {lacking}", permission.name());
        if let Some(topic) = virtual_topic(lacking).filter(|_| permission == Permission::Create) {
            grant += &format!(" with consume on {topic}");
        }
        Err(Cause::Denied.because(format!("{self} has not been granted {grant}")))
    }

    /// As [`check`](Self::check), without the reason.
    pub fn may(&self, permission: Permission, destination: &Destination) -> bool {
        let access = self.guard.access.load();
        let roles = match self.standing(&access) {
            Standing::Unrestricted => return true,
            Standing::Granted(roles, _) => roles,
            Standing::Revoked => return false,
        };
        let may = |member: &Destination| {
            // Whoever makes a virtual topic's queue taps that topic.
            let tapped = virtual_topic(member).filter(|_| permission == Permission::Create);
            access.grants(roles, permission, member)
                && tapped.is_none_or(|topic| access.grants(roles, Permission::Consume, &topic))
        };
        match destination.is_composite() {
            true => members(destination).is_ok_and(|members| members.iter().all(may)),
            false => may(destination),
        }
    }

    /// Whether it has any permission on the destination, and so may know of it.
    pub fn sees(&self, destination: &Destination) -> bool {
        Permission::ALL.into_iter().any(|permission| self.may(permission, destination))
    }

    /// Whether it has admin on every queue and topic, as it takes for the broker as a whole.
    pub fn is_admin(&self) -> bool {
        let everything = [Destination::queue(">"), Destination::topic(">")];
        everything.iter().all(|all| self.may(Permission::Admin, all))
    }

    /// Whether what this owner has made is its own. What has no owner is everybody's.
    pub fn owns(&self, owner: Option<&Text>) -> bool {
        owner.is_none_or(|owner| self.user() == Some(owner)) || self.is_unrestricted()
    }

    /// The owner of the XA branches that it starts. No user has the empty name.
    pub fn as_owner(&self) -> Option<Text> {
        if let Who::Program = self.who { Some(Text::new()) } else { self.user().cloned() }
    }

    /// Refuses one whose user has been removed, or whose password has changed, since the login.
    pub fn check_standing(&self) -> Result<(), Refusal> {
        match self.standing(&self.guard.access.load()) {
            Standing::Revoked => {
                Err(Cause::BadLogin.because(format!("the login of {self} is no longer valid")))
            }
            _ => Ok(()),
        }
    }

    /// The client id of a connection that asks for this one.
    pub fn client_id(&self, asked: Option<&Text>) -> Result<Option<Text>, Refusal> {
        let access = self.guard.access.load();
        let fixed = match self.standing(&access) {
            Standing::Granted(_, user) => user.and_then(|it| it.client_id.as_ref()),
            Standing::Unrestricted | Standing::Revoked => return Ok(asked.cloned()),
        };
        let reason = match (fixed, asked) {
            (Some(fixed), Some(asked)) if asked != fixed && !asked.starts_with(GENERATED) => {
                format!("{self} may use only the client id {fixed:?}")
            }
            (None, Some(asked)) if access.user_of_client_id(asked).is_some() => {
                format!("the client id {asked:?} belongs to another user")
            }
            _ => return Ok(fixed.or(asked).cloned()),
        };
        Err(Cause::Denied.because(reason))
    }

    /// For one member of what a consumer asks for.
    pub fn check_consume(&self, consume: &Consume, member: &Destination) -> Result<(), Refusal> {
        if !consume.durable {
            let permission = if consume.browse { Permission::Browse } else { Permission::Consume };
            return self.check(permission, member);
        }
        self.check_subscribe(consume.subscription.as_deref().unwrap_or_default(), member)
    }

    pub fn check_subscribe(&self, name: &str, topic: &Destination) -> Result<(), Refusal> {
        self.check(Permission::Subscribe, topic)?;
        let access = self.guard.access.load();
        let Standing::Granted(_, Some(User { subscriptions: Some(allowed), .. })) =
            self.standing(&access)
        else {
            return Ok(());
        };
        let is_allowed = |member: &Destination| {
            let topics = allowed.iter().filter(|it| it.0 == name).flat_map(|it| it.1.members());
            topics.into_iter().any(|topic| topic.includes(member))
        };
        if topic.members().iter().all(is_allowed) {
            return Ok(());
        }
        let reason = format!("the subscription {name:?} to {topic} is not among those of {self}");
        Err(Cause::Denied.because(reason))
    }

    /// Sets `JMSXUserID`, whatever the sender says that it is, and drops an origin that it may not
    /// send to: an operator's retry would take the message there.
    pub fn sign(&self, message: &mut Message) {
        if let Who::Program = self.who {
            return;
        }
        message.user = self.user().cloned();
        message.original_destination.take_if(|origin| !self.may(Permission::Send, origin));
        // Some clients would show a property of that name in the header's place.
        if !self.is_unrestricted() && message.properties.get(USER_PROPERTY).is_some() {
            message.properties = message.properties.edited(&[USER_PROPERTY], &[]);
        }
    }

    fn is_unrestricted(&self) -> bool {
        matches!(self.standing(&self.guard.access.load()), Standing::Unrestricted)
    }

    fn standing<'a>(&self, access: &'a Access) -> Standing<'a> {
        match &self.who {
            Who::Program => Standing::Unrestricted,
            Who::Anonymous if access.is_open() => Standing::Unrestricted,
            Who::Anonymous if access.anonymous.is_empty() => Standing::Revoked,
            Who::Anonymous => Standing::Granted(&access.anonymous, None),
            Who::User(name, proof) => {
                let holds = |user: &&User| match proof {
                    Proof::Password(hash) => user.password_hash.as_ref() == Some(hash),
                    Proof::Certificate => user.certificate,
                };
                let user = access.users.get(name).filter(holds);
                user.map_or(Standing::Revoked, |user| Standing::Granted(&user.roles, Some(user)))
            }
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.user() {
            Some(_) => write!(f, "the user {:?}", self.name()),
            None => f.write_str("an anonymous client"),
        }
    }
}
