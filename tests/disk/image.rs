//! What a disk may hold after a power cut, given all that a program did before it.
//!
//! Only a sync makes anything safe: a file's for its contents, a folder's for its entries. Of the
//! rest, any sectors of any write may be there, and each folder has some of its changes, in order.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use crate::{
    server::Files,
    shim::{Act, Event},
};

const SECTOR: usize = 512;

/// A file or a folder.
#[derive(Default)]
struct Node<'a> {
    history: Vec<Step<'a>>,
    synced: usize,
    is_folder: bool,
}

enum Step<'a> {
    Write(usize, &'a [u8]),
    Truncate(usize),
    /// Removes one name and adds another, at once.
    Name(Option<&'a str>, Option<(&'a str, usize)>),
}

pub struct Disk<'a> {
    nodes: Vec<Node<'a>>,
    names: HashMap<&'a str, usize>,
}

impl<'a> Disk<'a> {
    pub fn after(before: &'a Files, events: &[Event<'a>]) -> Self {
        let mut disk = Self {
            nodes: vec![Node { is_folder: true, ..Node::default() }],
            names: [("", 0)].into(),
        };
        for (path, bytes) in before {
            path.match_indices('/').for_each(|(end, _)| disk.create(&path[..end], true));
            disk.create(path, false);
            disk.change(path, Step::Write(0, bytes));
        }
        disk.nodes.iter_mut().for_each(|node| node.synced = node.history.len());
        let mut syncs = HashMap::new();
        for &Event { act, path, .. } in events {
            match act {
                Act::Create | Act::MakeFolder => disk.create(path, act == Act::MakeFolder),
                Act::Unlink => disk.rename(path, None),
                Act::Rename(to) => disk.rename(path, Some(to)),
                Act::Truncate(size) => disk.change(path, Step::Truncate(size)),
                Act::Write(offset, bytes) => disk.change(path, Step::Write(offset, bytes)),
                Act::BeginSync(thread) => {
                    let node = disk.names.get(path).copied();
                    syncs.insert(thread, node.map(|it| (it, disk.nodes[it].history.len())));
                }
                Act::EndSync(thread) => {
                    let Some((node, steps)) = syncs[&thread] else { continue };
                    disk.nodes[node].synced = steps.max(disk.nodes[node].synced);
                }
                Act::Receive(_) | Act::Send(_) => {}
            }
        }
        disk
    }

    fn create(&mut self, path: &'a str, is_folder: bool) {
        if !self.names.contains_key(path) {
            self.names.insert(path, self.nodes.len());
            self.change(parent(path), Step::Name(None, Some((path, self.nodes.len()))));
            self.nodes.push(Node { is_folder, ..Node::default() });
        }
    }

    fn rename(&mut self, from: &'a str, to: Option<&'a str>) {
        let named = to.zip(self.names.remove(from));
        self.names.extend(named);
        self.change(parent(from), Step::Name(Some(from), named));
    }

    /// A file that has been unlinked has no name, and no longer matters.
    fn change(&mut self, path: &str, step: Step<'a>) {
        if let Some(&node) = self.names.get(path) {
            self.nodes[node].history.push(step);
        }
    }

    /// With no `random`, nothing is lost.
    pub fn image(&self, mut random: Option<&mut Rng>) -> Files {
        let (mut files, mut left) = (Files::new(), vec![("", 0)]);
        while let Some((path, node)) = left.pop() {
            let Node { history, synced, is_folder } = &self.nodes[node];
            let (mut last, mut odds) = (history.len(), 1.0);
            if let Some(random) = &mut random {
                last = [*synced, random.usize(*synced..=last), last][random.usize(..3)];
                odds = [0.5, 0.99, 1.0][random.usize(..3)];
            }
            let (mut bytes, mut entries) = (Vec::new(), BTreeMap::new());
            for (place, step) in history[..last].iter().enumerate() {
                match *step {
                    Step::Name(old, new) => {
                        old.map(|old| entries.remove(old));
                        entries.extend(new);
                    }
                    Step::Truncate(size) => resize(&mut bytes, size),
                    Step::Write(offset, data) => {
                        let torn = random.as_mut().filter(|_| place >= *synced);
                        write(&mut bytes, offset, data, torn.map(|random| || random.f64() < odds));
                    }
                }
            }
            left.extend(entries);
            files.extend((!is_folder).then(|| (path.into(), bytes)));
        }
        files
    }
}

fn write(file: &mut Vec<u8>, offset: usize, data: &[u8], lands: Option<impl FnMut() -> bool>) {
    let end = offset + data.len();
    resize(file, end.max(file.len()));
    let Some(mut lands) = lands else { return file[offset..end].copy_from_slice(data) };
    for sector in (offset / SECTOR..end.div_ceil(SECTOR)).filter(|_| lands()) {
        let (from, to) = (offset.max(sector * SECTOR), end.min((sector + 1) * SECTOR));
        file[from..to].copy_from_slice(&data[from - offset..to - offset]);
    }
}

/// `Vec::resize` goes byte by byte in a debug build.
fn resize(file: &mut Vec<u8>, size: usize) {
    file.truncate(size);
    file.extend_from_slice(&vec![0; size - file.len()]);
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}
