//! The layout of the TOML file. Each value keeps its place, so that a mistake can name its line.

use std::{
    num::NonZeroU8,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use bytesize::ByteSize;
use humantime_serde::Serde;
use serde::Deserialize;
use toml::Spanned;

use super::{
    Config,
    access::{self, Named, RoleTable, TlsTable, UserTable},
    hints::with_hint,
};
use crate::{
    Destination, DestinationKind, DurableSubscription, Limits, Policy, Text, WhenFull,
    cli::logs::LogFormat,
    config::{Origins, check_pattern},
    embed::{Address, check_declared, check_declared_subscription, check_limits, check_policy},
};

pub type Key<T> = Option<Spanned<T>>;
pub type List = Option<Vec<Spanned<String>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    data: Key<PathBuf>,
    store: Key<String>,
    listen: Key<Vec<Spanned<String>>>,
    admin: Key<String>,
    admin_hosts: List,
    threads: Option<NonZeroU8>,
    limits: Option<LimitsTable>,
    #[serde(default)]
    policy: Vec<Spanned<PolicyTable>>,
    log_format: Option<LogFormat>,
    anonymous: List,
    websocket_origins: Key<Vec<String>>,
    auto_create: Option<bool>,
    queues: List,
    topics: List,
    tls: Option<TlsTable>,
    #[serde(default)]
    subscription: Vec<Spanned<SubscriptionTable>>,
    #[serde(default)]
    role: Named<RoleTable>,
    #[serde(default)]
    user: Named<UserTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [[subscription]]")]
struct SubscriptionTable {
    name: String,
    topic: String,
    client_id: Option<Text>,
    selector: Key<Text>,
    #[serde(default)]
    shared: bool,
    user: Key<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [limits]")]
struct LimitsTable {
    message_bytes: Key<ByteSize>,
    transaction_bytes: Key<ByteSize>,
    memory_bytes: Key<ByteSize>,
    slow_subscriber_bytes: Key<ByteSize>,
    retained_bytes: Key<ByteSize>,
    selector_bytes: Key<ByteSize>,
    xa_bytes: Key<ByteSize>,
    connection_bytes: Key<ByteSize>,
    incoming_bytes: Key<ByteSize>,
    consumer_bytes_per_connection: Key<ByteSize>,
    transaction_bytes_per_connection: Key<ByteSize>,
    xa_branches: Key<NonZeroUsize>,
    connections: Key<NonZeroUsize>,
    destinations: Key<NonZeroUsize>,
    subscriptions: Key<NonZeroUsize>,
    sessions_per_connection: Key<NonZeroUsize>,
    consumers_per_connection: Key<NonZeroUsize>,
    transactions_per_connection: Key<NonZeroUsize>,
    temporary_destinations_per_connection: Key<NonZeroUsize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [[policy]]")]
struct PolicyTable {
    queue: Key<String>,
    topic: Key<String>,
    max_messages: Key<u64>,
    max_bytes: Key<ByteSize>,
    when_full: Key<WhenFull>,
    dead_letter_queue: Key<String>,
    expiry_queue: Key<String>,
    #[serde(default)]
    redelivery: RedeliveryTable,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { attempts = 3, delay = \"5s\" }")]
struct RedeliveryTable {
    attempts: Key<u32>,
    delay: Key<Serde<Duration>>,
    back_off: Key<f64>,
    max_delay: Key<Serde<Duration>>,
}

pub struct Mistake {
    /// The offset of its first byte.
    pub at: usize,
    pub problem: String,
}

pub fn mistake<T>(value: &Spanned<T>, problem: impl ToString) -> Mistake {
    Mistake { at: value.span().start, problem: with_hint(problem.to_string(), |_| false) }
}

pub fn checked<T>(
    value: Spanned<T>,
    check: impl FnOnce(&T) -> Result<(), String>,
) -> Result<T, Mistake> {
    check(value.get_ref()).map_err(|problem| mistake(&value, problem))?;
    Ok(value.into_inner())
}

/// Whether this is a key with a plain value, which belongs above the tables.
fn is_top_level(key: &str) -> bool {
    let fits = |value| toml::from_str::<File>(&format!("{key} = {value}")).is_ok();
    !["policy", "subscription"].contains(&key) && ["'text'", "true", "[]"].into_iter().any(fits)
}

/// A relative path is taken from `folder`.
pub fn parse(text: &str, folder: &Path) -> Result<Config, Mistake> {
    let file: File = toml::from_str(text).map_err(|error| Mistake {
        at: error.span().unwrap_or_default().start,
        problem: with_hint(error.message().into(), is_top_level),
    })?;
    let mut config = Config::default();
    if let Some(store) = file.store {
        if file.data.is_some() {
            return Err(mistake(&store, "messages are kept in one place: give data or store"));
        }
        let url = config.store.insert(store.get_ref().clone().into());
        url.check()
            .map_err(|problem| mistake(&store, format!("store cannot be used: {problem}")))?;
    }
    if let Some(data) = file.data {
        if data.get_ref().as_os_str().is_empty() {
            return Err(mistake(&data, "data needs the name of a folder"));
        }
        config.data = folder.join(data.get_ref());
    }
    if let Some(listen) = file.listen {
        if listen.get_ref().is_empty() {
            return Err(mistake(&listen, "listen needs an address, or no client could connect"));
        }
        config.listen = listen.into_inner().into_iter().map(address).collect::<Result<_, _>>()?;
    }
    config.admin = file.admin.map_or(Ok(config.admin), address)?;
    for name in file.admin_hosts.into_iter().flatten() {
        config.admin_hosts.push(checked(name, |it| host_name(it).map(drop))?);
    }
    config.limits = file.limits.map_or(Ok(config.limits), |it| it.read(Limits::default()))?;
    for table in file.policy {
        let pattern = pattern(&table, &config.policies)?;
        config.policies.push((pattern, table.into_inner().read()?));
    }
    config.threads = file.threads;
    config.log_format = file.log_format.unwrap_or(config.log_format);
    config.tls = file.tls.map(|table| table.read(folder));
    config.access = access::read(file.role, file.user, file.anonymous)?;
    if let Some(origins) = file.websocket_origins {
        let read = Origins::only(origins.get_ref());
        config.websocket_origins = read.map_err(|problem| mistake(&origins, problem))?;
    }
    config.auto_create = file.auto_create.unwrap_or(config.auto_create);
    for (kind, names) in
        [(DestinationKind::Queue, file.queues), (DestinationKind::Topic, file.topics)]
    {
        for name in names.into_iter().flatten() {
            let declared = Destination::parse(name.get_ref(), kind);
            check_declared(&declared).map_err(|problem| mistake(&name, problem))?;
            config.destinations.push(declared);
        }
    }
    for table in file.subscription {
        config.subscriptions.push(subscription(table, &config)?);
    }
    Ok(config)
}

fn address(text: Spanned<String>) -> Result<String, Mistake> {
    Address::parse(text.get_ref()).map_err(|error| mistake(&text, error))?;
    Ok(text.into_inner())
}

pub fn host_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains([':', '/', '*', ' ']) {
        return Err(format!(
            "{text:?} is not a host's name: write one as \"mq.example\", with no port"
        ));
    }
    Ok(text.into())
}

fn pattern(
    table: &Spanned<PolicyTable>,
    earlier: &[(Destination, Policy)],
) -> Result<Destination, Mistake> {
    let (name, pattern) = match (&table.get_ref().queue, &table.get_ref().topic) {
        (Some(name), None) => (name, Destination::queue(name.get_ref())),
        (None, Some(name)) => (name, Destination::topic(name.get_ref())),
        _ => {
            let problem = "a policy needs either `queue` or `topic`, such as queue = \"orders.>\"";
            return Err(mistake(table, problem));
        }
    };
    check_pattern(&pattern).map_err(|problem| mistake(name, problem))?;
    let is_taken = |member: &_| earlier.iter().any(|(other, _)| other.members().contains(member));
    match pattern.members().into_iter().find(is_taken) {
        Some(it) => {
            Err(mistake(name, format!("{it} has a policy already: put its settings in one")))
        }
        None => Ok(pattern),
    }
}

fn subscription(
    table: Spanned<SubscriptionTable>,
    config: &Config,
) -> Result<DurableSubscription, Mistake> {
    let at = table.span().start;
    let SubscriptionTable { name, topic, client_id, selector, shared, user } = table.into_inner();
    let is_known = |name: &String| match config.access.users.contains_key(&**name) {
        true => Ok(()),
        false => Err(format!("a subscription names the user {name:?}, who is not in the file")),
    };
    let user = user.map(|name| checked(name, is_known)).transpose()?.map(Into::into);
    let declared =
        DurableSubscription { client_id, shared, user, ..DurableSubscription::new(name, topic) };
    let is_same = |it: &DurableSubscription| {
        (&it.name, &it.client_id) == (&declared.name, &declared.client_id)
    };
    if config.subscriptions.iter().any(is_same) {
        return Err(Mistake { at, problem: "this name and client id are declared already".into() });
    }
    check_declared_subscription(&declared).map_err(|problem| Mistake { at, problem })?;
    let mut draft = Draft { settings: declared, check: check_declared_subscription };
    draft.set(selector, |it, selector| it.selector = Some(selector))?;
    Ok(draft.settings)
}

/// Takes `key=value`, as the file would but with no quotes.
pub fn set_limit(limits: Limits, setting: &str) -> Result<Limits, String> {
    let (key, value) = setting.split_once('=').ok_or("write it as KEY=VALUE")?;
    let value =
        value.trim().parse::<i64>().map_or_else(|_| value.trim().into(), toml_edit::Value::from);
    let table: LimitsTable = toml::from_str(&format!("{key} = {value}"))
        .map_err(|error| with_hint(error.message().into(), |_| false))?;
    table.read(limits).map_err(|it| it.problem)
}

/// Settings that are checked after each key, so that the key at fault is known.
struct Draft<T> {
    settings: T,
    check: fn(&T) -> Result<(), String>,
}

impl<T> Draft<T> {
    fn set<V>(&mut self, key: Key<V>, put: fn(&mut T, V)) -> Result<(), Mistake> {
        let Some(value) = key else { return Ok(()) };
        let at = value.span().start;
        put(&mut self.settings, value.into_inner());
        (self.check)(&self.settings).map_err(|problem| Mistake { at, problem })
    }
}

fn in_memory(size: ByteSize) -> usize {
    size.as_u64().try_into().unwrap_or(usize::MAX)
}

impl LimitsTable {
    fn read(self, settings: Limits) -> Result<Limits, Mistake> {
        let mut draft = Draft { settings, check: check_limits };
        macro_rules! set {
            ($convert:path: $($key:ident),*) => {
                $(draft.set(self.$key, |it, value| it.$key = $convert(value))?;)*
            };
        }
        set!(in_memory: message_bytes, transaction_bytes, memory_bytes, retained_bytes);
        set!(in_memory: selector_bytes, xa_bytes, connection_bytes, incoming_bytes);
        set!(in_memory: consumer_bytes_per_connection, transaction_bytes_per_connection);
        set!(NonZeroUsize::get: xa_branches, connections, destinations, subscriptions);
        set!(NonZeroUsize::get: sessions_per_connection, consumers_per_connection);
        set!(NonZeroUsize::get: transactions_per_connection, temporary_destinations_per_connection);
        draft.set(self.slow_subscriber_bytes, |it, size| it.slow_subscriber_bytes = size.0)?;
        Ok(draft.settings)
    }
}

impl PolicyTable {
    fn read(self) -> Result<Policy, Mistake> {
        let mut draft = Draft { settings: Policy::default(), check: check_policy };
        draft.set(self.max_messages, |it, count| it.max_messages = Some(count))?;
        draft.set(self.max_bytes, |it, size| it.max_bytes = Some(size.0))?;
        draft.set(self.when_full, |it, choice| it.when_full = choice)?;
        draft.set(self.dead_letter_queue, |it, name| it.dead_letter_queue = name)?;
        draft.set(self.expiry_queue, |it, name| it.expiry_queue = Some(name))?;
        let RedeliveryTable { attempts, delay, back_off, max_delay } = self.redelivery;
        draft.set(attempts, |it, count| it.redelivery.attempts = count)?;
        draft.set(delay, |it, time| it.redelivery.delay = *time)?;
        draft.set(back_off, |it, factor| it.redelivery.back_off = factor)?;
        draft.set(max_delay, |it, time| it.redelivery.max_delay = *time)?;
        Ok(draft.settings)
    }
}
