//! The configuration file, and the flags over it.

use std::{fs, net::TcpListener, process::Command};

use nix::sys::signal::Signal;
use postino::{AckMode, Message};
use tempfile::TempDir;

use crate::process::*;

fn folder_with(settings: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("etc")).unwrap();
    fs::write(folder.path().join("etc/postino.toml"), settings).unwrap();
    folder
}

fn flags<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["--config", "etc/postino.toml"], more].concat()
}

#[test]
fn the_file_says_where_to_listen_and_to_keep_data() {
    let settings = format!("data = 'store'\nlisten = {:?}\nadmin = '{ANY_PORT}'", [ANY_PORT; 2]);
    let server = Server::start_in(folder_with(&settings), &flags(&[]));
    assert_eq!(server.addresses.len(), 2);
    assert!(server.banner[1].ends_with("/etc/store"), "{:?}", server.banner);
}

#[tokio::test]
async fn flags_override_the_file() {
    let holder = TcpListener::bind(ANY_PORT).unwrap();
    let busy = holder.local_addr().unwrap();
    let folder = folder_with(&format!("data = 'store'\nlisten = ['{busy}']\nadmin = '{busy}'"));
    for flag in ["--listen", "--admin"] {
        let error = failed_start(serve(folder.path(), &flags(&[flag, ANY_PORT]))).await;
        assert_says(&error, &format!("cannot listen on {busy}"));
    }
    let server = Server::start_in(folder, &flags(&[&["--data", "other"], &ANY_PORTS[..]].concat()));
    assert!(server.folder.path().join("other").is_dir());
    assert!(!server.folder.path().join("etc/store").exists());
}

#[tokio::test]
async fn a_bad_or_missing_file_stops_the_start() {
    let folder = folder_with("\n[limits]\nmessage_byts = '1MiB'\n");
    let error = failed_start(serve(folder.path(), &flags(&ANY_PORTS))).await;
    assert_says(&error, "etc/postino.toml, line 3: unknown field `message_byts`");

    fs::remove_file(folder.path().join("etc/postino.toml")).unwrap();
    let error = failed_start(serve(folder.path(), &flags(&ANY_PORTS))).await;
    assert_says(&error, "cannot read the configuration file \"etc/postino.toml\"");
}

#[tokio::test]
async fn messages_and_transactions_have_the_sizes_that_are_set() {
    let server =
        Server::configured("limits = { message_bytes = '4KiB', transaction_bytes = '8KiB' }");
    let session = server.session(AckMode::Transacted).await;
    let too_large = server.queue("q").await.send(Message::bytes(vec![0; 4097])).await;
    assert_refused(too_large, "over the limit of 4096");
    for _ in 0..2 {
        session.queue("q").send_pipelined(Message::bytes(vec![0; 4096])).await.unwrap();
    }
    assert_refused(session.commit().await, "limited to 8192 bytes");
    assert_eq!(server.count("q", "enqueued").await, 0);
}

#[tokio::test]
async fn a_subscriber_may_fall_as_far_behind_as_is_set() {
    let server = Server::configured("limits.slow_subscriber_bytes = '10KiB'");
    let topic = server.session(AckMode::Client).await.topic("t");
    let mut slow = topic.consumer().prefetch(0).start().await.unwrap();
    let publisher = server.session(AckMode::Auto).await.topic("t");
    publisher.send(Message::bytes(vec![0; 10 << 10])).await.unwrap();
    assert_refused(soon(slow.receive()).await, "more than 10240 bytes behind");
    publisher.send("goes on").await.unwrap();
}

#[tokio::test]
async fn a_store_check_reads_the_folder_that_serve_uses() {
    let server = Server::start_in(folder_with("data = 'store'"), &flags(&ANY_PORTS));
    let folder = server.stop(Signal::SIGTERM).await;
    for (variable, value) in [("POSTINO_CONFIG", "etc/postino.toml"), ("POSTINO_DATA", "etc/store")]
    {
        let mut check = Command::new(BINARY);
        check.args(["store", "check"]).env(variable, value).current_dir(&folder);
        assert_says(
            &String::from_utf8(check.output().unwrap().stdout).unwrap(),
            "etc/store is whole",
        );
    }
}

#[tokio::test]
async fn admin_hosts_are_names_without_ports() {
    let folder = folder_with("admin_hosts = ['mq.example:8161']");
    let error = failed_start(serve(folder.path(), &flags(&ANY_PORTS))).await;
    assert_says(&error, "line 1: \"mq.example:8161\" is not a host's name");

    let server =
        Server::start_in(folder, &[&["--admin-hosts", "a,mq.example"], &ANY_PORTS[..]].concat());
    let answer = server.http("GET /healthz", "Host: mq.example:8161\r\n", &().into()).await;
    assert_eq!(answer.0, 200);
}
