//! Matches names and patterns segment by segment, at a cost that unrelated ones do not raise.

use std::{collections::BTreeSet, iter};

use foldhash::HashMap;

use crate::message::Destination;

/// Items filed under names, or under patterns.
pub struct Trie<T> {
    items: BTreeSet<T>,
    children: HashMap<Box<str>, Trie<T>>,
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { items: BTreeSet::new(), children: HashMap::default() }
    }
}

/// The kind, and then the segments up to any `>`. A temporary name is not hierarchical.
fn path(destination: &Destination) -> Vec<&str> {
    let kind = if destination.is_queue() { "queue" } else { "topic" };
    if destination.is_temporary() {
        return vec!["temporary", kind, destination.name()];
    }
    let mut path: Vec<_> = iter::once(kind).chain(destination.segments()).collect();
    path.truncate(path.iter().position(|it| *it == ">").map_or(path.len(), |place| place + 1));
    path
}

impl<T: Clone + Ord> Trie<T> {
    pub fn insert(&mut self, destination: &Destination, item: T) {
        let mut node = self;
        for segment in path(destination) {
            node = node.children.entry(segment.into()).or_default();
        }
        node.items.insert(item);
    }

    pub fn remove(&mut self, destination: &Destination, item: &T) {
        self.remove_at(&path(destination), item);
    }

    fn remove_at(&mut self, path: &[&str], item: &T) {
        let [segment, rest @ ..] = path else {
            self.items.remove(item);
            return;
        };
        let Some(child) = self.children.get_mut(*segment) else { return };
        child.remove_at(rest, item);
        if child.items.is_empty() && child.children.is_empty() {
            self.children.remove(*segment);
        }
    }

    /// Of items filed under patterns: those whose pattern covers this name.
    pub fn covering(&self, name: &Destination) -> BTreeSet<T> {
        let (mut found, mut nodes) = (BTreeSet::new(), vec![self]);
        let mut take_arrows = |nodes: &[&Self]| {
            let arrows = nodes.iter().filter_map(|node| node.children.get(">"));
            found.extend(arrows.flat_map(|node| &node.items).cloned());
        };
        for segment in path(name) {
            let keys = if segment == "*" { &["*"][..] } else { &[segment, "*"] };
            nodes = nodes
                .iter()
                .flat_map(|node| keys.iter().filter_map(|key| node.children.get(*key)))
                .collect();
            take_arrows(&nodes);
        }
        found.extend(nodes.iter().flat_map(|node| &node.items).cloned());
        found
    }

    /// Of items filed under names: those whose name this pattern covers.
    pub fn covered_by(&self, pattern: &Destination) -> Vec<T> {
        let mut nodes = vec![self];
        for segment in path(pattern) {
            match segment {
                "*" => nodes = nodes.iter().flat_map(|node| node.children.values()).collect(),
                ">" => {
                    let mut next = 0;
                    while let Some(&node) = nodes.get(next) {
                        nodes.extend(node.children.values());
                        next += 1;
                    }
                }
                _ => nodes = nodes.iter().filter_map(|node| node.children.get(segment)).collect(),
            }
        }
        nodes.iter().flat_map(|node| &node.items).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_directions_agree_with_matching_one_by_one() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut make = |segments: &[&str]| -> BTreeSet<_> {
            let mut one = |_| {
                let name: Vec<_> = (0..random.usize(1..4))
                    .map(|_| segments[random.usize(..segments.len())])
                    .collect();
                if random.bool() {
                    Destination::queue(name.join("."))
                } else {
                    Destination::topic(name.join("."))
                }
            };
            (0..200).map(&mut one).collect()
        };
        let (names, patterns) = (make(&["a", "b", ""]), make(&["a", "b", "*", ">"]));
        let (mut by_name, mut by_pattern) = (Trie::default(), Trie::default());
        names.iter().for_each(|name| by_name.insert(name, name));
        patterns.iter().for_each(|pattern| by_pattern.insert(pattern, pattern));

        for name in &names {
            assert!(
                by_pattern
                    .covering(name)
                    .into_iter()
                    .eq(patterns.iter().filter(|it| it.covers(name)))
            );
        }
        for pattern in &patterns {
            let covered = BTreeSet::from_iter(by_name.covered_by(pattern));
            assert!(covered.into_iter().eq(names.iter().filter(|name| pattern.covers(name))));
            by_pattern.remove(pattern, &pattern);
        }
        assert!(by_pattern.children.is_empty());
    }
}
