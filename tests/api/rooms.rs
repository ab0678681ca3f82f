//! The folders of `src/` import only from those below them in docs/architecture.md.

use std::{fs, path::Path};

const FLOORS: [&[&str]; 10] = [
    &["cli", "testkit", "fuzz", "internals"],
    &["import"],
    &["embed"],
    &["admin", "server"],
    &["client"],
    &["protocol"],
    &["broker"],
    &["backlog", "store"],
    &["command", "selector"],
    &["message", "config", "faults"],
];

/// Lower folders that a folder must not know either.
const STRANGERS: [(&str, &str); 4] =
    [("client", "broker"), ("client", "store"), ("protocol", "broker"), ("protocol", "store")];

/// The first segment of each path that follows a `crate::`.
fn imports(code: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        text.trim_start().split(|it: char| !it.is_alphanumeric()).next().unwrap()
    }
    let lines = code.split("crate::").skip(1);
    let names = lines.flat_map(|rest| {
        let (mut names, mut depth) = (vec![word(rest)], 0);
        for (place, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => names.push(word(&rest[place + 1..])),
                _ => {}
            }
        }
        names
    });
    names.filter(|name| !name.is_empty()).collect()
}

fn check(path: &Path, room: &str, faults: &mut Vec<String>) {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return;
    }
    if let Ok(entries) = fs::read_dir(path) {
        return entries.for_each(|entry| check(&entry.unwrap().path(), room, faults));
    }
    let floor = |name| FLOORS.iter().position(|floor| floor.contains(&name));
    let text = fs::read_to_string(path).unwrap_or_default();
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    // What `lib.rs` exports is for the top floor only.
    let is_above = |name| floor(name).unwrap_or(0) < floor(room).unwrap();
    let wrong =
        imports(&code).into_iter().filter(|it| is_above(it) || STRANGERS.contains(&(room, it)));
    faults.extend(wrong.map(|name| format!("{} imports {name}", path.display())));
}

#[test]
fn imports_point_one_way() {
    assert_eq!(imports("use crate::{a::{B, c}, d,}; crate::e::F"), ["a", "d", "e"]);
    let mut faults = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        match path.file_stem().unwrap().to_str().unwrap() {
            "lib" | "main" => {}
            room => check(&path, room, &mut faults),
        }
    }
    assert_eq!(faults, [""; 0]);
}
