//! What the fuzzers do to the store's own parsers. RocksDB's checksums would hide nearly all random
//! damage from them, so these put it underneath the checksums.

use std::{fs, iter, ops::Range, path::Path};

use rocksdb::WriteBatch;
use serde::{Serialize, de::DeserializeOwned};
use tempfile::tempdir;

use super::{
    database::{Database, decode, encode},
    editor::Editor,
    folder::{self, DATABASE, FORMAT_FILE, Folder},
    keys, log,
    page::{self, Page},
    reader,
    recovery::{Identity, recover},
    salvage::examine,
};
use crate::{
    command::Xid,
    faults::edited,
    message::{Message, ProducerId},
    store::{Branch, Change, Definition, Due, Position, Read, Schedule, StoreError, Tally},
};

/// One record of each kind: whether it is in the index, and its key and value.
fn sound_records() -> Vec<(bool, [Vec<u8>; 2])> {
    let bytes = |hex: &str| -> Vec<u8> {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("hexadecimal");
        (0..hex.len()).step_by(2).map(byte).collect()
    };
    let lines = include_str!("format-1.txt").lines().map(|line| Vec::from_iter(line.split(' ')));
    lines.map(|words| (words[0] == "index", [bytes(words[1]), bytes(words[2])])).collect()
}

/// Any bytes as any kind of key, record or pack. What is read can be written and read again.
pub fn records(data: &[u8]) {
    fn reread<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
        if let Ok(record) = decode::<T>(bytes) {
            let written = encode(&record);
            assert_eq!(encode(&decode::<T>(&written).expect("our own encoding")), written);
        }
    }
    let [choice, rest @ ..] = data else { return };
    let sound = sound_records().into_iter().flat_map(|(_, parts)| parts).nth((*choice % 32).into());
    let bytes = sound.map_or(rest.to_vec(), |sound| edited(sound, rest));
    let kinds = [
        reread::<Definition>,
        reread::<Tally>,
        reread::<Page>,
        reread::<Message>,
        reread::<Branch>,
        reread::<Schedule>,
        reread::<Identity>,
        reread::<Vec<Range<i64>>>,
        reread::<Xid>,
        reread::<ProducerId>,
    ];
    kinds.iter().for_each(|reread| reread(&bytes));
    assert_eq!(keys::number(&bytes, 1).is_ok(), bytes.len() >= 17);
    let mut offset = 0;
    while let Ok((message, record)) = page::record(&bytes, offset) {
        assert!(!record.is_empty() && message.size() > 0);
        drop(message.properties.entries());
        offset += record.len();
    }
}

/// A store with edited keys and records. Nothing that reads it panics; and if a check calls it
/// whole, or once it is salvaged, all its messages can be read and removed.
pub fn store(data: &[u8]) {
    let (scratch, mut all) = (tempdir().expect("a folder"), sound_records());
    for [choice, edit @ ..] in data.as_chunks::<5>().0.iter().take(8) {
        let place = usize::from(choice / 2) % all.len();
        let part = &mut all[place].1[usize::from(choice % 2)];
        *part = edited(part.clone(), edit);
    }
    let (data, salvaged) = (scratch.path().join("data"), scratch.path().join("salvaged"));
    let make = || {
        let (folder, mut batch) = (Folder::claim(&data)?, WriteBatch::default());
        let database = Database::open(&data.join(DATABASE), true)?;
        for (in_index, [key, record]) in &all {
            batch.put_cf(if *in_index { database.index() } else { database.bodies() }, key, record);
        }
        let identity = Identity { broker_id: "fuzzed".into(), runs: 1 };
        batch.put_cf(database.index(), [keys::IDENTITY], encode(&identity));
        database.write(batch, 1, false)?;
        folder.establish(1)
    };
    make().expect("a new store");
    let report = examine(&data, Some(&salvaged)).expect("any store can be salvaged");
    let found = examine(&salvaged, None).expect("a salvaged store can be checked");
    assert!(found.problems.is_empty(), "{:?}", found.problems);
    assert_eq!(use_up(&salvaged).ok(), Some(found.backlogs.iter().map(|it| it.readable).sum()));
    let served = use_up(&data);
    assert!(served.is_ok() || !report.problems.is_empty(), "{served:?}, after a clean check");
}

/// Reads and removes every message, and counts them.
fn use_up(folder: &Path) -> Result<u64, StoreError> {
    let database = Database::open(&folder.join(DATABASE), false)?;
    let (recovered, mut changes) = (recover(&database)?, Vec::new());
    reader::due(&database, Due::at(0)..Due::at(u64::MAX))?;
    for &(backlog, ..) in &recovered.backlogs {
        let spans = iter::once(Position::START..Position::END).collect();
        let read = Read { backlog, spans, max_bytes: usize::MAX, expired_by: None };
        let entries = reader::read(&database, &read)?.entries;
        changes.extend(entries.iter().map(|it| Change::Remove(backlog, it.shelf, it.position)));
    }
    Editor::load(&database, recovered.first_id)?.batch(&database, &changes)?;
    Ok(changes.len() as u64)
}

