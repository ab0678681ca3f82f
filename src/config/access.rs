//! Users, their roles, and what each role is granted.

use std::{collections::BTreeMap, fmt};

use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher};

use crate::message::{Destination, DestinationKind, Text};

/// The one role that needs no definition: it is granted everything.
pub const ADMIN_ROLE: &str = "admin";

pub const PASSWORD_BYTES: usize = 1024;

/// Checking a password takes this much memory at most, in KiB.
const LARGEST_HASH_MEMORY: u32 = 1 << 20;

/// What a role can be granted on a destination. None includes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// Send to it, and name it as a reply address.
    Send,
    /// From a queue, or from a topic without a durable subscription.
    Consume,
    /// Look at its messages without taking them.
    Browse,
    /// Make it, by asking or by using it first.
    Create,
    /// Keep a durable subscription to a topic.
    Subscribe,
    /// Delete, purge, pause, and whatever else an operator does.
    Admin,
}

impl Permission {
    pub(crate) const ALL: [Self; 6] =
        [Self::Send, Self::Consume, Self::Browse, Self::Create, Self::Subscribe, Self::Admin];

    /// Its key in the configuration file.
    pub(crate) fn name(self) -> &'static str {
        ["send", "consume", "browse", "create", "subscribe", "admin"][self as usize]
    }
}

/// A set of grants that users can be given.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Role {
    pub(crate) grants: Vec<(Permission, Destination)>,
}

impl Role {
    /// A role that is granted nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Grants the permission on a name, a pattern or a list of them.
    pub fn grant(mut self, permission: Permission, pattern: Destination) -> Self {
        self.grants.extend(pattern.members().into_iter().map(|member| (permission, member)));
        self
    }

    /// Grants the permission on all temporary queues and topics.
    pub fn grant_on_temporary(self, permission: Permission) -> Self {
        self.grant(permission, Destination::new(DestinationKind::TempQueue, ">"))
            .grant(permission, Destination::new(DestinationKind::TempTopic, ">"))
    }
}

/// Someone who can log in.
///
/// ```
/// use postino::{Broker, Destination, Permission, Role, User};
///
/// let builder = Broker::builder()
///     .role("shop", Role::new().grant(Permission::Send, Destination::queue("orders.>")))
///     .user("anna", User::new().password("correct horse").role("shop"));
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct User {
    pub(crate) password_hash: Option<Text>,
    pub(crate) certificate: bool,
    pub(crate) roles: Vec<String>,
    pub(crate) client_id: Option<Text>,
    pub(crate) subscriptions: Option<Vec<(String, Destination)>>,
}

impl User {
    /// A user with no role. It needs a password or a [`certificate`](Self::certificate).
    pub fn new() -> Self {
        Self::default()
    }

    /// Hashes the password now, which takes some tens of milliseconds.
    pub fn password(self, password: impl AsRef<str>) -> Self {
        self.password_hash(hash_password(password.as_ref()))
    }

    /// An Argon2 hash as `postino user` writes it.
    pub fn password_hash(self, hash: impl AsRef<str>) -> Self {
        Self { password_hash: Some(hash.as_ref().into()), ..self }
    }

    /// Lets a client certificate whose common name is the user's name stand for a password.
    pub fn certificate(self) -> Self {
        Self { certificate: true, ..self }
    }

    /// Gives the user one more role.
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// The user's connection has this client id and no other, and nobody else's has it.
    pub fn client_id(self, id: impl AsRef<str>) -> Self {
        Self { client_id: Some(id.as_ref().into()), ..self }
    }

    /// Limits the user's durable subscriptions to those that are named with this method.
    pub fn subscription(mut self, name: impl Into<String>, topic: impl AsRef<str>) -> Self {
        self.subscriptions.get_or_insert_default().push((name.into(), Destination::topic(topic)));
        self
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut user = f.debug_struct("User");
        user.field("roles", &self.roles).field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

/// Who may do what.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub users: BTreeMap<Text, User>,
    pub roles: BTreeMap<String, Role>,
    /// The roles of clients that do not log in. With none, they are turned away.
    pub anonymous: Vec<String>,
}

impl Access {
    /// Nothing has been said about access, so everyone may do everything.
    pub fn is_open(&self) -> bool {
        self.users.is_empty() && self.anonymous.is_empty()
    }

