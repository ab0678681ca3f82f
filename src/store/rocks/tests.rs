use std::{collections::BTreeMap, fs, ops::Range, path::Path, sync::Arc};

use bytes::Bytes;
use futures::executor::block_on;
use rocksdb::IteratorMode;
use smallvec::smallvec;

use super::{database::Database, editor::Editor, folder::DATABASE, keys, open};
use crate::{
    command::Xid,
    message::{Body, BodyKind, Destination, Message, MessageId, ProducerId, Properties},
    store::{
        BacklogId, Branch, Change, Definition, Due, Entry, Marks, Opened, Position, Read,
        Recurrence, Schedule, Shelf, StoreError, Subscription, Ticket,
    },
};

const ONE: BacklogId = BacklogId(1);
const TWO: BacklogId = BacklogId(2);

fn message(sequence: i64, bytes: usize) -> Arc<Message> {
    let producer = ProducerId { connection: "ID:c".into(), session: 1, number: 2 };
    let content = Some(vec![sequence as u8; bytes].into());
    Arc::new(Message {
        body: Body::OpenWire { kind: BodyKind::Bytes, compressed: false, content },
        ..Message::new(MessageId { producer, sequence, text: None }, Destination::queue("q"))
    })
}

fn create(id: BacklogId) -> Change {
    Change::Create(id, Box::new(Definition::Queue(Destination::queue(format!("q{}", id.0)))))
}

fn read(
    opened: &Opened,
    backlog: BacklogId,
    span: Range<Position>,
    max_bytes: usize,
) -> (Vec<Entry>, Position) {
    let found = block_on(opened.store.read(Read {
        backlog,
        spans: vec![span],
        max_bytes,
        expired_by: None,
    }));
    (found.entries, found.end)
}

fn all(opened: &Opened, backlog: BacklogId) -> Vec<Entry> {
    let (mut entries, mut from) = (Vec::new(), Position::START);
    while from < Position::END {
        let (page, end) = read(opened, backlog, from..Position::END, 50_000);
        entries.extend(page);
        from = end;
    }
    entries
}

fn close(opened: Opened) {
    block_on(opened.store.close());
}

/// Every key and record, in hexadecimal.
fn dump(path: &Path) -> Vec<String> {
    let database = Database::open(&path.join(DATABASE), false).unwrap();
    let mut lines = Vec::new();
    for (name, family) in [("index", database.index()), ("bodies", database.bodies())] {
        let records = database.0.iterator_cf(family, IteratorMode::Start).map(Result::unwrap);
        for (key, record) in
            records.filter(|(key, _)| ![keys::IDENTITY, keys::LAST_WRITE].contains(&key[0]))
        {
            lines.push(format!("{name} {:x} {:x}", Bytes::from(key), Bytes::from(record)));
        }
    }
    lines
}

#[test]
fn it_holds_what_a_map_holds_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    let mut opened = open(folder.path()).unwrap();
    opened.store.write(vec![create(ONE), create(TWO), Change::Pause(TWO, true)]);
    let (mut model, mut number) = (BTreeMap::<(BacklogId, Position), Entry>::new(), 0);
    for round in 0..60 {
        let mut changes = Vec::new();
        for _ in 0..random.usize(..150) {
            let any = random.choice(model.keys().copied());
            match (random.u8(..10), any) {
                (0..3, Some(key @ (id, position))) => {
                    changes.push(Change::Remove(id, model.remove(&key).unwrap().shelf, position));
                }
                (3, Some(key @ (id, position))) => {
                    let entry = model.get_mut(&key).unwrap();
                    entry.marks.attempts += 1;
                    changes.push(Change::Mark(id, entry.shelf, position, entry.marks));
                }
                (4, Some((id, position))) if random.u8(..8) == 0 => {
                    let span = position..Position(position.0 + random.u64(..150));
                    model.retain(|key, _| key.0 != id || !span.contains(&key.1));
                    changes.push(Change::Clear(id, vec![span]));
                }
                (kind, _) => {
                    number += 1;
                    let message = message(number as i64, [10, 10, 5000, 70_000][random.usize(..4)]);
                    let (position, size) =
                        (Position::new(random.usize(4..6), number), message.size() as u32);
                    let shelf = if kind == 4 { Shelf::Spilled } else { Shelf::Kept };
                    let entry = Entry {
                        position,
                        shelf,
                        size,
                        marks: Marks::default(),
                        message: message.clone(),
                    };
                    let ids = if kind > 7 { &[ONE, TWO][..] } else { &[ONE] };
                    model.extend(ids.iter().map(|&id| ((id, position), entry.clone())));
                    changes.push(match shelf {
                        Shelf::Kept => {
                            Change::Append(message, ids.iter().map(|&id| (id, position)).collect())
                        }
                        _ => Change::Spill(ONE, entry),
                    });
                }
            }
        }
        opened.store.write(changes);
        let of = |model: &BTreeMap<_, Entry>, id| -> Vec<_> {
            model
                .range((id, Position::START)..(id, Position::END))
                .map(|(_, it)| it.clone())
                .collect()
        };
        if round % 20 == 9 {
            close(opened);
            opened = open(folder.path()).unwrap();
            model.retain(|_, entry| entry.shelf == Shelf::Kept);
            assert_eq!(opened.recovered.paused, [TWO]);
            for (id, _, tally) in &opened.recovered.backlogs {
                let entries = of(&model, *id);
                let bytes = entries.iter().map(|it| u64::from(it.size)).sum();
                let spans = vec![Position::START..Position::END];
                let read = Read { backlog: *id, spans, max_bytes: 1, expired_by: Some(0) };
                let crate::store::Found { passed, passed_bytes, .. } =
                    block_on(opened.store.read(read));
                assert_eq!((passed, passed_bytes), (entries.len() as u64, bytes));
                assert_eq!((tally.counts.iter().sum(), tally.bytes), (entries.len() as u64, bytes));
            }
        }
        if round % 5 == 4 {
            assert!([ONE, TWO].into_iter().all(|id| all(&opened, id) == of(&model, id)));
        }
    }
    let remove = model.iter().filter(|((id, _), _)| *id == TWO);
    opened
        .store
        .write(remove.take(300).map(|(&(id, at), it)| Change::Remove(id, it.shelf, at)).collect());
    opened.store.write(vec![Change::Delete(ONE), Change::Delete(TWO)]);
    close(opened);
    assert_eq!(dump(folder.path()), Vec::<String>::new());
}

