//! A damaged store is refused by the file's name, left as it is, and can be salvaged.

use std::{collections::BTreeSet, env, fs, path::Path, time::Duration};

use postino::{AckMode, Result, Xid};

use crate::server::{Files, Server, Volume, files, find, label, number, numbered, soon};

const COUNT: usize = 600;
const BYTES: usize = 1024;

/// The queue `q` as a kill leaves it: a third in each of two pairs of tables, a third in the log.
async fn killed() -> Result<Files> {
    let volume = Volume::new();
    for third in Vec::from_iter(0..COUNT).chunks(COUNT / 3) {
        let server = Server::start(&volume, None).await;
        let queue = server.queue("q").await?;
        for &number in third {
            queue.send(numbered(number, BYTES)).await?;
        }
        // The mark follows the receipt, and is written by the time that a later one comes.
        server.queue("last").await?.send(numbered(0, 8)).await?;
    }
    Ok(volume.files())
}

/// The file that a message is in, and where.
fn place_of(files: &Files, number: usize) -> (String, usize) {
    files.iter().find_map(|(name, it)| Some((name.clone(), find(it, &label(number))?))).unwrap()
}

fn named(files: &Files, part: &str) -> Vec<String> {
    files.keys().filter(|name| name.contains(part)).cloned().collect()
}

fn flipped(files: &Files, (name, place): &(String, usize)) -> Files {
    let mut files = files.clone();
    files.get_mut(name).unwrap()[*place] ^= 0x10;
    files
}

fn without(files: &Files, name: &str) -> Files {
    files.iter().filter(|(own, _)| *own != name).map(|(a, b)| (a.clone(), b.clone())).collect()
}

/// The broker refuses to start, or stops when it comes to the damage. Returns what it said.
async fn refusal(files: &Files) -> String {
    let volume = Volume::holding(files);
    match Server::try_start(&volume, None).await {
        Ok(mut server) => {
            let found = soon(server.browse("q")).await;
            assert!(found.is_err(), "it was served as whole");
            assert_eq!(server.exit().await.code(), Some(1));
            server.said()
        }
        Err(said) => said,
    }
}

/// Returns what `check` said, and the messages of the salvaged store: in `q`, and homeless.
async fn salvage(files: &Files) -> Result<(String, Vec<usize>, Vec<usize>)> {
    let (volume, new) = (Volume::holding(files), Volume::new());
    let (is_whole, report) = volume.store(&["check"]);
    assert!(!is_whole && report.contains("is damaged\n"), "{report}");
    let (is_done, said) = volume.store(&["salvage", "--to", new.data().to_str().unwrap()]);
    assert!(is_done, "{said}");
    assert!(volume.files() == *files, "the original was changed");
    let (is_whole, said) = new.store(&["check"]);
    assert!(is_whole, "{said}");
    let server = Server::start(&new, None).await;
    Ok((report, server.browse("q").await?, server.browse("postino.salvaged").await?))
}

/// `blamed` is named by the broker and by `check`, and a salvage loses at most `lost` messages.
async fn assert_found_out(files: &Files, blamed: &str, lost: usize) -> Result<()> {
    let blamed = blamed.rsplit('/').next().unwrap();
    let said = refusal(files).await;
    assert!(said.contains("damaged") && said.contains(blamed), "{blamed}: {said}");
    let (report, kept, homeless) = salvage(files).await?;
    assert!(report.contains(blamed), "{blamed}: {report}");
    assert!(kept.is_sorted_by(|one, next| one < next));
    let saved: BTreeSet<_> = kept.iter().chain(&homeless).collect();
    println!("{blamed}: {} in place, {} in all\n{said}{report}", kept.len(), saved.len());
    assert!(saved.len() + lost >= COUNT, "{blamed}: only {} were saved", saved.len());
    Ok(())
}

