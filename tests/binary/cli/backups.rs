//! `backup` and `restore`.

use std::time::Duration;

use postino::testkit::Stress;

use super::*;

#[test]
fn a_restored_broker_has_what_the_backup_had() {
    let server = Server::start();
    server.ok("create --subscription audit --client-id lab --topic news");
    server.ok("send orders,topic://news one two");
    server.ok("send orders later --delay 1h");
    server.ok("backup monday.tar");
    server.ok("send orders three");
    server.run("backup monday.tar").fails(1, "--force");
    server.run("restore monday.tar --data postino-data").fails(1, "is not empty");
    let restored = server.json("restore monday.tar --data new/data");
    assert_eq!(restored, json!({"messages": 4, "scheduled": 1, "in_doubt": 0}));
    fs::create_dir_all(server.path("volume/lost+found")).unwrap();
    server.pipe(&server.run("backup -").bytes, "restore - --data volume").ok();
    assert_eq!(server.on_terminal("backup -", || "").0, Some(2));

    let server =
        Server::start_in(server.kill(), &[&ANY_PORTS[..], &["--data", "new/data"]].concat());
    assert_eq!(server.texts("orders"), ["one", "two"]);
    assert_eq!(server.texts("--subscription audit"), ["one", "two"]);
    let server = Server::start_in(server.kill(), &[&ANY_PORTS[..], &["--data", "volume"]].concat());
    assert_eq!(server.texts("orders"), ["one", "two", "three"]);
}

#[test]
fn a_backup_that_breaks_off_leaves_the_old_one() {
    let server = Server::start();
    fs::write(server.path("monday.tar"), "old").unwrap();
    let (before, proxy) = (server.files(), server.cutting_proxy(vec![3000]));
    server.run(&format!("backup monday.tar --force --url {proxy}")).fails(7, "there is no backup");
    assert_eq!(
        (fs::read(server.path("monday.tar")).unwrap(), server.files()),
        (b"old".into(), before)
    );
}

#[test]
fn a_damaged_backup_is_refused_and_leaves_nothing() {
    let server = Server::start();
    server.ok("send orders espresso");
    let whole = server.run("backup -").bytes;
    let mut flipped = whole.clone();
    flipped[whole.windows(8).position(|it| it == b"espresso").unwrap()] ^= 1;
    let mut link = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    link.append_link(&mut header, "rocksdb", server.path("postino-data/rocksdb")).unwrap();
    let mut damaged = vec![flipped, link.into_inner().unwrap(), vec![], b"not a tar".repeat(99)];
    let mut entries = tar::Archive::new(&whole[..]);
    for entry in entries.entries().unwrap().map(Result::unwrap).filter(|it| it.size() > 0) {
        damaged.push(whole[..entry.raw_header_position() as usize].into());
        damaged.push(whole[..entry.raw_file_position() as usize + 1].into());
    }
    fs::create_dir(server.path("empty")).unwrap();
    for bytes in damaged {
        fs::write(server.path("bad.tar"), bytes).unwrap();
        for folder in ["new/data", "empty"] {
            server.run(&format!("restore bad.tar --data {folder}")).fails(1, "not a whole backup");
        }
        assert!(!server.path("new").exists());
        assert_eq!(fs::read_dir(server.path("empty")).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_backup_under_load_restores_to_what_the_checker_accepts() {
    let stress = Stress::of_binary(BINARY).seed(4).duration(Duration::from_secs(2)).restoring();
    let report = stress.run(|_, _| ()).await.unwrap();
    assert!(report.is_clean() && report.totals().restores == 1, "{report}");
}