#[test]
fn changes_that_follow_a_deletion_take_nothing_from_other_backlogs() {
    let first = Position::new(5, 0);
    for late in [Change::Delete(ONE), Change::Remove(ONE, Shelf::Kept, first)] {
        let folder = tempfile::tempdir().unwrap();
        let opened = open(folder.path()).unwrap();
        let shared = Change::Append(message(1, 10), smallvec![(ONE, first), (TWO, first)]);
        opened.store.write(vec![create(ONE), create(TWO), shared]);
        assert_eq!(all(&opened, ONE).len(), 1);

        opened.store.write(vec![Change::Delete(ONE), late]);
        close(opened);
        let has_a_body = dump(folder.path()).iter().any(|line| line.starts_with("bodies"));
        assert!(has_a_body, "the message went with the other backlog");
        assert_eq!(all(&open(folder.path()).unwrap(), TWO)[0].message, message(1, 10));
    }
}

#[test]
fn a_deep_backlog_is_deleted_in_steps_that_outlast_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let files = folder.path().join(DATABASE);
    close(open(folder.path()).unwrap());
    // Each step has a new editor, as it would after a restart.
    let step = |changes: &[Change]| {
        let database = Database::open(&files, false).unwrap();
        let number = database.last_write().unwrap() + 1;
        let mut editor = Editor::load(&database, number << 20).unwrap();
        let (batch, _) = editor.batch(&database, changes).unwrap();
        database.write(batch, number, false).unwrap();
        editor.next_chore().is_some()
    };
    let own_page = |page: u64| {
        let place = |id| (id, Position::new(5, page * 64));
        Change::Append(message(1, 1), smallvec![place(ONE), place(TWO)])
    };
    step(&[create(ONE), create(TWO)].into_iter().chain((0..600).map(own_page)).collect::<Vec<_>>());
    assert!(step(&[Change::Delete(ONE)]) && step(&[]) && !step(&[]));

    let opened = open(folder.path()).unwrap();
    assert_eq!((all(&opened, ONE).len(), all(&opened, TWO).len()), (0, 600));
    close(opened);
    assert!(step(&[Change::Delete(TWO)]) && step(&[]) && !step(&[]));
    assert_eq!(dump(folder.path()), Vec::<String>::new());
}

#[test]
fn logs_are_followed_only_as_far_as_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let files = folder.path().join(DATABASE);
    close(open(folder.path()).unwrap());
    // As after a power cut that kept a later write but not an earlier one.
    let database = Database::open(&files, false).unwrap();
    let last = database.last_write().unwrap();
    for (number, id) in [(last + 1, ONE), (last + 3, TWO)] {
        let (batch, _) =
            Editor::load(&database, 0).unwrap().batch(&database, &[create(id)]).unwrap();
        database.write(batch, number, false).unwrap();
    }
    drop(database);
    let found = open(folder.path()).unwrap().recovered.backlogs;
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.0)), [ONE]);
}

