//! More sockets than the broker has room for.

use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use postino::ConnectOptions;
use tempfile::TempDir;

use crate::{
    frames::{connection_info, response},
    process::*,
    socket::Socket,
};

/// Started by a shell that has set its limit on open files.
fn server_with_files(ulimit: &str) -> Server {
    let (folder, mut command) = (TempDir::new().unwrap(), Command::new("sh"));
    let script = format!("ulimit {ulimit} && exec \"$0\" serve \"$@\"");
    command.args(["-c", &script, BINARY]).args(ANY_PORTS).current_dir(&folder);
    Server::spawn(command, folder)
}

async fn silent_sockets(server: &Server, count: usize) -> Vec<Socket> {
    let files = Resource::RLIMIT_NOFILE;
    let _ = getrlimit(files).and_then(|(_, hard)| setrlimit(files, hard, hard));
    let mut sockets = Vec::new();
    for _ in 0..count {
        sockets.push(Socket::to(server.addresses[0]).await);
    }
    sockets
}

#[tokio::test]
async fn thousands_of_silent_sockets_keep_nobody_out_and_leave_the_store_its_files() {
    let server = server_with_files("-n 1024");
    let mut bystander = server.bystander().await;
    let greeted = Socket::greeted(&server).await;
    let _silent = silent_sockets(&server, 2000).await;
    greeted.expect_drop(&server, "a newer connection needed its place").await;

    bystander.is_served().await;
    server.queue("q").await.send("from a newcomer").await.unwrap();
    assert_says(&server.get("/healthz").await, "ok");
    assert!(!server.log().contains("cannot accept"));
    server.assert_memory_below(100);
}

#[tokio::test]
async fn a_low_soft_limit_on_files_is_raised() {
    let server = server_with_files("-Sn 256");
    let mut first = Socket::greeted(&server).await;
    let _silent = silent_sockets(&server, 300).await;
    server.bystander().await.is_served().await;
    assert_eq!(first.ask(connection_info(1, false)).await, response(1));
}

#[tokio::test]
async fn a_client_that_has_logged_in_gives_way_to_nobody() {
    let server = Server::configured("limits.connections = 2");
    let (mut bystander, second) = (server.bystander().await, server.connect().await);
    Socket::to(server.addresses[0]).await.expect_drop(&server, "refused a connection").await;
    bystander.is_served().await;
    second.close().await.unwrap();
    until(async || server.connect_with(ConnectOptions::new()).await.is_ok()).await;
}