#[tokio::test]
async fn a_flipped_byte_costs_only_its_block() -> Result<()> {
    let files = killed().await?;
    // In a table a block is 4 KiB, and in a log 32.
    for (number, lost) in [(0, 4), (300, 4), (400, 32), (500, 32), (COUNT - 1, 1)] {
        let place = place_of(&files, number);
        assert_found_out(&flipped(&files, &place), &place.0, lost).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_missing_or_unreadable_file_costs_only_the_bodies_in_it() -> Result<()> {
    let files = killed().await?;
    let holds_bodies = |name: &str| find(&files[name], "><").is_some();
    for table in named(&files, ".sst") {
        let lost = if holds_bodies(&table) { COUNT / 3 } else { 0 };
        assert_found_out(&without(&files, &table), &table, lost).await?;
        let footer = (table.clone(), files[&table].len() - 1);
        assert_found_out(&flipped(&files, &footer), &table, lost).await?;
    }
    let (log, _) = place_of(&files, COUNT - 1);
    assert_found_out(&without(&files, &log), ".log", COUNT / 3).await
}

#[tokio::test]
async fn damage_to_the_bookkeeping_costs_nothing() -> Result<()> {
    let files = killed().await?;
    for name in
        ["MANIFEST", "CURRENT", "synced", "postino.format"].map(|it| named(&files, it)).concat()
    {
        assert_found_out(&without(&files, &name), &name, 0).await?;
        assert_found_out(&flipped(&files, &(name.clone(), 2)), &name, 0).await?;
    }
    Ok(())
}

/// A flip that is in nothing that counts must leave the store whole.
#[tokio::test]
async fn no_flip_anywhere_goes_unnoticed() -> Result<()> {
    let (files, mut random) = (killed().await?, fastrand::Rng::with_seed(1));
    for name in [".sst", ".log", "MANIFEST"].map(|it| named(&files, it)).concat() {
        for _ in 0..4 {
            let place = (name.clone(), random.usize(..files[&name].len()));
            let damaged = flipped(&files, &place);
            let volume = Volume::holding(&damaged);
            let (is_whole, report) = volume.store(&["check"]);
            println!("{place:?}: {report}");
            let served = match Server::try_start(&volume, None).await {
                Ok(server) => server.browse("q").await.ok(),
                Err(_) => None,
            };
            assert!(served.as_ref().map_or(!is_whole, |it| *it == Vec::from_iter(0..COUNT)));
            if !is_whole {
                let (_, kept, homeless) = salvage(&damaged).await?;
                assert!(kept.len() + homeless.len() >= COUNT - COUNT / 3);
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_refused_start_changes_nothing() -> Result<()> {
    let files = killed().await?;
    let table = place_of(&files, 0).0;
    for damaged in [flipped(&files, &place_of(&files, 500)), without(&files, &table)] {
        let volume = Volume::holding(&damaged);
        assert!(Server::try_start(&volume, None).await.is_err());
        assert!(volume.files() == damaged);
    }
    Ok(())
}

#[tokio::test]
async fn the_store_commands_refuse_what_would_do_harm() {
    let (volume, other) = (Volume::new(), Volume::new());
    let refuses = |arguments: &[&str], reason| {
        let (is_done, said) = volume.store(arguments);
        assert!(!is_done && said.contains(reason), "{said}");
    };
    refuses(&["check"], "there is no postino store");
    let server = Server::start(&volume, None).await;
    refuses(&["check"], "in use");
    server.stop().await;
    fs::write(other.path().join("precious"), "").unwrap();
    for to in [other.path(), &volume.data(), &volume.data().join("new")] {
        refuses(&["salvage", "--to", to.to_str().unwrap()], "choose a new or empty folder");
    }
    fs::write(volume.data().join("postino.format"), "postino store format 2\n").unwrap();
    refuses(&["check"], "has format 2");
}

fn branch() -> Xid {
    Xid::new(1, "golden", "branch")
}

/// One of everything: the first half in tables, the second in the log.
async fn make_golden(volume: &Volume) -> Result<()> {
    let server = Server::start(volume, None).await;
    let session = server.connect_as("golden").await?.session(AckMode::Client).await?;
    for name in ["one", "two"] {
        session.topic("news").consumer().durable(name).start().await?.close().await?;
    }
    session.topic("news").send(numbered(9, 16)).await?;
    server.fill("q", 3, 16).await?;
    server.stop().await;
    let server = Server::start(volume, None).await;
    let xa = server.connect().await?.xa_session().await?;
    let mut consumer = xa.queue("q").consumer().prefetch(0).start().await?;
    xa.start(&branch()).await?;
    consumer.receive().await?;
    xa.queue("q").send(numbered(4, 16)).await?;
    xa.end().await?;
    xa.prepare(&branch()).await?;
    let queue = server.queue("q").await?;
    queue.send(numbered(5, 16).delay(Duration::from_secs(1 << 35))).await?;
    queue.send(numbered(3, 16)).await
}

async fn assert_golden(files: Files) -> Result<()> {
    let (volume, copy) = (Volume::holding(&files), Volume::new());
    let (is_done, report) = volume.store(&["salvage", "--to", copy.data().to_str().unwrap()]);
    assert!(is_done && report.contains("is whole"), "{report}");
    for volume in [volume, copy] {
        assert!(volume.store(&["check"]).1.contains("scheduled  1"));
        let server = Server::start(&volume, None).await;
        let connection = server.connect_as("golden").await?;
        let (session, xa) =
            (connection.session(AckMode::Auto).await?, connection.xa_session().await?);
        assert_eq!(xa.recover().await?, [branch()]);
        xa.commit(&branch()).await?;
        assert_eq!(server.browse("q").await?, [1, 2, 3, 4]);
        for name in ["one", "two"] {
            let mut subscriber = session.topic("news").consumer().durable(name).start().await?;
            assert_eq!(number(&*soon(subscriber.receive()).await?), 9);
        }
    }
    Ok(())
}

/// With `POSTINO_GOLDEN` set to a folder, it saves the store that this version makes there.
#[tokio::test]
async fn a_store_of_format_1_opens_as_a_new_one_does() -> Result<()> {
    let volume = Volume::new();
    make_golden(&volume).await?;
    let mut made = volume.files();
    made.retain(|name, _| !["LOG", "LOCK", "OPTIONS"].iter().any(|it| name.contains(it)));
    if let Some(folder) = env::var_os("POSTINO_GOLDEN") {
        fs::rename(Volume::holding(&made).data(), Path::new(&folder).join("data")).unwrap();
    }
    assert_golden(made).await?;
    assert_golden(files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/disk/format-1"))).await
}
