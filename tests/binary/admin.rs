//! Broken and hostile input on the HTTP port.

use crate::{process::*, socket::Socket};

const START: &str = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n";

#[tokio::test]
async fn a_bad_request_is_answered_and_closed() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let cases = [
        ("\x16\x03\x01 garbage\r\n\r\n".into(), "400"),
        (format!("{START}Content-Length: -1\r\n\r\n"), "400"),
        (format!("{START}Content-Length: 99999999999999999999\r\n\r\n"), "400"),
        (format!("{START}{}\r\n", "X: y\r\n".repeat(200)), "431"),
        (START.replace("GET", "POST") + "Content-Length: 999999999999\r\n\r\nshort", "405"),
        (START.replace("healthz", "../log") + "\r\n", "404"),
        ("GET /healthz HTTP/1.1\r\nHost: elsewhere.example\r\n\r\n".into(), "403"),
    ];
    for (request, status) in cases {
        let mut socket = Socket::to(server.admin).await;
        socket.write(request.as_bytes()).await;
        assert_says(&socket.last_words().await, &format!("HTTP/1.1 {status}"));
    }
    bystander.is_served().await;
    assert_says(&server.get("/healthz").await, "200 OK");
}

#[tokio::test]
async fn an_endless_request_is_cut_off() {
    let server = Server::start();
    let piece = vec![b'a'; 64 << 10];
    for start in [
        "GET /".into(),
        format!("{START}X: "),
        format!("{START}Content-Length: 999999999999\r\n\r\n"),
    ] {
        let mut socket = Socket::to(server.admin).await;
        socket.write(start.as_bytes()).await;
        soon(async { while socket.write(&piece).await {} }).await;
    }
    server.assert_memory_below(100);
}

#[tokio::test]
async fn silent_sockets_are_closed_and_block_no_health_check() {
    let (server, mut silent) = (Server::start(), Vec::new());
    for start in ["", START].repeat(100) {
        silent.push(Socket::to(server.admin).await);
        silent.last_mut().unwrap().write(start.as_bytes()).await;
    }
    assert_says(&server.get("/healthz").await, "200 OK");
    for socket in &mut silent {
        assert_says(&socket.last_words().await, "HTTP/1.1 408");
    }
}

#[tokio::test]
async fn other_requests_are_answered_while_a_huge_send_is_parsed() {
    let server = Server::start();
    let body = format!(r#"[{{"body": {{"stream": [{}0]}}}}]"#, "0,".repeat(3 << 20));
    let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len() + 1);
    let mut sender = Socket::to(server.admin).await;
    sender.write(format!("POST /api/messages HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).await;
    let checks = async |count| {
        for _ in 0..count {
            assert_says(&server.get("/healthz").await, "200 OK");
        }
    };
    // So that only the last byte is left to read.
    checks(50).await;
    sender.write(b" ").await;
    tokio::select! {
        biased;
        answer = sender.last_words() => panic!("the checks waited for {answer}"),
        () = checks(3) => {}
    }
    assert_says(&sender.last_words().await, "needs a destination");
}

#[tokio::test]
async fn a_send_that_is_not_json_or_too_long_is_refused() {
    let server = Server::start();
    for (kind, length, status) in [("text/plain", 2, "415"), ("application/json", 1 << 30, "413")] {
        let mut socket = Socket::to(server.admin).await;
        let head = format!("Content-Type: {kind}\r\nContent-Length: {length}");
        socket.write(format!("POST /api/messages HTTP/1.0\r\n{head}\r\n\r\n[]").as_bytes()).await;
        assert_says(&socket.last_words().await, &format!("HTTP/1.0 {status}"));
    }
}
