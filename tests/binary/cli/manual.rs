//! The completions and the man pages.

use super::*;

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
