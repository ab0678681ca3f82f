//! Synced commits and paged reads, on a RocksDB in the build's folder.

use std::time::Duration;

use criterion::{BatchSize, Bencher, Criterion, SamplingMode, Throughput};
use postino::internals::{
    Change, Opened, Position, Shelf, open_rocks,
    store::{ONE, all, append, close, commit, create, read},
};
use tempfile::TempDir;

use crate::LARGE_BYTES;

const SMALL_BYTES: usize = 1 << 10;
const PAGE_BYTES: usize = 1 << 20;
const DEPTH: u64 = 10_000;

/// The system's temporary folder may be in memory, where a sync is free.
fn new_store() -> (Opened, TempDir) {
    let folder = TempDir::with_prefix_in("micro-", env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut opened = open_rocks(folder.path()).unwrap();
    commit(&mut opened, vec![create(ONE)]);
    (opened, folder)
}

/// Each commit also removes the messages of the one before, as in a queue that keeps up.
fn commits(bencher: &mut Bencher, opened: &mut Opened, (count, bytes): (u64, usize)) {
    let mut held = Vec::from_iter(all(opened, ONE).iter().map(|entry| entry.position));
    let mut next = held.last().map_or(0, |last| last.number() + 1);
    let batch = || {
        let removals = held.drain(..).map(|position| Change::Remove(ONE, Shelf::Kept, position));
        let mut changes = Vec::from_iter(removals);
        for number in next..next + count {
            let change = append(ONE, number, bytes);
            if let Change::Append(_, places) = &change {
                held.push(places[0].1);
            }
            changes.push(change);
        }
        next += count;
        changes
    };
    bencher.iter_batched(batch, |changes| commit(opened, changes), BatchSize::PerIteration);
    let stored = all(opened, ONE);
    assert!(stored.iter().map(|entry| entry.position).eq(held));
    assert!(stored.iter().all(|entry| entry.message.body.encoded_len() == bytes));
}

/// Opening it again moves the messages from the log into tables.
fn filled() -> (Opened, TempDir) {
    let (mut opened, folder) = new_store();
    for first in (0..DEPTH).step_by(100) {
        commit(&mut opened, (first..first + 100).map(|n| append(ONE, n, SMALL_BYTES)).collect());
    }
    close(opened);
    (open_rocks(folder.path()).unwrap(), folder)
}

fn read_all(opened: &Opened) {
    let (mut from, mut sequences) = (Position::START, 0..DEPTH as i64);
    while from < Position::END {
        let (page, end) = read(opened, ONE, from..Position::END, PAGE_BYTES);
        assert!(page.iter().all(|entry| Some(entry.message.id.sequence) == sequences.next()));
        from = end;
    }
    assert!(sequences.is_empty());
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("store");
    group.sampling_mode(SamplingMode::Flat).measurement_time(Duration::from_secs(2));
    let shapes =
        [("one", (1, SMALL_BYTES)), ("batch-400", (400, SMALL_BYTES)), ("large", (1, LARGE_BYTES))];
    for (name, shape) in shapes {
        let mut store = None;
        group.throughput(Throughput::Elements(shape.0));
        group.bench_function(format!("commit/{name}"), |bencher| {
            commits(bencher, &mut store.get_or_insert_with(new_store).0, shape);
        });
    }
    let mut store = None;
    group.throughput(Throughput::Elements(DEPTH)).bench_function("read", |bencher| {
        let (opened, _) = store.get_or_insert_with(filled);
        bencher.iter(|| read_all(opened));
    });
}
