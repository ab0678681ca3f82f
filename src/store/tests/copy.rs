use futures::executor::block_on;
use smallvec::smallvec;
use tempfile::TempDir;

use super::{
    ONE, TWO, append, close, commit, message, one_of_each, server::Postgres,
    suite::assert_holds_one_of_each,
};
use crate::store::{
    BacklogId, Change, Due, Marks, Opened, Position, Schedule, Shelf, StoreError,
    copy::{Copied, Location, Side, copy, verify},
    postgres::Purpose,
};

fn open(location: &Location) -> Opened {
    block_on(location.open(Purpose::Serve)).unwrap()
}

fn folder(parent: &TempDir, name: &str) -> Location {
    Location::Folder(parent.path().join(name))
}

fn write(location: &Location, changes: Vec<Change>) {
    let mut opened = open(location);
    commit(&mut opened, changes);
    close(opened);
}

fn schedule(id: u64, bytes: usize) -> Change {
    let schedule = Schedule { message: message(1, bytes), recurrence: None };
    Change::Schedule(Due { time: 99, id }, Some(Box::new(schedule)))
}

#[test]
fn a_broker_goes_to_a_database_and_back_with_every_record() {
    let (parent, url) = (TempDir::new().unwrap(), Postgres::shared().database());
    let (first, database, last) = (folder(&parent, "a"), url.clone().into(), folder(&parent, "b"));
    let shared = |n| {
        Change::Append(
            message(n as i64, 9000),
            smallvec![(ONE, Position::new(5, n)), (TWO, Position::new(5, n))],
        )
    };
    let more = (2..602).map(|n| if n % 3 == 0 { append(ONE, n, 9000) } else { shared(n) });
    let more = more.chain((0..700).map(|id| schedule(id, 7000))).chain([Change::Pause(TWO, true)]);
    write(&first, one_of_each().into_iter().chain(more).collect());

    let all = Copied { backlogs: 2, messages: 1003, schedules: 701, branches: 1 };
    assert_eq!(block_on(copy(&first, &database)).unwrap(), all);
    assert_eq!(Postgres::shared().sql(&url, "select count(*) from postino.bodies"), "401");
    assert_eq!(block_on(copy(&database, &last)).unwrap(), all);

    let (original, moved) = (open(&first).recovered, open(&last));
    assert_eq!(
        (&moved.recovered.broker_id, &moved.recovered.paused),
        (&original.broker_id, &vec![TWO])
    );
    assert!(moved.recovered.first_id >= original.first_id);
    assert_eq!(moved.recovered.backlogs, original.backlogs);
    moved.store.write((0..700).map(|id| Change::Schedule(Due { time: 99, id }, None)).collect());
    assert_holds_one_of_each(&moved);
}

#[test]
fn a_copy_needs_an_idle_source_and_an_empty_target() {
    let parent = TempDir::new().unwrap();
    let (full, scheduled, new) = (folder(&parent, "a"), folder(&parent, "b"), folder(&parent, "c"));
    let database = Location::from(Postgres::shared().database() + "?lease=500ms");
    let refusal = |from, to| block_on(copy(from, to)).unwrap_err();
    assert!(matches!(refusal(&full, &new), StoreError::Absent(_)));
    assert!(matches!(refusal(&database, &new), StoreError::Absent(_)));
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);

    write(&full, one_of_each());
    write(&scheduled, vec![schedule(1, 1)]);
    assert!(matches!(refusal(&full, &full), StoreError::Locked(_)));
    assert!(matches!(refusal(&full, &scheduled), StoreError::NotEmpty(_)));
    assert!(matches!(refusal(&scheduled, &full), StoreError::NotEmpty(_)));

    write(&new, vec![Change::Identity("".into(), 0)]);
    assert!(matches!(refusal(&new, &database), StoreError::Unfinished));
    assert!(matches!(refusal(&full, &new), StoreError::Unfinished));
}

#[test]
fn verifying_finds_each_kind_of_difference() {
    let (producer, xid) = (message(1, 1).id.producer.clone(), crate::Xid::new(1, "g", "b"));
    for (change, what) in [
        (Change::Branch(Box::new(xid), None), "prepared branches"),
        (Change::Producer(Box::new(producer), Vec::new()), "producers' sequence numbers"),
        (Change::Pause(ONE, true), "paused queues"),
        (super::create(BacklogId(3)), "queues and subscriptions"),
        (append(TWO, 5, 1), "counts of messages"),
        (
            Change::Mark(
                TWO,
                Shelf::Kept,
                Position::new(5, 0),
                Marks { attempts: 1, ..Marks::default() },
            ),
            "messages",
        ),
        (Change::Horizon(ONE, Box::default()), "messages"),
        (schedule(1, 1), "scheduled messages"),
        (Change::Schedule(Due { time: 7, id: 8 }, None), "scheduled messages"),
    ] {
        let parent = TempDir::new().unwrap();
        let [(mut one, held), (mut other, found)] =
            [("a", None), ("b", Some(change))].map(|(name, change)| {
                write(&folder(&parent, name), one_of_each().into_iter().chain(change).collect());
                let Opened { store, progress, recovered } = open(&folder(&parent, name));
                (Side { store, progress }, recovered)
            });
        let outcome = block_on(verify(&mut one, &held, &mut other, &found));
        assert!(
            matches!(outcome, Err(StoreError::Unequal(it)) if it == what),
            "{what}: {outcome:?}"
        );
    }
}
