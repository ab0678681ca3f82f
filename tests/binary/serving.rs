//! Starting, failing to start, and stopping.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use nix::{sys::signal::Signal, unistd::geteuid};
use postino::AckMode;
use tempfile::TempDir;

use crate::process::*;

async fn failure_with_data(folder: &Path, data: &str) -> String {
    failed_start(serve(folder, &[&["--data", data], &ANY_PORTS[..]].concat())).await
}

#[test]
fn the_help_gives_the_defaults() {
    let output = serve(Path::new("."), &["--help"]).output().unwrap();
    assert!(output.status.success());
    for default in ["postino-data", "127.0.0.1:61616", "127.0.0.1:8161"] {
        assert_says(&String::from_utf8_lossy(&output.stdout), &format!("[default: {default}]"));
    }
}

#[tokio::test]
async fn it_says_where_it_listens_and_where_its_data_is() {
    let flags = [&["--listen", "tcp://localhost:0"], &ANY_PORTS[..]].concat();
    let mut server = Server::start_in(TempDir::new().unwrap(), &flags);
    let data = server.folder.path().canonicalize().unwrap().join("postino-data");
    let expected = [
        format!("postino {} is ready", env!("CARGO_PKG_VERSION")),
        format!("  data    {}", data.display()),
        format!("  listen  tcp://127.0.0.1:{}", server.addresses[0].port()),
        format!("  listen  tcp://127.0.0.1:{}", server.addresses[1].port()),
        format!("  admin   http://127.0.0.1:{}", server.admin.port()),
    ];
    assert_eq!(server.banner, expected);
    assert!(data.is_dir());

    server.queue("q").await.send("through the first").await.unwrap();
    server.addresses.reverse();
    assert_eq!(server.drain("q").await, ["through the first"]);
}

#[tokio::test]
async fn it_is_healthy_and_ready_once_it_says_so() {
    let server = Server::start();
    for (path, body) in [("/healthz", "\r\n\r\nok\n"), ("/readyz", "\r\n\r\nready\n")] {
        let response = server.get(path).await;
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with(body), "{response}");
    }
}

#[tokio::test]
async fn a_signal_stops_it_cleanly_and_keeps_what_was_confirmed() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let server = Server::start();
        let queue = server.queue("q").await;
        for text in ["consumed", "held", "waiting"] {
            queue.send(text).await.unwrap();
        }
        let mut consumer = queue.consumer().prefetch(0).start().await.unwrap();
        consumer.receive().await.unwrap().ack_confirmed().await.unwrap();
        let _held = consumer.receive().await.unwrap();
        let open = server.session(AckMode::Transacted).await;
        open.queue("q").send("uncommitted").await.unwrap();
        open.flush().await.unwrap();

        let server = Server::start_in(server.stop(signal).await, &ANY_PORTS);
        assert_eq!(server.drain("q").await, ["held", "waiting"]);
    }
}

#[tokio::test]
async fn a_busy_port_is_named_and_leaves_no_folder() {
    let (folder, holder) = (TempDir::new().unwrap(), TcpListener::bind(ANY_PORT).unwrap());
    let busy = holder.local_addr().unwrap().to_string();
    for (listen, admin) in [(&*busy, ANY_PORT), (ANY_PORT, &*busy)] {
        let error =
            failed_start(serve(folder.path(), &["--listen", listen, "--admin", admin])).await;
        assert_says(&error, &format!("cannot listen on {busy}: Address already in use"));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn a_bad_address_is_named() {
    let folder = TempDir::new().unwrap();
    let not_loopback = ["0.0.0.0:0", "[::]:0"].map(|it| (it, "is not a loopback address"));
    let malformed = ["", "nowhere", "127.0.0.1", "127.0.0.1:99999", "127.0.0.1:0\nx"];
    for (bad, problem) in
        malformed.map(|it| (it, "is not an address")).into_iter().chain(not_loopback)
    {
        for (listen, admin) in [(bad, ANY_PORT), (ANY_PORT, bad)] {
            let command = serve(folder.path(), &["--listen", listen, "--admin", admin]);
            let error = failed_start(command).await;
            assert_says(&error, problem);
            assert_says(&error, &bad.escape_debug().to_string());
        }
    }
}

#[tokio::test]
async fn a_folder_in_use_is_refused_and_its_broker_goes_on() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let error = failure_with_data(server.folder.path(), "postino-data").await;
    assert_says(&error, "postino-data\" is in use by another broker");
    bystander.is_served().await;
}

#[tokio::test]
async fn a_folder_of_other_files_is_left_alone() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("thesis.txt"), "mine").unwrap();
    assert_says(&failure_with_data(folder.path(), ".").await, "holds files that are not postino's");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_is_named() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    fs::create_dir_all(folder.path().join("odd/postino.format")).unwrap();
    fs::create_dir(folder.path().join("sealed")).unwrap();
    fs::set_permissions(folder.path().join("sealed"), PermissionsExt::from_mode(0o500)).unwrap();
    // Permissions do not hold for root, so the others fail for anyone.
    let sealed = (!geteuid().is_root()).then_some("sealed");
    for data in ["file", "file/below", "odd"].into_iter().chain(sealed) {
        let error = failure_with_data(folder.path(), data).await;
        assert_says(&error, "cannot write to the data folder");
        assert_says(&error, data);
    }
}