/// Two logs of fragments with true checksums, and then edits. They are followed no further than
/// their writes go, and cutting them there changes nothing.
pub fn log(data: &[u8]) {
    let Some(([count, flushed], rest)) = data.split_first_chunk() else { return };
    let (script, edits) = rest.split_at(rest.len().min(3 * usize::from(count % 32)));
    let (folder, mut logs, mut numbers) = (tempdir().expect("a folder"), [vec![], vec![]], vec![]);
    for &[shape, length, number] in script.as_chunks().0 {
        let (place, kind) = (usize::from(shape % 2), 4 + shape / 2 % 6);
        let number = if number == u8::MAX { u64::MAX } else { (number % 8).into() };
        numbers.push(number);
        let mut body = vec![0; usize::from(length) << (shape / 32)];
        body.extend([&[1, keys::LAST_WRITE, 9, 1][..], &number.to_be_bytes()].concat());
        let checked = [&[kind][..], &(place as u32).to_le_bytes(), &body].concat();
        logs[place].extend(log::checksum(&checked).to_le_bytes());
        logs[place].extend([&(body.len() as u16).to_le_bytes()[..], &checked].concat());
    }
    for (place, bytes) in logs.into_iter().enumerate() {
        let bytes = if place == usize::from(count / 128) { edited(bytes, edits) } else { bytes };
        fs::write(folder.path().join(format!("{place}.log")), bytes).expect("room for a log");
    }
    let flushed = if *flushed == u8::MAX { u64::MAX } else { (flushed % 4).into() };
    let follow = || {
        let (logs, reached) = log::follow(folder.path(), flushed).expect("they can be read");
        logs.iter().for_each(|log| log.cut().expect("they can be cut"));
        (Vec::from_iter(logs.iter().map(|log| log.good_bytes)), reached)
    };
    let (ends, reached) = follow();
    assert!(reached >= flushed && (flushed..reached).all(|last| numbers.contains(&(last + 1))));
    assert_eq!(follow(), (ends, reached));
}

/// The files `synced` and `postino.format`. An edit of the mark is noticed.
pub fn marks(data: &[u8]) {
    let [choice, rest @ ..] = data else { return };
    let folder = tempdir().expect("a folder");
    let write = |name, sound: Vec<u8>| {
        let bytes = if choice % 2 == 0 { edited(sound, rest) } else { rest.to_vec() };
        fs::write(folder.path().join(name), &bytes).map(|()| bytes).expect("room for a file")
    };
    let mark = |number: u64| [number, !number].map(u64::to_be_bytes).concat();
    let written = write(folder::SYNCED_FILE, mark(7));
    match folder::last_synced(folder.path()) {
        Ok(number) => assert_eq!(written, mark(number)),
        Err(error) => assert!(error.to_string().contains("synced is garbled")),
    }
    let written = write(FORMAT_FILE, b"postino store format 1\n".to_vec());
    if let Ok(is_made) = folder::has_format(folder.path()) {
        assert_eq!(is_made, written.iter().any(|byte| *byte != 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sets one byte of the key, or of the value, of the first record of this kind.
    fn edit(in_index: bool, kind: u8, is_value: bool, at: u8, byte: u8) -> [u8; 5] {
        let is_it = |(index, [key, _]): &(bool, [Vec<u8>; 2])| *index == in_index && key[0] == kind;
        let place = sound_records().iter().position(is_it).unwrap();
        [2 * place as u8 + u8::from(is_value), 2, 0, at, byte]
    }

    fn shortened(in_index: bool, kind: u8) -> [u8; 5] {
        let [choice, ..] = edit(in_index, kind, false, 0, 0);
        [choice, 1, 0, 1, 0]
    }

    #[test]
    fn a_key_that_is_cut_short_is_not_salvaged() {
        store(&shortened(true, keys::DEFINITION));
        store(&shortened(false, keys::SCHEDULE));
        store(&shortened(false, keys::BRANCH));
    }

    #[test]
    fn a_page_in_no_lane_or_with_a_step_twice_is_damage() {
        store(&edit(true, keys::KEPT, false, 9, 0xF0));
        store(&edit(true, keys::KEPT, false, 16, 1));
        store(&edit(true, keys::KEPT, true, 2, 1));
    }

    #[test]
    fn a_tally_that_is_too_low_is_damage() {
        store(&edit(true, keys::TALLY, true, 6, 0));
        store(&edit(true, keys::TALLY, true, 12, 1));
    }

    #[test]
    fn a_check_reads_every_record_that_a_broker_would() {
        store(&edit(true, keys::PRODUCER, true, 0, 9));
        store(&edit(true, keys::HOLDERS, true, 0, 9));
    }

    #[test]
    fn a_pack_with_no_readable_message_is_not_salvaged() {
        store(&edit(false, keys::KEPT, true, 0, 9));
    }

    #[test]
    fn a_log_can_follow_the_highest_number() {
        log(&[1, u8::MAX, 2, 0, 1]);
    }
}
