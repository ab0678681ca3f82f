//! The tables of the file that say who may do what.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use toml::Spanned;

use super::file::{Key, List, Mistake, checked, mistake};
use crate::{
    Destination, DestinationKind, Permission, Role, Tls, User,
    config::{Access, check_grant, check_hash, check_pattern, check_role_name},
};

pub type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [role.NAME]")]
pub struct RoleTable {
    send: List,
    consume: List,
    browse: List,
    create: List,
    subscribe: List,
    admin: List,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [user.NAME]")]
pub struct UserTable {
    password_hash: Key<String>,
    #[serde(default)]
    certificate: bool,
    roles: List,
    client_id: Option<String>,
    subscriptions: Option<Vec<AllowedSubscription>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { name = \"all\", topic = \"news.>\" }")]
struct AllowedSubscription {
    name: String,
    topic: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [tls]")]
pub struct TlsTable {
    certificate: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
    #[serde(default)]
    require_client_certificate: bool,
}

impl TlsTable {
    pub fn read(self, folder: &Path) -> Tls {
        Tls {
            client_ca: self.client_ca.map(|path| folder.join(path)),
            require_client_certificate: self.require_client_certificate,
            ..Tls::new(folder.join(self.certificate), folder.join(self.key))
        }
    }
}

pub fn read(
    roles: Named<RoleTable>,
    users: Named<UserTable>,
    anonymous: List,
) -> Result<Access, Mistake> {
    let mut access = Access::default();
    for (name, table) in roles {
        access.roles.insert(checked(name, |it| check_role_name(it))?, table.read()?);
    }
    access.anonymous = role_names(anonymous, &access)?;
    for (name, table) in users {
        let user = table.read(&access)?;
        let name = checked(name, |name| access.check_user(name, &user))?;
        access.users.insert(name.into(), user);
    }
    Ok(access)
}

fn role_names(names: List, access: &Access) -> Result<Vec<String>, Mistake> {
    names.into_iter().flatten().map(|name| checked(name, |it| access.check_role(it))).collect()
}

impl RoleTable {
    fn read(self) -> Result<Role, Mistake> {
        let lists = [self.send, self.consume, self.browse, self.create, self.subscribe, self.admin];
        let mut role = Role::new();
        for (permission, list) in Permission::ALL.into_iter().zip(lists) {
            for text in list.into_iter().flatten() {
                let pattern = grant(permission, text.get_ref()).map_err(|it| mistake(&text, it))?;
                role = role.grant(permission, pattern);
            }
        }
        Ok(role)
    }
}

fn grant(permission: Permission, text: &str) -> Result<Destination, String> {
    let pattern = Destination::parse(text, DestinationKind::Queue);
    if pattern.name() == text {
        return Err(format!(
            "{text:?} must start with queue://, topic://, temp-queue:// or temp-topic://"
        ));
    }
    check_pattern(&pattern)?;
    pattern.members().iter().try_for_each(|member| check_grant(permission, member))?;
    Ok(pattern)
}

impl UserTable {
    fn read(self, access: &Access) -> Result<User, Mistake> {
        let hash = self.password_hash.map(|hash| checked(hash, |it| check_hash(it))).transpose()?;
        let allowed = |AllowedSubscription { name, topic }| {
            let topic = checked(topic, |it| check_pattern(&Destination::topic(it)))?;
            Ok((name, Destination::topic(topic)))
        };
        let subscriptions = self.subscriptions.map(|all| all.into_iter().map(allowed).collect());
        Ok(User {
            password_hash: hash.map(Into::into),
            certificate: self.certificate,
            roles: role_names(self.roles, access)?,
            client_id: self.client_id.map(Into::into),
            subscriptions: subscriptions.transpose()?,
        })
    }
}
