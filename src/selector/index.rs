//! Finds the subscribers that want a message, by hashing on the equalities in their selectors.

use std::{hash::Hash, slice, sync::Arc};

use foldhash::HashMap;

use super::{
    Selector,
    compile::Node,
    headers::Field,
    keys::{Key, KeyKind, Membership, Probe},
    syntax::Connective,
};
use crate::message::Message;

/// A topic's subscribers: finds those whose selector matches without evaluating them all.
#[derive(Debug)]
pub struct SelectorIndex<K> {
    /// Those with no selector, or with no equality that must hold.
    unindexed: Bucket<K>,
    tables: HashMap<Column, Table<K>>,
    /// The column of each subscriber that is in a table.
    columns: HashMap<K, Column>,
}

/// Subscribers, each with the selector that is still to be evaluated, if any.
type Bucket<K> = HashMap<K, Option<Arc<Selector>>>;

/// All that decides which key a message is looked up by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Column {
    field: Field,
    kind: KeyKind,
    convert: bool,
}

#[derive(Debug)]
struct Table<K> {
    buckets: HashMap<Key, Bucket<K>>,
    /// With the position of the conjunct that each is filed under.
    members: HashMap<K, (Arc<Selector>, usize)>,
}

impl<K> Default for SelectorIndex<K> {
    fn default() -> Self {
        Self {
            unindexed: Bucket::default(),
            tables: HashMap::default(),
            columns: HashMap::default(),
        }
    }
}

impl<K: Copy + Eq + Hash> SelectorIndex<K> {
    /// Replaces any selector that the key had. `None` matches every message.
    pub fn insert(&mut self, key: K, selector: Option<Arc<Selector>>) {
        self.remove(key);
        let best = selector.as_ref().and_then(|selector| {
            let least_crowded = |(_, guard): &(usize, &Membership)| self.crowd(selector, guard);
            Some((selector, guards(selector).min_by_key(least_crowded)?))
        });
        let Some((selector, (position, guard))) = best else {
            self.unindexed.insert(key, selector);
            return;
        };
        let column = column(selector, guard);
        let empty = || Table { buckets: HashMap::default(), members: HashMap::default() };
        let table = self.tables.entry(column.clone()).or_insert_with(empty);
        let remaining = (conjuncts(selector).len() > 1).then_some(selector);
        for value in &guard.keys {
            table.buckets.entry(value.clone()).or_default().insert(key, remaining.cloned());
        }
        table.members.insert(key, (Arc::clone(selector), position));
        self.columns.insert(key, column);
    }

    /// Does nothing if the key is not there.
    pub fn remove(&mut self, key: K) {
        take(&mut self.unindexed, &key);
        if let Some(column) = take(&mut self.columns, &key)
            && let Some(table) = self.tables.get_mut(&column)
        {
            table.remove(key);
            if table.members.is_empty() {
                take(&mut self.tables, &column);
            }
        }
    }

    /// Gives each subscriber that wants the message's first delivery once, in no fixed order.
    pub fn matching(&self, message: &Message, mut found: impl FnMut(K)) {
        let mut offer = |key: &K, selector: Option<&Arc<Selector>>| {
            if selector.is_none_or(|selector| selector.matches(message, 0)) {
                found(*key);
            }
        };
        self.unindexed.iter().for_each(|(key, selector)| offer(key, selector.as_ref()));
        for (column, table) in &self.tables {
            match column.kind.probe(&column.field.read(message, 0), column.convert) {
                Probe::None => {}
                Probe::Only(value) => {
                    let bucket = table.buckets.get(&value).into_iter().flatten();
                    bucket.for_each(|(key, selector)| offer(key, selector.as_ref()));
                }
                Probe::Any => {
                    table
                        .members
                        .iter()
                        .for_each(|(key, (selector, _))| offer(key, Some(selector)));
                }
            }
        }
    }

    /// How many would share this guard's buckets. In `kind = 'order' AND customer = '…'`, going by
    /// this files nearly everyone under the customer.
    fn crowd(&self, selector: &Selector, guard: &Membership) -> usize {
        let table = self.tables.get(&column(selector, guard));
        let others =
            |value| table.and_then(|table| table.buckets.get(value)).map_or(0, Bucket::len);
        guard.keys.iter().map(|value| 1 + others(value)).sum()
    }

    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.unindexed.capacity() + self.tables.capacity() + self.columns.capacity()
    }

    #[cfg(test)]
    pub(super) fn largest_bucket(&self) -> usize {
        let buckets = self.tables.values().flat_map(|table| table.buckets.values());
        buckets.map(Bucket::len).fold(self.unindexed.len(), usize::max)
    }
}

impl<K: Copy + Eq + Hash> Table<K> {
    fn remove(&mut self, key: K) {
        let Some((selector, position)) = take(&mut self.members, &key) else { return };
        let Node::Member(guard) = &conjuncts(&selector)[position] else { return };
        for value in &guard.keys {
            if let Some(bucket) = self.buckets.get_mut(value) {
                take(bucket, &key);
                if bucket.is_empty() {
                    take(&mut self.buckets, value);
                }
            }
        }
    }
}

/// Conditions that must all be true for the selector to match.
fn conjuncts(selector: &Selector) -> &[Node] {
    match &selector.program.root {
        Node::Connect(Connective::And, terms) => terms,
        root => slice::from_ref(root),
    }
}

/// The conjuncts that can be hashed on, with their positions.
fn guards(selector: &Selector) -> impl Iterator<Item = (usize, &Membership)> {
    conjuncts(selector).iter().enumerate().filter_map(|(position, node)| match node {
        Node::Member(guard) => Some((position, &**guard)),
        _ => None,
    })
}

fn column(selector: &Selector, guard: &Membership) -> Column {
    let program = &selector.program;
    Column { field: program.fields[guard.slot].clone(), kind: guard.kind, convert: program.convert }
}

/// Removes an entry and gives back spare room, which costs memory and slows each walk of the map.
fn take<K: Eq + Hash, V>(map: &mut HashMap<K, V>, key: &K) -> Option<V> {
    let value = map.remove(key)?;
    if map.len() <= map.capacity() / 8 {
        map.shrink_to(2 * map.len());
    }
    Some(value)
}
