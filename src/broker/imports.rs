//! Remembers the imported messages that may still be at their source, so that an import which
//! was cut off between storing them here and removing them there stores none twice.

use std::{collections::hash_map::Entry, iter, ops::Range};

use foldhash::HashMap;

use crate::{
    command::Gone,
    message::{MessageId, ProducerId},
    store::{BacklogId, Change},
};

/// Each id is stored as a producer whose name starts with this.
const PREFIX: &str = "imported ";

/// For each backlog, the ids and their sources. A source can have several addresses, so an id
/// counts whatever its source.
#[derive(Default)]
pub struct Imports(HashMap<BacklogId, HashMap<String, u32>>);

impl Imports {
    /// Takes its own records out of the stored producers.
    pub fn recovered(producers: &mut Vec<(ProducerId, Vec<Range<i64>>)>) -> Self {
        let mut imports = Self::default();
        for (record, _) in producers.extract_if(.., |(it, _)| it.connection.starts_with(PREFIX)) {
            let ids = imports.0.entry(BacklogId(record.session as u64)).or_default();
            ids.insert(record.connection.to_string(), record.number as u32);
        }
        imports
    }

    /// Returns whether the message is new.
    pub fn note(
        &mut self,
        (backlog, source): (BacklogId, u32),
        id: &MessageId,
        changes: &mut Vec<Change>,
    ) -> bool {
        let Entry::Vacant(entry) = self.0.entry(backlog).or_default().entry(name(id)) else {
            return false;
        };
        changes.push(record(backlog, entry.key(), source, true));
        entry.insert(source);
        true
    }

    pub fn forget(
        &mut self,
        (backlog, source): (BacklogId, u32),
        gone: &Gone,
        changes: &mut Vec<Change>,
    ) {
        let Some(ids) = self.0.get_mut(&backlog) else { return };
        let erase = |(name, source): (String, u32)| record(backlog, &name, source, false);
        match gone {
            Gone::These(gone) => {
                changes.extend(gone.iter().filter_map(|id| ids.remove_entry(&name(id))).map(erase));
            }
            Gone::All => changes.extend(ids.extract_if(|_, from| *from == source).map(erase)),
        }
        if ids.is_empty() {
            self.0.remove(&backlog);
        }
    }

    pub fn forget_backlog(&mut self, backlog: BacklogId, changes: &mut Vec<Change>) {
        let ids = self.0.remove(&backlog).into_iter().flatten();
        changes.extend(ids.map(|(name, source)| record(backlog, &name, source, false)));
    }
}

fn name(MessageId { producer, sequence, .. }: &MessageId) -> String {
    let ProducerId { connection, session, number } = producer;
    format!("{PREFIX}{connection}:{session}:{number}:{sequence}")
}

fn record(backlog: BacklogId, name: &str, source: u32, is_kept: bool) -> Change {
    let key =
        ProducerId { connection: name.into(), session: backlog.0 as i64, number: source.into() };
    Change::Producer(Box::new(key), iter::once(0..1).filter(|_| is_kept).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: BacklogId = BacklogId(1);

    fn id(sequence: i64) -> MessageId {
        MessageId { sequence, ..MessageId::default() }
    }

    fn restarted(changes: &[Change]) -> Imports {
        let mut stored = HashMap::default();
        for change in changes {
            let Change::Producer(key, runs) = change else { panic!("{change:?}") };
            stored.insert((**key).clone(), runs.clone());
        }
        let mut producers = stored.into_iter().filter(|(_, runs)| !runs.is_empty()).collect();
        let imports = Imports::recovered(&mut producers);
        assert!(producers.is_empty());
        imports
    }

    #[test]
    fn an_id_is_known_in_its_backlog_until_it_has_left_its_source() {
        let (mut imports, mut changes) = (Imports::default(), Vec::new());
        for (source, sequence) in [(7, 1), (7, 2), (7, 3), (8, 4)] {
            assert!(imports.note((QUEUE, source), &id(sequence), &mut changes));
        }
        let are_new = |changes: &[Change], backlog| {
            [1, 2, 3, 4].map(|n| restarted(changes).note((backlog, 9), &id(n), &mut Vec::new()))
        };
        assert_eq!(are_new(&changes, BacklogId(2)), [true; 4]);
        imports.forget((QUEUE, 8), &Gone::These(vec![id(2)]), &mut changes);
        assert_eq!(are_new(&changes, QUEUE), [false, true, false, false]);
        imports.forget((QUEUE, 7), &Gone::All, &mut changes);
        assert_eq!(are_new(&changes, QUEUE), [true, true, true, false]);
        imports.forget_backlog(QUEUE, &mut changes);
        assert!(imports.0.is_empty() && restarted(&changes).0.is_empty());
    }
}
