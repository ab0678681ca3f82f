//! Links between the pages, and to the repository's files.

use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Page, ROOT, manual, pages_in};

/// The folders that have a README of their own.
const ANNEXES: [&str; 6] =
    ["benches/jms", "examples/browser", "examples/java", "fuzz", "tests/clients", "tests/java"];

impl Page {
    /// Those that stay in the repository.
    fn links(&self) -> Vec<String> {
        let links =
            Parser::new_ext(&self.text, Options::ENABLE_TABLES).filter_map(|event| match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    Some(dest_url)
                }
                _ => None,
            });
        links.filter(|link| !link.contains("://")).map(|link| link.into_string()).collect()
    }

    /// As GitHub makes them of the headings.
    fn anchors(&self) -> Vec<String> {
        let (mut anchors, mut words) = (Vec::new(), String::new());
        for event in Parser::new(&self.text) {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text.to_lowercase(),
                Event::End(TagEnd::Heading(_)) => {
                    words.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                    anchors.push(words.replace(' ', "-"));
                }
                _ => {}
            }
        }
        anchors
    }

    fn reaches(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let here = Path::new(ROOT).join(&self.path);
        let there = if file.is_empty() { here } else { here.with_file_name(file) };
        let anchors = || Page::read(there.to_str().unwrap()).anchors();
        there.exists() && (anchor.is_empty() || anchors().iter().any(|it| it == anchor))
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let readme = Page::read("README.md");
    assert!(readme.reaches("#limits") && !readme.reaches("#no-such") && !readme.reaches("no.md"));
    let mut broken = Vec::new();
    for page in manual().into_iter().chain(pages_in(&ANNEXES)) {
        let links = page.links().into_iter().filter(|link| !page.reaches(link));
        broken.extend(links.map(|link| format!("{}: {link}", page.path)));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_leads_to_each_page() {
    let links = Page::read("README.md").links();
    for Page { path, .. } in manual() {
        assert!(path == "README.md" || links.contains(&path), "nothing links to {path}");
    }
}
