//! What a broker reads as it takes over. None of it grows with the number of messages.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use tokio_postgres::Client;

use super::{
    database::Database,
    schema,
    tenure::Title,
    trouble::{Outage, Trouble},
    writer::Fenced,
};
use crate::store::{BacklogId, Change, RUN_BITS, Recovered, StoreError, Tally, encoding::decode};

/// The changes must be the run's first write.
pub async fn recover(
    database: &Database,
    title: Title,
) -> Result<(Fenced, Recovered, Vec<Change>), StoreError> {
    let attempt = async || {
        let session = database.connect().await?;
        schema::install_functions(&session).await?;
        let fenced = Fenced::new(session, title).await?;
        let begin = fenced.session.client.query_one_scalar("select postino.begin_run()", &[]);
        let run: i64 = fenced.session.durably(begin).await?;
        let mut recovered = read(&fenced.session.client, run.cast_unsigned()).await?;
        let lowered = recovered.backlogs.iter_mut().filter_map(|(id, _, tally)| {
            tally.lower_horizon().then(|| Change::Horizon(*id, Box::new(tally.horizon)))
        });
        let changes = lowered.collect();
        Ok((fenced, recovered, changes))
    };
    let mut outage = Outage::of("take over");
    loop {
        match attempt().await {
            Ok(found) => return Ok(found),
            Err(trouble) => outage.bear(trouble).await?,
        }
    }
}

async fn read(client: &Client, run: u64) -> Result<Recovered, Trouble> {
    let mut tallies = BTreeMap::<i64, Tally>::new();
    let lanes = "select backlog, lane, count, bytes, tail, first_expiry from postino.lanes";
    for row in client.query(lanes, &[]).await? {
        let (tally, lane) = (tallies.entry(row.get(0)).or_default(), row.get::<_, i16>(1) as usize);
        let number = |column| row.get::<_, Option<i64>>(column).map(i64::cast_unsigned);
        let [count, bytes, tail] = [2, 3, 4].map(|column| number(column).unwrap_or(0));
        (tally.counts[lane], tally.tails[lane]) = (count, tail);
        tally.bytes += bytes;
        let expiry = number(5).filter(|_| count > 0);
        tally.first_expiry = tally.first_expiry.into_iter().chain(expiry).min();
    }
    let (mut backlogs, mut paused) = (Vec::new(), Vec::new());
    for row in client
        .query("select id, record, horizon, paused from postino.backlogs order by id", &[])
        .await?
    {
        let id: i64 = row.get(0);
        let horizon = row.get::<_, Option<_>>(2).map(decode).transpose()?.unwrap_or_default();
        let tally = Tally { horizon, ..tallies.remove(&id).unwrap_or_default() };
        let id = BacklogId(id.cast_unsigned());
        backlogs.push((id, decode(row.get(1))?, tally));
        paused.extend(row.get::<_, bool>(3).then_some(id));
    }
    let broker_id: String = client.query_one_scalar("select id from postino.broker", &[]).await?;
    Ok(Recovered {
        broker_id: broker_id.into(),
        first_id: run << RUN_BITS,
        backlogs,
        paused,
        branches: records(client, "select record from postino.branches").await?,
        producers: records(client, "select record from postino.producers").await?,
    })
}

async fn records<T: DeserializeOwned>(client: &Client, query: &str) -> Result<Vec<T>, Trouble> {
    client.query(query, &[]).await?.iter().map(|row| Ok(decode(row.get(0))?)).collect()
}
