//! One broker on PostgreSQL, and moving a broker there and back.

use std::{path::Path, process::Command, time::Duration};

use nix::sys::signal::Signal;
use postino::{AckMode, Broker, Message};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::{
    database::Postgres,
    process::{ANY_PORTS, BINARY, Server, assert_says, failed_start, serve, soon, take, until},
};

fn serve_on(url: &str) -> Server {
    Server::start_in(TempDir::new().unwrap(), &[&["--store", url], &ANY_PORTS[..]].concat())
}

fn password(url: &str) -> &str {
    url.split([':', '@']).nth(2).unwrap()
}

#[tokio::test]
async fn a_lone_broker_holds_its_clients_while_the_database_is_away() {
    let database = Postgres::start();
    let server = serve_on(&format!("{}?lease=200ms", database.url));
    let (kept, fleeting) = (server.queue("kept").await, server.queue("fleeting").await);
    soon(kept.send("before")).await.unwrap();
    soon(fleeting.send(Message::text("before").persistent(false))).await.unwrap();

    database.run("crash", &[]);
    until(async || server.log().contains("waiting for the database, to renew the lease")).await;
    let mut stored = kept.send_pipelined("during").await.unwrap();
    assert!(timeout(Duration::from_millis(400), &mut stored).await.is_err());
    // The lease has run out by now, so another broker might be serving.
    let mut passed_on =
        fleeting.send_pipelined(Message::text("during").persistent(false)).await.unwrap();
    assert!(timeout(Duration::from_millis(400), &mut passed_on).await.is_err());

    database.run("start", &[]);
    soon(stored).await.and(soon(passed_on).await).unwrap();
    assert_eq!(server.drain("kept").await, ["before", "during"]);
    assert_eq!(server.drain("fleeting").await, ["before", "during"]);

    database.run("crash", &[]);
    let said = server.banner.join("\n") + &server.log();
    assert_says(&said, "  store   postgres://postino@127.0.0.1:");
    assert!(!said.contains(password(&database.url)), "{said}");
    server.stop(Signal::SIGTERM).await;
}

