//! Message groups: each goes to one consumer, and never moves while one of its messages is out.

use std::ops::Range;

use foldhash::HashMap;

use super::ConsumerKey;
use crate::{faults::Fault, message::Text, store::Position};

/// Messages that other consumers passed over, and must look at again.
pub type Freed = Option<Range<Position>>;

#[derive(Debug)]
struct Group {
    name: Text,
    owner: ConsumerKey,
    in_flight: u32,
    /// Its last message has gone out, or its owner is to get no more.
    ended: bool,
    passed: Freed,
}

#[derive(Debug, Default)]
pub struct Groups(HashMap<Text, Group>);

impl Groups {
    pub fn admits(&mut self, name: &str, consumer: ConsumerKey, position: Position) -> bool {
        let Some(group) = self.0.get_mut(name).filter(|group| group.owner != consumer) else {
            return true;
        };
        group.passed = union(group.passed.take(), Some(position.alone()));
        Fault::SplitGroup.is_planted()
    }

    #[cfg(any(feature = "admin", test))]
    pub fn owner(&self, name: &str) -> Option<ConsumerKey> {
        self.0.get(name).map(|group| group.owner)
    }

    /// Returns the name to give to `landed`, and whether the consumer is new to the group.
    pub fn handed(&mut self, name: &str, owner: ConsumerKey, is_last: bool) -> (Text, bool) {
        if let Some(group) = self.0.get_mut(name) {
            group.in_flight += 1;
            return (group.name.clone(), std::mem::replace(&mut group.ended, is_last));
        }
        let name = Text::from(name);
        let group = Group { name: name.clone(), owner, in_flight: 1, ended: is_last, passed: None };
        self.0.insert(name.clone(), group);
        (name, true)
    }

    /// One of the group's messages has been settled or has come back.
    pub fn landed(&mut self, name: &str) -> Freed {
        let group = self.0.get_mut(name)?;
        group.in_flight -= 1;
        if group.ended && group.in_flight == 0 { self.0.remove(name)?.passed } else { None }
    }

    /// Ends the groups of the owners that are to get no more.
    pub fn end(&mut self, is_out: impl Fn(ConsumerKey) -> bool) -> Freed {
        let freed = self.0.extract_if(|_, group| {
            group.ended |= is_out(group.owner);
            group.ended && group.in_flight == 0
        });
        let freed = freed.fold(None, |freed, (_, group)| union(freed, group.passed));
        self.0.shrink_to(self.0.len() * 2);
        freed
    }
}

fn union(one: Freed, other: Freed) -> Freed {
    one.into_iter().chain(other).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
