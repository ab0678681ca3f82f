//! The settings in force, written as a file would say them, but for secrets.

use std::{
    path::{self, Path},
    time::Duration,
};

use humantime::format_duration;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, Value};

use super::Config;
use crate::{
    Destination, DurableSubscription, Limits, Permission, Policy, Redelivery, Role, Tls, User,
    config::Access,
};

const HIDDEN: &str = "(hidden)";

/// Leaves out the keys that have no value.
macro_rules! table {
    ($($key:expr => $value:expr),* $(,)?) => {{
        let mut table = Table::new();
        $(table.extend(Option::<Item>::from($value).map(|value| ($key, value)));)*
        table
    }};
}

pub fn document(config: &Config) -> DocumentMut {
    let Config {
        data,
        store,
        listen,
        admin,
        admin_hosts,
        threads,
        log_format,
        limits,
        policies,
        access: Access { users, roles, anonymous },
        tls,
        websocket_origins,
        auto_create,
        destinations,
        subscriptions,
    } = config;
    let names = |is_queue| {
        list(destinations.iter().filter(|it| it.is_queue() == is_queue).map(Destination::name))
    };
    let document = table! {
        "data" => store.is_none().then(|| path(data)),
        "store" => store.as_ref().map(|url| item(url.to_string())),
        "listen" => list(listen),
        "admin" => item(admin),
        "admin_hosts" => list(admin_hosts),
        "threads" => threads.map(|it| count(it.get().into())),
        "log_format" => word(log_format),
        "websocket_origins" => websocket_origins.listed().map(|all| Array::from_iter(all).into()),
        "anonymous" => list(anonymous),
        "auto_create" => item(*auto_create),
        "queues" => names(true),
        "topics" => names(false),
        "tls" => tls.as_ref().map(tls_table),
        "limits" => limits_table(limits),
        "policy" => tables(policies.iter().map(policy_table)),
        "subscription" => tables(subscriptions.iter().map(subscription_table)),
        "role" => named(roles.iter().map(|(name, role)| (&**name, role_table(role)))),
        "user" => named(users.iter().map(|(name, user)| (&**name, user_table(user)))),
    };
    document.into()
}

fn tls_table(Tls { certificate, key, client_ca, require_client_certificate }: &Tls) -> Item {
    Item::Table(table! {
        "certificate" => path(certificate),
        "key" => path(key),
        "client_ca" => client_ca.as_deref().map(path),
        "require_client_certificate" => item(*require_client_certificate),
    })
}

fn limits_table(limits: &Limits) -> Item {
    let mut table = Table::new();
    macro_rules! put {
        ($show:ident: $($key:ident),*) => { $(table[stringify!($key)] = $show(limits.$key as u64);)* };
    }
    put!(size: message_bytes, transaction_bytes, memory_bytes, retained_bytes, selector_bytes);
    put!(size: connection_bytes, incoming_bytes);
    put!(size: xa_bytes, consumer_bytes_per_connection, transaction_bytes_per_connection);
    table["slow_subscriber_bytes"] = size(limits.slow_subscriber_bytes);
    put!(count: xa_branches, connections, destinations, subscriptions, sessions_per_connection);
    put!(count: consumers_per_connection, transactions_per_connection);
    put!(count: temporary_destinations_per_connection);
    table.into()
}

fn policy_table((pattern, policy): &(Destination, Policy)) -> Table {
    let Policy { redelivery, dead_letter_queue, expiry_queue, max_messages, max_bytes, when_full } =
        policy;
    let Redelivery { attempts, delay, back_off, max_delay } = *redelivery;
    let redelivery = table! {
        "attempts" => count(attempts.into()),
        "delay" => duration(delay),
        "back_off" => item(back_off),
        "max_delay" => duration(max_delay),
    };
    table! {
        if pattern.is_queue() { "queue" } else { "topic" } => item(pattern.name()),
        "max_messages" => max_messages.map(count),
        "max_bytes" => max_bytes.map(size),
        "when_full" => word(when_full),
        "dead_letter_queue" => item(dead_letter_queue),
        "expiry_queue" => expiry_queue.as_ref().map(item),
        "redelivery" => item(redelivery.into_inline_table()),
    }
}

fn subscription_table(subscription: &DurableSubscription) -> Table {
    let DurableSubscription { name, topic, client_id, selector, shared, user } = subscription;
    table! {
        "name" => item(&**name),
        "topic" => item(topic.name()),
        "client_id" => client_id.as_deref().map(item),
        "selector" => selector.as_deref().map(item),
        "shared" => item(*shared),
        "user" => user.as_deref().map(item),
    }
}

fn role_table(role: &Role) -> Table {
    let granted = Permission::ALL.into_iter().filter_map(|permission| {
        let grants = role.grants.iter().filter(|(it, _)| *it == permission);
        let patterns: Array = grants.map(|(_, pattern)| pattern.to_string()).collect();
        (!patterns.is_empty()).then(|| (permission.name(), patterns))
    });
    granted.collect()
}

fn user_table(user: &User) -> Table {
    let User { password_hash, certificate, roles, client_id, subscriptions } = user;
    let allowed = |(name, topic): &(String, Destination)| {
        InlineTable::from_iter([("name", &**name), ("topic", topic.name())])
    };
    table! {
        "password_hash" => password_hash.as_ref().map(|_| item(HIDDEN)),
        "certificate" => item(*certificate),
        "roles" => list(roles),
        "client_id" => client_id.as_deref().map(item),
        "subscriptions" => subscriptions.as_ref().map(|all| list(all.iter().map(allowed))),
    }
}

fn item(value: impl Into<Value>) -> Item {
    Item::Value(value.into())
}

fn list(values: impl IntoIterator<Item = impl Into<Value>>) -> Item {
    item(Array::from_iter(values))
}

fn tables(tables: impl Iterator<Item = Table>) -> Item {
    Item::ArrayOfTables(ArrayOfTables::from_iter(tables))
}

fn named<'a>(tables: impl Iterator<Item = (&'a str, Table)>) -> Item {
    let mut all = Table::from_iter(tables);
    all.set_implicit(true);
    all.into()
}

fn path(path: &Path) -> Item {
    item(path::absolute(path).as_deref().unwrap_or(path).display().to_string())
}

/// A choice among names, as the file spells it.
fn word(choice: &impl serde::Serialize) -> Option<Item> {
    serde_json::to_value(choice).ok()?.as_str().map(item)
}

fn count(count: u64) -> Item {
    item(i64::try_from(count).unwrap_or(i64::MAX))
}

/// Exactly, in the largest unit that allows it.
fn size(bytes: u64) -> Item {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("GB", 1_000_000_000), ("MB", 1_000_000)];
    let mut units = units.into_iter().chain([("KiB", 1 << 10)]);
    match units.find(|(_, unit)| bytes.is_multiple_of(*unit)) {
        Some((name, unit)) => item(format!("{}{name}", bytes / unit)),
        None => count(bytes),
    }
}

fn duration(duration: Duration) -> Item {
    item(format_duration(duration).to_string())
}