#[tokio::test]
async fn a_bad_store_stops_the_start_and_the_password_shows_nowhere() {
    let (url, folder) = (Postgres::shared().database(), TempDir::new().unwrap());
    for (url, words) in [
        (url.replace(password(&url), "hunter2"), "password authentication failed"),
        (url.replace(password(&url), "hunter2@"), "write @ as %40"),
        (url.replace(password(&url), "hunter2") + "?lease=5", "such as lease=5s"),
    ] {
        let mut command = serve(folder.path(), &[&["--store", &url], &ANY_PORTS[..]].concat());
        command.env("POSTINO_LOG", "warn");
        let error = failed_start(command).await;
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    for task in [&["config"][..], &["store", "check"]] {
        let output = Command::new(BINARY).args(task).args(["--data", &url]).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            error.contains("goes with `--store`") && !error.contains(password(&url)),
            "{error}"
        );
    }
    let too_large = ["--store", &url, "--limit", "transaction_bytes=1GiB"];
    assert_says(&failed_start(serve(folder.path(), &too_large)).await, "768 MiB at most");
    for arguments in [&["config"][..], &["serve", "--help"]] {
        let mut command = Command::new(BINARY);
        let output = command.args(arguments).env("POSTINO_STORE", &url).output().unwrap();
        let shown = String::from_utf8(output.stdout).unwrap();
        assert!(shown.contains("postgres://") && !shown.contains(password(&url)), "{shown}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_password_can_be_kept_out_of_the_url() {
    let (url, folder) = (Postgres::shared().database(), TempDir::new().unwrap());
    let mut command = serve(folder.path(), &ANY_PORTS);
    command.env("POSTINO_STORE", url.replace(&format!(":{}", password(&url)), ""));
    command.env("PGPASSWORD", password(&url));
    Server::spawn(command, folder).bystander().await.is_served().await;
}

#[tokio::test]
async fn an_embedded_broker_stands_by_until_the_other_stops() {
    let (database, url) = (Postgres::shared(), Postgres::shared().database());
    let builder = Broker::builder().postgres(format!("{url}?lease=1h"));
    assert!(!format!("{builder:?}").contains(password(&url)));
    let first = builder.clone().start().await.unwrap();
    let session = first.connect().await.unwrap().session(AckMode::Auto).await.unwrap();
    session.queue("q").send("handed over").await.unwrap();

    let second = tokio::spawn(builder.start());
    until(async || database.sql(&url, "select standby_seen is null from postino.lease") == "f")
        .await;
    assert!(!second.is_finished());
    first.stop().await;
    let second = soon(second).await.unwrap().unwrap();
    let session = second.connect().await.unwrap().session(AckMode::Auto).await.unwrap();
    let mut consumer = session.queue("q").consumer().start().await.unwrap();
    assert_eq!(soon(consumer.receive()).await.unwrap().text().unwrap(), "handed over");
}

#[tokio::test]
async fn a_backlog_far_larger_than_memory_goes_in_and_comes_out_in_order() {
    let url = Postgres::shared().database();
    let flags = [&["--store", &url, "--limit", "memory_bytes=8MiB"], &ANY_PORTS[..]].concat();
    let server = Server::start_in(TempDir::new().unwrap(), &flags);
    let queue = server.queue("deep").await;
    for number in 0..1000_i32 {
        let message = Message::bytes(vec![0; 200 << 10]).property("number", number);
        soon(queue.send(message.persistent(number % 2 == 0))).await.unwrap();
    }
    let mut consumer = queue.consumer().prefetch(10).start().await.unwrap();
    for number in 0..1000_i32 {
        assert_eq!(take(&mut consumer).await.property("number"), Some(number.into()));
    }
    server.assert_memory_below(120);
}

#[test]
fn a_stress_run_with_kills_is_clean() {
    let store = Postgres::shared().database() + "?lease=200ms";
    let arguments = ["stress", "--seed", "4", "--duration", "5s", "--store", &store];
    let output = Command::new(BINARY).args(arguments).output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    let verdict = said.lines().last().unwrap();
    assert!(verdict.starts_with("clean: ") && !verdict.contains(" 0 kills"), "{said}");
    let url = store.split_once('?').unwrap().0;
    assert_eq!(Postgres::shared().sql(url, "select runs > 1 from postino.broker"), "t");
}

fn copy(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(BINARY);
    let output =
        command.args(["store", "copy"]).args(arguments).current_dir(folder).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_broker_is_moved_to_a_database_and_back() {
    let (server, url) = (Server::start(), Postgres::shared().database());
    server.queue("q").await.send("from the folder").await.unwrap();
    let (is_done, said) = copy(server.folder.path(), &["--to", &url]);
    assert!(!is_done && said.contains("is in use by another broker"), "{said}");
    let folder = server.stop(Signal::SIGTERM).await;
    let (is_done, said) = copy(folder.path(), &["--to", &url]);
    assert!(is_done && !said.contains(password(&url)), "{said}");
    assert_says(&said, "is a verified copy of postino-data\n  messages   1 in 1 queues");

    let server = serve_on(&url);
    server.queue("q").await.send("from the database").await.unwrap();
    server.stop(Signal::SIGTERM).await;
    let (is_done, said) = copy(folder.path(), &["--from", &url, "--to", "postino-data"]);
    assert!(!is_done && said.contains("already holds a broker's data"), "{said}");
    assert!(copy(folder.path(), &["--from", &url, "--to", "back"]).0);

    let server = Server::start_in(folder, &[&["--data", "back"], &ANY_PORTS[..]].concat());
    assert_eq!(server.drain("q").await, ["from the folder", "from the database"]);
}

#[tokio::test]
async fn a_copy_that_did_not_finish_is_not_served() {
    let (server, url) = (Server::start(), Postgres::shared().database());
    server.queue("q").await.send("left behind").await.unwrap();
    let folder = server.stop(Signal::SIGTERM).await;
    serve_on(&url).stop(Signal::SIGTERM).await;
    Postgres::shared()
        .sql(&url, "alter table postino.messages add constraint refuses check (false)");
    assert!(!copy(folder.path(), &["--to", &url]).0);

    let mut command = serve(folder.path(), &[&["--store", &url], &ANY_PORTS[..]].concat());
    command.env("POSTINO_LOG", "warn");
    assert_says(&failed_start(command).await, "did not finish");
}