/// One record of each kind.
fn one_of_each() -> Vec<Change> {
    let full = Arc::new(Message {
        original_destination: Some(Destination::topic("t")),
        reply_to: Some(Destination::queue("r")),
        correlation_id: Some("c".into()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        group_sequence: -1,
        user: Some("u".into()),
        timestamp: 1,
        expiration: 2,
        delivery_time: 3,
        arrival: 4,
        properties: Properties::new(&[("p".into(), 5.into())]),
        ..Message::clone(&message(1, 3))
    });
    let (first, second) = (Position::new(5, 0), Position::new(5, 1));
    let subscription = Subscription {
        client_id: Some("c".into()),
        name: "n".into(),
        topic: Destination::topic("t"),
        selector: Some("p = 5".into()),
        no_local: true,
        shared: false,
        owner: Some("o".into()),
    };
    let xid = Xid { format: 1, global: "g".into(), branch: "b".into() };
    let ticket = Ticket { position: first, shelf: Shelf::Kept, size: 800, attempts: 1 };
    let branch = Branch {
        sends: vec![message(3, 1)],
        acks: vec![(ONE, ticket)],
        resends: true,
        owner: Some("o".into()),
    };
    let recurrence = Recurrence {
        cron: Some("* * * * *".into()),
        delay_millis: 1,
        period_millis: 2,
        repeats: Some(3),
        fired: 4,
    };
    let schedule = Schedule { message: message(4, 1), recurrence: Some(recurrence) };
    vec![
        create(ONE),
        Change::Create(TWO, Box::new(Definition::Subscription(subscription))),
        Change::Append(full.clone(), smallvec![(ONE, first), (TWO, first)]),
        Change::Append(message(2, 1), smallvec![(ONE, second)]),
        Change::Mark(ONE, Shelf::Kept, second, Marks { attempts: 2, flagged: true, not_before: 9 }),
        Change::Horizon(ONE, Box::new([0, 0, 0, 0, 0, 1, 0, 0, 0, 0])),
        Change::Branch(Box::new(xid), Some(Box::new(branch))),
        Change::Producer(Box::new(full.id.producer.clone()), vec![1..3, 5..6]),
        Change::Schedule(Due { time: 7, id: 8 }, Some(Box::new(schedule))),
    ]
}

#[test]
fn records_keep_the_bytes_of_format_1() {
    let folder = tempfile::tempdir().unwrap();
    let opened = open(folder.path()).unwrap();
    opened.store.commit(one_of_each());
    close(opened);
    let written = dump(folder.path()).join("\n");
    assert_eq!(
        written,
        include_str!("format-1.txt").trim_end(),
        "a change needs a new format:\n{written}\n"
    );
}

#[test]
fn every_kind_of_record_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let before = open(folder.path()).unwrap();
    let (broker_id, first_id) = (before.recovered.broker_id.clone(), before.recovered.first_id);
    before.store.commit(one_of_each());
    close(before);

    let opened = open(folder.path()).unwrap();
    let recovered = &opened.recovered;
    assert!(recovered.broker_id == broker_id && recovered.first_id > first_id);
    for change in one_of_each() {
        let is_back = match change {
            Change::Create(id, it) => {
                recovered.backlogs.iter().any(|found| (found.0, &found.1) == (id, &it))
            }
            Change::Append(it, places) => places
                .iter()
                .all(|(id, _)| all(&opened, *id).iter().any(|entry| entry.message == it)),
            Change::Mark(id, .., marks) => all(&opened, id)[1].marks == marks,
            Change::Horizon(_, it) => recovered.backlogs[0].2.horizon == *it,
            Change::Branch(xid, it) => recovered.branches == [(*xid, *it.unwrap())],
            Change::Producer(id, runs) => recovered.producers == [(*id, runs)],
            Change::Schedule(due, it) => {
                block_on(opened.store.due(Due::at(0)..due)) == (vec![], Some(due))
                    && block_on(opened.store.due(due..Due::at(8)))
                        == (vec![(due, *it.unwrap())], None)
            }
            _ => false,
        };
        assert!(is_back);
    }
}

#[test]
fn a_newer_format_is_refused_by_its_number() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("postino.format"), "postino store format 2\n").unwrap();
    assert!(matches!(open(folder.path()), Err(StoreError::Newer { found: 2, .. })));
}

#[test]
fn a_backup_has_what_was_written_before_it_and_flags_all_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let opened = open(folder.path()).unwrap();
    let append = |n| Change::Append(message(n, 10), smallvec![(ONE, Position::new(5, n as u64))]);
    opened.store.commit(vec![create(ONE), append(0), append(1)]);
    let backup = block_on(opened.store.backup()).unwrap();
    opened.store.commit(vec![append(2)]);

    let restored = open(backup.path()).unwrap();
    assert_eq!(all(&restored, ONE), all(&opened, ONE)[..2]);
    assert_eq!(restored.recovered.backlogs[0].2.horizon[5], 2);
    close(restored);

    close(opened);
    let left_over = backup.keep();
    close(open(folder.path()).unwrap());
    assert!(!left_over.exists());
}
