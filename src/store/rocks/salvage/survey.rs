//! Goes through every kind of record, keeps what can be read, and sums it up afresh.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};
use serde::de::DeserializeOwned;

use super::{
    Holding, Report,
    source::Source,
    target::{Family, Target},
};
use crate::{
    command::Xid,
    message::{Message, ProducerId},
    store::{
        BacklogId, Branch, Definition, Position, RUN_BITS, Schedule, Shelf, StoreError, Tally,
        rocks::{
            database::{Database, decode, encode},
            keys,
            page::{self, PackId, Page},
            recovery::Identity,
        },
    },
};

const INDEX: Family = Database::index;
const BODIES: Family = Database::bodies;

/// Above it, a salvaged store would have no numbers left for its own runs.
const HIGHEST_ID: u64 = 1 << 63;

type Outcome = Result<(), StoreError>;

struct Account {
    definition: Definition,
    stored: Tally,
    found: Tally,
    unreadable: u64,
}

pub struct Survey<'a> {
    source: &'a Source,
    target: Option<Target>,
    report: Report,
    accounts: BTreeMap<BacklogId, Account>,
    doomed: HashSet<BacklogId>,
    /// The packs that are accounted for.
    packs: HashSet<u64>,
    holders: HashMap<u64, i64>,
    /// What prepared branches hold, and whether it has been found.
    locked: HashMap<(BacklogId, Position), bool>,
    highest_id: u64,
}

impl<'a> Survey<'a> {
    pub fn new(source: &'a Source, target: Option<Target>, report: Report) -> Self {
        let (accounts, doomed, packs, holders, locked) = Default::default();
        Self { source, target, report, accounts, doomed, packs, holders, locked, highest_id: 0 }
    }

    pub fn run(mut self) -> Result<Report, StoreError> {
        self.read_backlogs()?;
        self.each(BODIES, keys::BRANCH, |survey, _, branch: Branch| {
            survey.locked.extend(branch.acks.iter().map(|(id, it)| ((*id, it.position), false)));
            Ok(())
        })?;
        self.each(INDEX, keys::KEPT, Self::page)?;
        self.each(BODIES, keys::BRANCH, |survey, key, mut branch: Branch| {
            decode::<Xid>(&key[1..])?;
            branch.acks.retain(|(id, it)| survey.locked.get(&(*id, it.position)) == Some(&true));
            survey.report.branches += 1;
            survey.put(BODIES, key, &encode(&branch))
        })?;
        self.each(BODIES, keys::SCHEDULE, |survey, key, schedule: Schedule| {
            keys::numbers::<2>(key)?;
            survey.report.schedules += 1;
            survey.put(BODIES, key, &encode(&schedule))
        })?;
        // Nothing of these is copied, but a broker would stop at damage in them.
        self.scan(BODIES, keys::SPILLED, |_, _, _| Ok(()))?;
        self.each(INDEX, keys::HOLDERS, |_, _, _: i64| Ok(()))?;
        self.each(INDEX, keys::SPILLED, |_, _, ()| Ok(()))?;
        self.close_accounts()?;
        // After a loss, a message that is sent again may be no duplicate.
        let is_whole = self.report.problems.is_empty();
        self.each(INDEX, keys::PRODUCER, |survey, key, runs: Vec<Range<i64>>| {
            decode::<ProducerId>(&key[1..])?;
            if is_whole { survey.put(INDEX, key, &encode(&runs)) } else { Ok(()) }
        })?;
        self.copy_identity()?;
        self.scan(BODIES, keys::KEPT, Self::pack)?;
        self.target.map(Target::finish).transpose()?;
        Ok(self.report)
    }

    fn read_backlogs(&mut self) -> Outcome {
        let id = |key: &[u8]| match keys::numbers(key)? {
            [id @ ..HIGHEST_ID] => Ok(BacklogId(id)),
            _ => Err(StoreError::Damaged("a backlog has a number that cannot be".into())),
        };
        self.each(INDEX, keys::DEFINITION, |survey, key, definition: Definition| {
            let id = id(key)?;
            survey.put(INDEX, key, &encode(&definition))?;
            let (stored, found, unreadable) = Default::default();
            survey.accounts.insert(id, Account { definition, stored, found, unreadable });
            Ok(())
        })?;
        self.each(INDEX, keys::TALLY, |survey, key, tally| {
            survey.accounts.entry(id(key)?).and_modify(|account| account.stored = tally);
            Ok(())
        })?;
        self.each(INDEX, keys::PAUSED, |survey, key, ()| {
            let is_known = survey.accounts.contains_key(&id(key)?);
            if is_known { survey.put(INDEX, key, &encode(&())) } else { Ok(()) }
        })?;
        self.each(INDEX, keys::DOOMED, |survey, key, ()| {
            id(key).map(|id| _ = survey.doomed.insert(id))
        })
    }

