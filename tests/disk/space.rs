//! The data folder shrinks to what is live, with nobody asking.

use std::{
    fs,
    time::{Duration, Instant},
};

use postino::{AckMode, Result, Xid};

use crate::server::{MIB, Server, Volume, numbered, until};

/// 96 MiB in all, which is more than the logs hold.
const COUNT: usize = 12_288;
const BYTES: usize = 8 << 10;

async fn shrinks_to(volume: &Volume, mebibytes: usize) {
    let (start, before) = (Instant::now(), volume.bytes() / MIB);
    until("space to come back", || volume.bytes() < mebibytes * MIB).await;
    println!("from {before} MiB to under {mebibytes} in {:.1?}", start.elapsed());
}

async fn with_a_backlog() -> Result<(Volume, Server)> {
    let volume = Volume::new();
    let server = Server::start(&volume, None).await;
    server.fill("q", COUNT, BYTES).await?;
    assert!(volume.bytes() > COUNT * BYTES);
    Ok((volume, server))
}

/// How often the process's threads have gone to sleep.
fn sleeps(server: &Server) -> u64 {
    let tasks = fs::read_dir(format!("/proc/{}/task", server.id())).unwrap();
    let statuses =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let count = |status: String| -> Option<u64> {
        status
            .lines()
            .find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"))?
            .trim()
            .parse()
            .ok()
    };
    statuses.filter_map(count).sum()
}

#[tokio::test]
async fn a_consumed_backlog_goes_and_the_broker_then_sleeps() -> Result<()> {
    let (volume, server) = with_a_backlog().await?;
    server.consume("q", "", COUNT).await?;
    shrinks_to(&volume, 1).await;
    let before = sleeps(&server);
    tokio::time::sleep(Duration::from_secs(3)).await;
    let woken = sleeps(&server).saturating_sub(before);
    assert!(woken < 30, "an idle broker woke {woken} times");
    // The emptied logs are taken up again.
    server.fill("q", COUNT, BYTES).await?;
    drop(server);
    assert_eq!(Server::start(&volume, None).await.browse("q").await?, Vec::from_iter(0..COUNT));
    Ok(())
}

#[tokio::test]
async fn a_deleted_backlog_goes_though_the_broker_is_killed_meanwhile() -> Result<()> {
    let volume = Volume::new();
    let server = Server::start(&volume, None).await;
    server.fill("kept", 10, 64).await?;
    server.fill("q", 50_000, 1024).await?;
    server.stop().await;
    let server = Server::start(&volume, None).await;
    server.queue("q").await?.delete().await?;
    drop(server);
    let server = Server::start(&volume, None).await;
    shrinks_to(&volume, 1).await;
    assert_eq!(server.browse("kept").await?.len(), 10);
    Ok(())
}

#[tokio::test]
async fn an_expired_backlog_goes() -> Result<()> {
    let volume = Volume::new();
    let server = Server::start(&volume, None).await;
    let session = server.session(AckMode::Client).await?;
    for number in 0..COUNT {
        let message = numbered(number, BYTES).time_to_live(Duration::from_secs(3));
        session.queue("q").send_pipelined(message).await?;
    }
    session.flush().await?;
    assert!(volume.bytes() > 10 * MIB);
    shrinks_to(&volume, 1).await;
    Ok(())
}

#[tokio::test]
async fn stragglers_a_branch_and_a_dead_letter_pin_only_themselves() -> Result<()> {
    let volume = Volume::new();
    let server = Server::start(&volume, None).await;
    let (xa, xid) = (server.connect().await?.xa_session().await?, Xid::new(1, "old", "branch"));
    xa.start(&xid).await?;
    xa.queue("other").send(numbered(7, 64)).await?;
    xa.end().await?;
    xa.prepare(&xid).await?;
    let count = 32_000;
    server.fill("q", count, 1024).await?;
    let mut first = server.queue("q").await?.consumer().prefetch(0).start().await?;
    first.receive().await?.dead_letter("unwanted").await?;
    first.close().await?;

    // One is left in nearly every pack.
    server.consume("q", "n % 32 <> 0", count - count / 32).await?;
    shrinks_to(&volume, 3).await;
    drop(server);
    let server = Server::start(&volume, None).await;
    assert_eq!(server.browse("q").await?, Vec::from_iter((32..count).step_by(32)));
    assert_eq!(server.browse("ActiveMQ.DLQ").await?, [0]);
    server.connect().await?.xa_session().await?.commit(&xid).await?;
    assert_eq!(server.browse("other").await?, [7]);
    Ok(())
}

#[tokio::test]
async fn a_backlog_goes_while_other_queues_are_busy() -> Result<()> {
    let (volume, server) = with_a_backlog().await?;
    server.fill("more", COUNT, BYTES).await?;
    for queue in ["q", "more"] {
        server.queue(queue).await?.delete().await?;
    }
    let tables = || {
        let files =
            fs::read_dir(volume.data().join("rocksdb")).unwrap().map(|it| it.unwrap().path());
        let tables = files.filter(|file| file.extension().is_some_and(|it| it == "sst"));
        tables.filter_map(|file| file.metadata().ok()).map(|it| it.len() as usize).sum::<usize>()
    };
    let traffic = async {
        loop {
            server.fill("busy", 32, BYTES).await?;
            server.consume("busy", "", 32).await?;
        }
    };
    tokio::select! {
        failed = traffic => failed,
        () = until("the tables to shrink", || tables() < 20 * MIB) => Ok(()),
    }
}