    /// Whether one grant of these roles takes in all that the name or pattern stands for.
    pub fn grants(&self, roles: &[String], permission: Permission, wanted: &Destination) -> bool {
        roles.iter().any(|name| {
            let mut grants = self.roles.get(name).into_iter().flat_map(|role| &role.grants);
            name == ADMIN_ROLE || grants.any(|(it, on)| *it == permission && on.includes(wanted))
        })
    }

    pub fn user_of_client_id(&self, id: &Text) -> Option<&Text> {
        self.users.iter().find(|(_, user)| user.client_id.as_ref() == Some(id)).map(|it| it.0)
    }

    pub fn check(&self) -> Result<(), String> {
        for (name, role) in &self.roles {
            check_role_name(name)?;
            role.grants.iter().try_for_each(|(it, on)| check_grant(*it, on))?;
        }
        self.anonymous.iter().try_for_each(|role| self.check_role(role))?;
        self.users.iter().try_for_each(|(name, user)| self.check_user(name, user))
    }

    pub fn check_role(&self, name: &str) -> Result<(), String> {
        if name == ADMIN_ROLE || self.roles.contains_key(name) {
            return Ok(());
        }
        let known: Vec<_> = self.roles.keys().map(|it| format!(", `{it}`")).collect();
        Err(format!("unknown role `{name}`, expected one of `{ADMIN_ROLE}`{}", known.concat()))
    }

    pub fn check_user(&self, name: &str, user: &User) -> Result<(), String> {
        // HTTP's basic authentication ends the name at a colon.
        if name.is_empty() || name.contains(|it: char| it.is_control() || it == ':') {
            return Err(format!("{name:?} cannot name a user: use text without a colon"));
        }
        if user.password_hash.is_none() && !user.certificate {
            return Err(format!("the user {name:?} needs a password, or certificate = true"));
        }
        user.password_hash.as_deref().map_or(Ok(()), check_hash)?;
        user.roles.iter().try_for_each(|role| self.check_role(role))?;
        let Some(id) = &user.client_id else { return Ok(()) };
        match self.user_of_client_id(id) {
            _ if id.is_empty() => Err("a client id cannot be empty: leave it out".into()),
            Some(other) if other != name => {
                Err(format!("the client id {id:?} is fixed for the user {other:?} already"))
            }
            _ => Ok(()),
        }
    }
}

pub fn hash_password(password: &str) -> String {
    let hash = Argon2::default().hash_password(password.as_bytes());
    hash.expect("the system gives random bytes").to_string()
}

pub fn check_role_name(name: &str) -> Result<(), String> {
    match name {
        ADMIN_ROLE => Err(format!("the role `{ADMIN_ROLE}` is built in: choose another name")),
        _ => Ok(()),
    }
}

pub fn check_grant(permission: Permission, on: &Destination) -> Result<(), String> {
    match (permission, on.kind()) {
        _ if on.is_temporary() && on.name() != ">" => {
            Err("temporary names are made up by clients: grant all of them, with `>`".into())
        }
        (Permission::Subscribe, kind) if kind != DestinationKind::Topic => {
            Err(format!("{on} has no durable subscriptions: grant subscribe on a topic"))
        }
        _ => check_pattern(on),
    }
}

pub fn check_pattern(pattern: &Destination) -> Result<(), String> {
    let members = pattern.members();
    let is_unclear = |segment: &str| segment.len() > 1 && segment.contains(['*', '>']);
    if members.is_empty() || members.iter().any(|it| it.name().trim().is_empty()) {
        Err("this needs a name or a pattern: \">\" covers every name".into())
    } else if members.iter().any(|it| it.name().trim() != it.name()) {
        Err(format!("{:?} starts or ends with a space: take it out", pattern.name()))
    } else if members.iter().flat_map(Destination::segments).any(is_unclear) {
        Err("`*` and `>` stand for whole segments between dots, as in \"orders.*\"".into())
    } else {
        Ok(())
    }
}

/// The refusal does not repeat the text, which may be the password itself.
pub fn check_hash(text: &str) -> Result<(), String> {
    let is_usable = |hash: PasswordHash| {
        hash.hash.is_some()
            && Algorithm::try_from(hash.algorithm.as_str()).is_ok()
            && Params::try_from(&hash).is_ok_and(|it| it.m_cost() <= LARGEST_HASH_MEMORY)
    };
    match PasswordHash::new(text).is_ok_and(is_usable) {
        true => Ok(()),
        false => Err("this is not an Argon2 hash: make one with `postino user hash`".into()),
    }
}