    fn page(&mut self, key: &[u8], slots: Page) -> Outcome {
        let (id, first) = page::place(key, &slots)?;
        if self.doomed.contains(&id) {
            self.packs.extend(slots.iter().map(|slot| slot.pack.number()));
        }
        if !self.accounts.contains_key(&id) {
            return Ok(());
        }
        let (mut packs, mut good) = (HashMap::default(), Page::new());
        for pack in slots.iter().map(|slot| slot.pack).collect::<HashSet<_>>() {
            packs.insert(pack, self.read_pack(pack)?);
        }
        let account = self.accounts.get_mut(&id).expect("just looked up");
        for slot in slots {
            let read = packs[&slot.pack].as_ref().map(|it| page::record(it, slot.offset as usize));
            if self.report.note(read.transpose())?.flatten().is_none() {
                account.unreadable += 1;
                continue;
            }
            let position = Position(first.0 + u64::from(slot.step));
            account.found.count(position, slot.size, slot.expiration);
            self.locked.entry((id, position)).and_modify(|found| *found = true);
            good.push_back(slot);
        }
        for pack in good.iter().map(|slot| slot.pack).collect::<HashSet<_>>() {
            if let PackId::Shared(number) = pack {
                *self.holders.entry(number).or_default() += 1;
            }
            if let Some(bytes) = packs[&pack].as_ref().filter(|_| self.packs.insert(pack.number()))
            {
                self.put(BODIES, &keys::pack(Shelf::Kept, pack.number()), bytes)?;
            }
        }
        if good.is_empty() { Ok(()) } else { self.put(INDEX, key, &encode(&good)) }
    }

    fn read_pack(&mut self, pack: PackId) -> Result<Option<Vec<u8>>, StoreError> {
        let (database, key) = (&self.source.database, keys::pack(Shelf::Kept, pack.number()));
        let read = database.0.get_cf(database.bodies(), &key).map_err(Into::into);
        Ok(self.report.note(read)?.flatten())
    }

    fn close_accounts(&mut self) -> Outcome {
        let total = |tally: &Tally| tally.counts.into_iter().fold(0, u64::saturating_add);
        let differs = |Account { stored, found, unreadable, .. }: &Account| {
            (stored.counts, stored.bytes) != (found.counts, found.bytes) || *unreadable > 0
        };
        if self.accounts.values().any(differs) {
            self.report.problems.insert("the messages found are not those on record".into());
        }
        for (id, Account { definition, stored, mut found, unreadable }) in
            std::mem::take(&mut self.accounts)
        {
            found.tails = std::array::from_fn(|lane| found.tails[lane].max(stored.tails[lane]));
            // The record of a delivery may be among what is lost.
            found.horizon =
                if self.report.problems.is_empty() { stored.horizon } else { found.tails };
            self.put(INDEX, &keys::numbered(keys::TALLY, &[id.0]), &encode(&found))?;
            let missing = total(&stored).saturating_sub(total(&found)).max(unreadable);
            self.report.backlogs.push(Holding { definition, readable: total(&found), missing });
            self.highest_id = self.highest_id.max(id.0);
        }
        for (pack, holders) in std::mem::take(&mut self.holders) {
            self.put(INDEX, &keys::numbered(keys::HOLDERS, &[pack]), &encode(&holders))?;
        }
        Ok(())
    }

    fn copy_identity(&mut self) -> Outcome {
        let mut identity = Identity::default();
        self.each(INDEX, keys::IDENTITY, |_, _, found| {
            identity = found;
            Ok(())
        })?;
        let highest = self.packs.iter().copied().fold(self.highest_id, u64::max);
        identity.runs = identity.runs.max((highest >> RUN_BITS) + 1);
        self.put(INDEX, &[keys::IDENTITY], &encode(&identity))
    }

    /// Takes in the messages of a pack that no page refers to.
    fn pack(&mut self, key: &[u8], bytes: &[u8]) -> Outcome {
        if self.packs.contains(&keys::number(key, 0)?) {
            return Ok(());
        }
        let (mut messages, mut offset) = (Vec::<Message>::new(), 0);
        while offset < bytes.len() {
            let (message, record) = page::record(bytes, offset)?;
            messages.push(message);
            offset += record.len();
        }
        self.report.homeless += messages.len() as u64;
        self.report.problems.insert("some messages belong to no queue or subscription".into());
        self.target.as_mut().map_or(Ok(()), |target| target.shelter(messages))
    }

    fn each<T: DeserializeOwned>(
        &mut self,
        family: Family,
        kind: u8,
        mut visit: impl FnMut(&mut Self, &[u8], T) -> Outcome,
    ) -> Outcome {
        self.scan(family, kind, |survey, key, record| visit(survey, key, decode(record)?))
    }

    fn scan(
        &mut self,
        family: Family,
        kind: u8,
        mut visit: impl FnMut(&mut Self, &[u8], &[u8]) -> Outcome,
    ) -> Outcome {
        let source = self.source;
        let met = source.scan(family(&source.database), kind, |key, it| visit(self, key, it))?;
        self.report.problems.extend(met.problems);
        Ok(())
    }

    fn put(&mut self, family: Family, key: &[u8], record: &[u8]) -> Outcome {
        self.target.as_mut().map_or(Ok(()), |target| target.put(family, key, record))
    }
}
