//! The README and `docs/`: their commands, settings and links. Their Rust runs as doctests, and
//! their Java and Python in those suites.

mod commands;
mod links;
mod settings;

use std::{fs, path::Path};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Page {
    /// From the root of the repository.
    path: String,
    text: String,
}

struct Block {
    language: String,
    code: String,
}

impl Page {
    fn read(path: &str) -> Self {
        Self { path: path.into(), text: fs::read_to_string(Path::new(ROOT).join(path)).unwrap() }
    }

    fn blocks(&self) -> Vec<Block> {
        let (mut blocks, mut events) = (Vec::new(), Parser::new(&self.text));
        while let Some(event) = events.next() {
            if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
                let code = events.by_ref().map_while(|event| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                blocks.push(Block { language: language.into_string(), code: code.collect() });
            }
        }
        blocks
    }
}

fn pages_in(folders: &[&str]) -> Vec<Page> {
    let mut paths = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(Path::new(ROOT).join(folder)).unwrap() {
            paths.push(Path::new(folder).join(entry.unwrap().file_name()));
        }
    }
    paths.sort();
    let paths = paths.iter().filter_map(|path| path.to_str().filter(|it| it.ends_with(".md")));
    paths.map(Page::read).collect()
}

fn manual() -> Vec<Page> {
    pages_in(&["", "docs"])
}

#[test]
fn each_block_of_code_is_of_a_kind_that_some_test_runs() {
    let doctests = include_str!("../../../src/lib.rs");
    for page in manual() {
        for Block { language, code } in page.blocks() {
            let is_run = match &*language {
                "console" | "sh" | "toml" | "java" | "python" => true,
                "rust" => doctests.contains(&format!("include_str!(\"../{}\")", page.path)),
                // A diagram, or a sample of output.
                "text" => true,
                _ => false,
            };
            assert!(is_run, "no test runs this `{language}` block of {}:\n{code}", page.path);
        }
    }
}
