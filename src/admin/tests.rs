use std::{
    io::{Read, Write},
    net::TcpStream,
};

use actix_rt::{System, spawn, task::spawn_blocking};
use serde_json::{Value, json};

use super::*;

/// The status and the body that a fresh server answers with.
fn get(path: &str, host: &str) -> (u16, String) {
    let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    let busy = Counters {
        enqueued: 9,
        dequeued: 1,
        waiting: 2,
        in_flight: 3,
        expired: 3,
        consumers: 4,
        ..Counters::default()
    };
    let reply = Destination::new(DestinationKind::TempQueue, "reply");
    let counters = [(reply, Counters::default()), (Destination::queue("orders"), busy)];

    let response = System::new().block_on(async {
        let server = serve(listener, None, 8, Arc::new(move || Some(counters.to_vec()))).unwrap();
        let (handle, running) = (server.handle(), spawn(server));
        let response = spawn_blocking(move || {
            let mut response = String::new();
            socket.read_to_string(&mut response).map(|_| response)
        });
        let response = response.await.unwrap().unwrap();
        handle.stop(false).await;
        running.await.unwrap().unwrap();
        response
    });
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

#[test]
fn health_checks_answer() {
    assert_eq!(get("/healthz", "127.0.0.1:8161"), (200, "ok\n".into()));
    assert_eq!(get("/readyz", "localhost"), (200, "ready\n".into()));
}

#[test]
fn destinations_are_listed_in_order_with_their_counters() {
    let (status, body) = get("/api/destinations", "[::1]:8161");
    let expected = json!([
        {"kind": "queue", "name": "orders",
         "enqueued": 9, "dequeued": 1, "waiting": 2, "in_flight": 3, "expired": 3, "consumers": 4,
         "dropped": 0, "paused": 0},
        {"kind": "temp-queue", "name": "reply",
         "enqueued": 0, "dequeued": 0, "waiting": 0, "in_flight": 0, "expired": 0, "consumers": 0,
         "dropped": 0, "paused": 0},
    ]);
    assert_eq!((status, serde_json::from_str::<Value>(&body).unwrap()), (200, expected));
}

#[test]
fn a_host_header_that_is_not_loopback_is_refused() {
    for host in ["shop.example", "localhost.example:8161", "127.0.0.1.example", "192.0.2.1"] {
        assert_eq!(get("/api/destinations", host).0, 403, "{host}");
    }
}
