//! What a start reads and tidies. None of it grows with the number of messages.

use rocksdb::{ColumnFamily, WriteBatch};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    database::{Database, decode, encode, scan},
    keys,
};
use crate::{
    message::Text,
    store::{BacklogId, RUN_BITS, Recovered, StoreError, Tally},
};

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub broker_id: Text,
    pub runs: u64,
}

impl Default for Identity {
    fn default() -> Self {
        Self { broker_id: format!("postino-{:016x}", fastrand::u64(..)).into(), runs: 0 }
    }
}

pub fn recover(database: &Database) -> Result<Recovered, StoreError> {
    let (index, bodies) = (database.index(), database.bodies());
    let mut batch = WriteBatch::default();

    let mut identity: Identity = database.get(&[keys::IDENTITY])?.unwrap_or_default();
    let first_id = identity.runs << RUN_BITS;
    identity.runs += 1;
    batch.put_cf(index, [keys::IDENTITY], encode(&identity));

    let spilled = keys::all(keys::SPILLED);
    if scan::<()>(&database.0.snapshot(), index, spilled.clone()).next().is_some() {
        batch.delete_range_cf(index, &spilled.start, &spilled.end);
        batch.delete_range_cf(bodies, &spilled.start, &spilled.end);
    }

    let mut backlogs = Vec::new();
    for found in scan(&database.0.snapshot(), index, keys::all(keys::DEFINITION)) {
        let (key, definition) = found?;
        let id = BacklogId(keys::number(&key, 0)?);
        let key = keys::numbered(keys::TALLY, &[id.0]);
        let mut tally: Tally = database.get(&key)?.unwrap_or_default();
        if tally.lower_horizon() {
            batch.put_cf(index, key, encode(&tally));
        }
        backlogs.push((id, definition, tally));
    }
    database.write(batch, database.last_write()? + 1, true)?;

    let snapshot = database.0.snapshot();
    let paused = scan::<()>(&snapshot, index, keys::all(keys::PAUSED));
    Ok(Recovered {
        paused: paused
            .map(|found| keys::number(&found?.0, 0).map(BacklogId))
            .collect::<Result<_, _>>()?,
        broker_id: identity.broker_id,
        first_id,
        backlogs,
        branches: named(database, bodies, keys::BRANCH)?,
        producers: named(database, index, keys::PRODUCER)?,
    })
}

fn named<Name: DeserializeOwned, Record: DeserializeOwned>(
    database: &Database,
    family: &ColumnFamily,
    kind: u8,
) -> Result<Vec<(Name, Record)>, StoreError> {
    let snapshot = database.0.snapshot();
    let records = scan(&snapshot, family, keys::all(kind));
    records.map(|found| found.and_then(|(key, record)| Ok((decode(&key[1..])?, record)))).collect()
}
