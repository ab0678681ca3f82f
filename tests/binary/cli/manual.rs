//! The manual's commands, the completions and the man pages.

use regex::Regex;

use super::*;

/// Each `$` line of a console block must print what follows it, where `…` is any text in a line.
#[test]
fn the_manuals_commands_do_what_it_says() {
    let server = Server::start();
    fs::create_dir(server.path("bin")).unwrap();
    std::os::unix::fs::symlink(BINARY, server.path("bin/postino")).unwrap();
    let path = format!("{}:{}", server.path("bin").display(), std::env::var("PATH").unwrap());
    let blocks = include_str!("../../../docs/cli.md").split("```console").skip(1);
    let steps = blocks.flat_map(|block| block.split("\n```").next().unwrap().split("\n$ ").skip(1));
    let steps: Vec<_> = steps.map(|step| step.split_once('\n').unwrap_or((step, ""))).collect();
    assert!(steps.len() > 10);
    for (line, expected) in steps {
        let printed = Ran::of(server.program("sh").args(["-c", line]).env("PATH", &path)).ok();
        let pattern = Regex::new(&format!("^{}\n?$", regex::escape(expected).replace('…', ".*")));
        assert!(pattern.unwrap().is_match(&printed), "{line} printed\n{printed}");
    }
}

#[test]
fn shells_and_packages_are_told_of_the_commands() {
    let server = Server::start();
    fs::write(server.path("completions"), server.ok("completions bash")).unwrap();
    let ask = "source completions; COMP_WORDS=(postino purge --sel); COMP_CWORD=2; \
        _postino postino --sel purge; echo $COMPREPLY";
    assert_eq!(Ran::of(server.program("bash").args(["-c", ask])).ok(), "--selector\n");
    assert_says(&server.ok("completions fish"), "complete -c postino");
    server.ok("man pages");
    assert_says(&fs::read_to_string(server.path("pages/postino.1")).unwrap(), "purge");
    assert_says(&fs::read_to_string(server.path("pages/postino-purge.1")).unwrap(), "selector");
}
