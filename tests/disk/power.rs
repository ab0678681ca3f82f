//! Cuts the power at any moment of a recorded run, and again during the recovery.
//!
//! `POSTINO_CUTS` sets the number of cuts, and `POSTINO_SEED` chooses others.

use std::env;

use fastrand::Rng;
use postino::{AckMode, Result};

use crate::{
    image::Disk,
    server::{Files, MIB, Server, Volume, number, numbered, until},
    shim::{Act, Event, Shim, events},
};

/// The messages that stay in the queue `flow`.
const WINDOW: usize = 5;

/// Enough to fill three logs, so that one is overwritten.
const ROUNDS: usize = 150;

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Round `n` is one transaction: it adds `n` to `ledger` and to `flow`, and takes the oldest from
/// `flow`. Between them go acknowledgements that nobody waits for. Returns when each commit
/// was confirmed.
async fn work(volume: &Volume, shim: &Shim) -> Result<Vec<usize>> {
    let server = Server::start(volume, Some(shim)).await;
    server.fill("noise", ROUNDS, 3000).await?;
    let mut noise = server.queue("noise").await?.consumer().start().await?;
    let session = server.session(AckMode::Transacted).await?;
    let mut flow = session.queue("flow").consumer().start().await?;
    let mut confirmed = Vec::new();
    for round in 0..ROUNDS {
        if round == ROUNDS - 10 {
            until("the logs to be emptied", || volume.bytes() < 20 * MIB).await;
        }
        if let Some(oldest) = round.checked_sub(WINDOW) {
            assert_eq!(number(&*flow.receive().await?), oldest);
        }
        session.queue("flow").send(numbered(round, [64, 40_000, 2 * MIB][round % 3])).await?;
        session.queue("ledger").send(numbered(round, 8)).await?;
        noise.receive().await?.ack().await?;
        session.commit().await?;
        confirmed.push(shim.now());
    }
    server.stop().await;
    Ok(confirmed)
}

/// Half of the cuts come close to where a file is made, renamed, shortened or removed.
fn cut(before: &Files, events: &[Event], random: &mut Rng) -> (Files, usize) {
    let is_turn = |place: &usize| {
        matches!(events[*place].act, Act::Create | Act::Rename(_) | Act::Truncate(_) | Act::Unlink)
    };
    let turns: Vec<_> = (0..events.len()).filter(is_turn).collect();
    let last = match random.bool() {
        true => random.usize(..events.len()),
        false => (random.choice(turns).unwrap() + random.usize(..12)).min(events.len() - 1),
    };
    (Disk::after(before, &events[..=last]).image(Some(random)), events[last].end)
}

#[tokio::test]
async fn zeros_ahead_of_small_writes_cover_none_of_them() -> Result<()> {
    let (volume, shim) = (Volume::new(), Shim::tracing());
    let server = Server::start(&volume, Some(&shim)).await;
    let (queue, mut confirmed) = (server.queue("small").await?, Vec::new());
    for round in 0..200 {
        queue.send(numbered(round, 8000)).await?;
        confirmed.push(shim.now());
    }
    drop(server);
    let trace = shim.trace();
    let run = events(&trace);
    let is_padding = |it: &Event| matches!(it.act, Act::Write(_, bytes) if bytes.len() > 100_000 && bytes.iter().all(|&it| it == 0));
    let first = run.iter().position(is_padding).expect("the log is padded");
    for seed in (setting("POSTINO_SEED", 0)..).take(setting("POSTINO_CUTS", 8)) {
        let mut random = Rng::with_seed(seed as u64);
        let last =
            if seed % 2 == 0 { first + random.usize(..12) } else { random.usize(first..run.len()) };
        let volume =
            Volume::holding(&Disk::after(&Files::new(), &run[..=last]).image(Some(&mut random)));
        let promised = confirmed.partition_point(|&confirmed| confirmed <= run[last].end);
        let (is_whole, report) = volume.store(&["check"]);
        assert!(is_whole, "{report}");
        let found = Server::start(&volume, None).await.browse("small").await?;
        assert!(found.len() == promised || found.len() == promised + 1, "cut {seed}");
        assert_eq!(found, Vec::from_iter(0..found.len()));
    }
    Ok(())
}

#[tokio::test]
async fn it_starts_unaided_and_whole() -> Result<()> {
    let (volume, shim, nothing) = (Volume::new(), Shim::tracing(), Files::new());
    let confirmed = work(&volume, &shim).await?;
    let trace = shim.trace();
    let run = events(&trace);
    assert!(run.iter().any(|it| matches!(it.act, Act::Rename(to) if to.ends_with(".log"))));
    // RocksDB writes its diary through stdio, which the shim does not see.
    let without_diary = |mut files: Files| files.remove("/data/rocksdb/LOG").map(|_| files);
    let replayed = Disk::after(&nothing, &run).image(None);
    assert!(without_diary(replayed) == without_diary(volume.files()), "the shim misses a change");

    for seed in (setting("POSTINO_SEED", 0)..).take(setting("POSTINO_CUTS", 24)) {
        let mut random = Rng::with_seed(seed as u64);
        let (mut files, time) = cut(&nothing, &run, &mut random);
        let promised = confirmed.partition_point(|&confirmed| confirmed <= time);
        println!("cut {seed}, after {promised} commits");
        while random.bool() {
            let (volume, shim) = (Volume::holding(&files), Shim::tracing());
            drop(Server::start(&volume, Some(&shim)).await);
            files = cut(&files, &events(&shim.trace()), &mut random).0;
        }
        let volume = Volume::holding(&files);
        let server = Server::start(&volume, None).await;
        let ledger = server.browse("ledger").await?;
        let rounds = ledger.len();
        assert!(rounds == promised || rounds == promised + 1, "{rounds} are there");
        assert_eq!(ledger, Vec::from_iter(0..rounds));
        assert_eq!(server.browse("flow").await?, ledger[rounds.saturating_sub(WINDOW)..]);
        let noise = server.browse("noise").await?;
        assert!(rounds == 0 || noise.ends_with(&Vec::from_iter((rounds + 1).min(ROUNDS)..ROUNDS)));
        drop(server);
        let (is_whole, report) = volume.store(&["check"]);
        assert!(is_whole, "{report}");
    }
    Ok(())
}
