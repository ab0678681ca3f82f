//! What an operator can do over HTTP.

use std::{io::Read, time::Duration};

use flate2::{Compression, bufread::ZlibEncoder};
use postino::{AckMode, ConnectOptions, Message, Xid};
use serde_json::{Value, json};

use crate::{
    access::login,
    frames::{Parcel, ask, response},
    process::*,
    socket::Socket,
};

/// So little that most messages are only on disk.
const SMALL_MEMORY: &str = "limits.memory_bytes = '1MiB'";

/// Numbered in their text and in `n`. Every third is not persistent.
async fn fill(server: &Server, queue: &str, count: i32) {
    let message = |n: i32| {
        json!({"destination": queue, "persistent": n % 3 != 0, "body": {"text": n.to_string()},
               "properties": {"n": n, "padding": "x".repeat(1000)}})
    };
    server.call("POST /api/messages", (0..count).map(message).collect()).await;
}

fn numbers(numbers: impl IntoIterator<Item = i32>) -> Vec<String> {
    numbers.into_iter().map(|n| n.to_string()).collect()
}

/// Follows the cursors to the end.
async fn browse(server: &Server, query: &str) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server.fetch(&format!("/api/{query}{cursor}")).await;
        all.extend(page["messages"].as_array().unwrap().iter().cloned());
        let Some(next) = page["next"].as_str() else { return all };
        cursor = format!("&cursor={next}");
    }
}

fn texts(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|it| it["body"]["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_browse_pages_through_memory_and_disk_and_takes_nothing() {
    let server = Server::configured(SMALL_MEMORY);
    fill(&server, "q", 2000).await;
    let consumer = server.queue("q").await.consumer().prefetch(2).start().await.unwrap();
    until(async || server.count("q", "in_flight").await == 2).await;

    let all = browse(&server, "messages?target=q&limit=333").await;
    assert_eq!(texts(&all), numbers(0..2000));
    assert_eq!([1, 2].map(|n| &all[n]["stored"]["state"]), ["in-flight", "waiting"]);
    let some = browse(&server, "messages?target=q&limit=7&selector=n > 1979").await;
    assert_eq!(texts(&some), numbers(1980..2000));
    let place = all[1500]["stored"]["place"].as_str().unwrap();
    let one = server.fetch(&format!("/api/messages?target=q&cursor={place}&body_bytes=2")).await;
    assert_eq!(one["messages"][0]["body"], json!({"cut": {"text": "15"}}));
    consumer.close().await.unwrap();
    assert_eq!(server.drain("q").await, numbers(0..2000));
}

#[tokio::test]
async fn what_is_browsed_in_a_virtual_queue_is_sent_back_to_that_queue_alone() {
    let server = Server::start();
    let [one, other] = ["Consumer.A.VirtualTopic.T", "Consumer.B.VirtualTopic.T"];
    server.call("POST /api/destinations", json!({"target": format!("{one},{other}")})).await;
    fill(&server, "topic://VirtualTopic.T", 1).await;
    let exported = browse(&server, &format!("messages?target={one}")).await;
    server.call("POST /api/messages", exported.into()).await;
    assert_eq!((server.drain(one).await.len(), server.drain(other).await.len()), (2, 1));
}

#[tokio::test]
async fn a_purge_takes_what_waits_and_outlasts_a_kill() {
    let server = Server::configured(SMALL_MEMORY);
    fill(&server, "q", 2000).await;
    let _holder = server.queue("q").await.consumer().prefetch(3).start().await.unwrap();
    until(async || server.count("q", "in_flight").await == 3).await;
    let odd = json!({"target": "q", "selector": "n % 2 = 1"});
    assert_eq!(server.call("POST /api/count", odd.clone()).await["count"], 999);
    assert_eq!(server.call("POST /api/purge", odd).await["count"], 999);
    assert_eq!(server.call("POST /api/purge", json!({"target": "q"})).await["count"], 998);
    assert_eq!(server.count("q", "dequeued").await, 1997);
    assert_says(&server.log(), r#"action="purge""#);

    let server = server.killed_and_started().await;
    assert_eq!(server.drain("q").await, numbers([1, 2]));
}

#[tokio::test]
async fn a_move_beside_a_consumer_gives_each_message_to_one_of_them() {
    let server = Server::configured(SMALL_MEMORY);
    fill(&server, "from", 3000).await;
    let slices = async {
        let mut pick = json!({"target": "from", "to": "to", "slice_millis": 0});
        loop {
            pick["cursor"] = server.call("POST /api/move", pick.clone()).await["next"].take();
            if pick["cursor"].is_null() {
                break;
            }
        }
    };
    let (consumed, ()) = tokio::join!(server.drain("from"), slices);
    let moved = server.drain("to").await;
    let [consumed, moved] =
        [consumed, moved].map(|it| it.iter().map(|n| n.parse().unwrap()).collect::<Vec<i32>>());
    assert!(consumed.is_sorted() && moved.is_sorted() && !moved.is_empty());
    let mut all = [consumed, moved].concat();
    all.sort();
    assert!(all.into_iter().eq(0..3000));
}

#[tokio::test]
async fn a_move_that_is_refused_loses_nothing() {
    let server =
        Server::configured("[[policy]]\nqueue = 'small'\nmax_messages = 2\nwhen_full = 'refuse'");
    fill(&server, "q", 5).await;
    for (to, status, words) in [
        ("small", 409, "stopped after 2 messages: queue://small is full"),
        ("topic://t", 400, "lasting queue"),
        ("q", 400, "other"),
    ] {
        server
            .assert_problem("POST /api/move", json!({"target": "q", "to": to}), status, words)
            .await;
    }
    assert_eq!(server.drain("small").await, numbers(0..2));
    assert_eq!(server.drain("q").await, numbers(2..5));
}

/// Asks for a move of many steps, and returns its socket once the first is made.
async fn long_move(server: &Server, steps: usize) -> Socket {
    let queue = server.queue("from").await;
    for _ in 0..steps {
        queue.send(Message::bytes(vec![0; 1 << 20])).await.unwrap();
    }
    let socket = server.request("POST /api/move", "", &json!({"target": "from", "to": "to"})).await;
    until(async || server.count("to", "enqueued").await > 0).await;
    socket
}

#[tokio::test]
async fn a_move_stops_when_the_queue_that_it_fills_is_deleted() {
    let server = Server::configured(SMALL_MEMORY);
    let mut mover = long_move(&server, 64).await;
    server.call("DELETE /api/destinations?target=to", Value::Null).await;
    let gone = server.count("from", "dequeued").await;
    let answer = mover.last_words().await;
    assert_eq!(server.count("from", "dequeued").await, gone, "{answer}");
    until(async || server.count("from", "waiting").await == 64 - gone).await;
}

#[tokio::test]
async fn a_move_whose_caller_is_cut_off_is_finished_and_logged() {
    let server = Server::configured(SMALL_MEMORY);
    long_move(&server, 32).await.reset();
    until(async || server.log().contains(r#"action="move""#)).await;
    assert_eq!(server.count("to", "waiting").await, 32);
}

#[tokio::test]
async fn a_retry_returns_each_dead_letter_to_its_own_queue_or_subscription() {
    let server = Server::start();
    let connection = server.connect_with(ConnectOptions::new().client_id("app")).await.unwrap();
    let session = connection.session(AckMode::Client).await.unwrap();
    let (queue, topic) = (session.queue("q"), session.topic("t"));
    let mut failing = Vec::new();
    for consumer in [queue.consumer(), topic.consumer().durable("failing"), topic.consumer()] {
        failing.push(consumer.start().await.unwrap());
    }
    topic.consumer().durable("other").start().await.unwrap().close().await.unwrap();
    queue.send("one").await.unwrap();
    topic.send("two").await.unwrap();
    let mut ids = Vec::new();
    for consumer in &mut failing {
        let delivery = soon(consumer.receive()).await.unwrap();
        ids.push(delivery.id());
        delivery.dead_letter("no").await.unwrap();
    }
    session.flush().await.unwrap();

    let retried = server.call("POST /api/retry", json!({"target": "ActiveMQ.DLQ"})).await;
    assert_eq!(retried, json!({"count": 2, "skipped": 1, "next": null}));
    for (consumer, id) in failing[..2].iter_mut().zip(ids) {
        let again = soon(consumer.receive()).await.unwrap();
        assert_eq!((again.id(), again.delivery_count(), again.properties()), (id, 1, vec![]));
    }
    assert_eq!(server.fetch("/api/subscriptions?search=OTHER").await[0]["waiting"], 1);
    assert_eq!(server.count("ActiveMQ.DLQ", "waiting").await, 1);
}

#[tokio::test]
async fn a_pause_holds_deliveries_across_a_kill() {
    let server = Server::start();
    server.call("POST /api/destinations", json!({"target": "q"})).await;
    server.call("POST /api/pause", json!({"target": "q"})).await;
    server.queue("q").await.send("held").await.unwrap();
    let server = server.killed_and_started().await;
    assert_eq!((server.drain("q").await, server.count("q", "paused").await), (vec![], 1));
    server.call("POST /api/resume", json!({"target": "q"})).await;
    assert_eq!(server.drain("q").await, ["held"]);
}

#[tokio::test]
async fn schedules_are_listed_and_cancelled() {
    let server = Server::start();
    for (n, queue) in [(3_i64, "a"), (1, "a"), (2, "b"), (4, "a")] {
        let message = Message::text(n.to_string())
            .property("n", n)
            .delay(Duration::from_secs(3600 * n.unsigned_abs()));
        server.queue(queue).await.send(message).await.unwrap();
    }
    assert_eq!(texts(&browse(&server, "schedules?limit=3").await), numbers(1..5));
    let endless = json!({"target": "a,".repeat(100_000)});
    server.assert_problem("POST /api/schedules/count", endless, 400, "a list 1024 names").await;
    let pick = json!({"target": "a", "selector": "n < 4"});
    assert_eq!(server.call("POST /api/schedules/count", pick.clone()).await["count"], 2);
    assert_eq!(server.call("POST /api/schedules/cancel", pick).await["count"], 2);
    let server = server.killed_and_started().await;
    assert_eq!(texts(&browse(&server, "schedules?target=>").await), numbers([2, 4]));
}

#[tokio::test]
async fn branches_in_doubt_are_listed_and_resolved() {
    let server = Server::start();
    let session = server.connect().await.xa_session().await.unwrap();
    for name in ["a", "b"] {
        let xid = Xid::new(1, name, "x");
        session.start(&xid).await.unwrap();
        session.queue("q").send(name).await.unwrap();
        session.end().await.unwrap();
        session.prepare(&xid).await.unwrap();
    }
    let first = json!({"xid": "1:61:78", "sends": 1, "acks": 0, "destinations": ["queue://q"]});
    assert_eq!(server.fetch("/api/branches").await[0], first);
    server.call("POST /api/branches/resolve", json!({"xid": "1:61:78", "commit": false})).await;
    server.call("POST /api/branches/resolve", json!({"xid": "1:62:78", "commit": true})).await;
    assert_eq!(
        (server.drain("q").await, server.fetch("/api/branches").await),
        (vec!["b".into()], json!([]))
    );
}

#[tokio::test]
async fn subscriptions_are_made_and_deleted_but_never_replaced() {
    let server = Server::start();
    let mut new = json!({"topic": "t", "name": "s", "client_id": "app", "selector": "n > 1"});
    let target = server.call("POST /api/subscriptions", new.clone()).await["target"].take();
    fill(&server, "topic://t", 4).await;
    assert_eq!(server.call("POST /api/subscriptions", new.clone()).await["waiting"], 2);
    new["selector"] = "n > 2".into();
    server.assert_problem("POST /api/subscriptions", new, 409, "other terms").await;
    server
        .assert_problem("POST /api/purge", json!({"target": "topic://t"}), 400, "subscriptions")
        .await;
    server
        .assert_problem(
            "DELETE /api/destinations?target=topic://t",
            Value::Null,
            409,
            "subscription",
        )
        .await;
    let delete = format!("DELETE /api/destinations?target={}", target.as_str().unwrap());
    server.call(&delete, Value::Null).await;
    server.assert_problem(&delete, Value::Null, 404, "does not exist").await;
}

#[tokio::test]
async fn a_send_is_all_or_nothing_and_names_the_bad_message() {
    let server = Server::start();
    let good = json!({"destination": "q"});
    for (bad, words) in [
        (json!({"destination": "q", "priority": 10}), "message 1: a priority"),
        (
            json!({"destination": "q", "body": {"bytes": "?"}}),
            "message 1: bytes are written in base64",
        ),
        (json!({"destination": "q", "prority": 1}), "unknown field `prority`"),
        (json!({"destination": "temp-queue://gone"}), "message 1: temp-queue://gone does not"),
    ] {
        server.assert_problem("POST /api/messages", json!([good, bad]), 400, words).await;
    }
    let too_many = vec![json!({}); 100_001].into();
    server.assert_problem("POST /api/messages", too_many, 400, "100000 messages at most").await;
    server.queue("q").await.send("alone").await.unwrap();
    assert_eq!(server.count("q", "enqueued").await, 1);
}

#[tokio::test]
async fn a_page_of_compressed_messages_ends_by_what_they_inflate_to() {
    let length = 8 << 20;
    let mut content = i32::to_be_bytes(length).to_vec();
    let zeros = vec![0; length as usize];
    ZlibEncoder::new(&zeros[..], Compression::default()).read_to_end(&mut content).unwrap();
    let server = Server::start();
    let mut socket = Socket::logged_in(&server).await;
    for _ in 0..50 {
        let content = Some(content.clone());
        let send = Parcel { start: ask(24, 2), content, expiration: 0, ..Parcel::default() };
        assert_eq!(socket.ask(send.wire()).await, response(2));
    }
    let page = server.fetch("/api/messages?target=orders&body_bytes=3").await;
    assert_eq!(page["messages"][0]["body"], json!({"cut": {"bytes": "AAAA"}}));
    assert!(page["messages"].as_array().unwrap().len() < 20 && page["next"].is_string());
}

#[tokio::test]
async fn a_tail_that_matches_nothing_still_writes_and_so_learns_that_its_reader_has_gone() {
    let server = Server::start();
    let queue = server.queue("q").await;
    queue.create().await.unwrap();
    let mut tail = server.request("GET /api/tail?target=q&selector=false", "", &Value::Null).await;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(tail.read(1).await);
    }
    let traffic = until(async || queue.send("unwanted").await.is_err());
    tokio::select! {
        chunks = tail.read(12) => assert_eq!(chunks, b"1\r\n\n\r\n".repeat(2)),
        () = traffic => panic!("a send failed"),
    }
}

#[tokio::test]
async fn a_client_cannot_leave_the_list_by_taking_the_name_of_an_operators_connection() {
    let server = Server::start();
    let send = async || {
        let ids = server.call("POST /api/messages", json!([{"destination": "q"}])).await;
        let connection = ids[0].as_str().unwrap().strip_suffix(":1:1:1").unwrap();
        connection.rsplit('-').next().unwrap().parse::<u64>().unwrap()
    };
    let (first, mut clients) = (send().await + 50, Vec::new());
    for number in first..first + 10 {
        let mut client = Socket::greeted(&server).await;
        assert_eq!(client.ask(login(&format!("ID:operator-{number}"), "")).await, response(1));
        clients.push(client);
    }
    while send().await < first + 20 {}
    assert_eq!(server.fetch("/api/status").await["connections"], 10);
}

#[tokio::test]
async fn lists_are_searched_sorted_and_paged() {
    let server = Server::start();
    for (name, count) in [("a.1", 1), ("a.2", 3), ("a.3", 2), ("b", 4), ("topic://a.t", 5)] {
        fill(&server, name, count).await;
    }
    for (query, expected) in [
        ("", &["a.1", "a.2", "a.3", "b", "a.t"][..]),
        ("kind=queue&search=A.&sort=waiting&offset=1&limit=1", &["a.3"]),
        ("sort=enqueued&limit=2", &["a.t", "b"]),
        ("offset=9&limit=0", &[]),
    ] {
        let rows = server.fetch(&format!("/api/destinations?{query}")).await;
        assert!(
            rows.as_array().unwrap().iter().map(|it| &it["name"]).eq(expected),
            "{query}: {rows}"
        );
    }
    assert_says(&server.get("/api/destinations?search=a&limit=1").await, "x-total-count: 4");
    assert_eq!(server.fetch("/api/status").await["totals"]["waiting"], 10);
}

#[tokio::test]
async fn retention_keeps_the_newest_and_counts_what_it_drops() {
    let policy = "[[policy]]\nqueue = 'q'\nmax_messages = 500\nwhen_full = 'drop-oldest'";
    let server = Server::configured(&format!("{SMALL_MEMORY}\n{policy}"));
    fill(&server, "q", 2000).await;
    until(async || server.count("q", "dropped").await == 1500).await;
    assert_eq!(server.drain("q").await, numbers(1500..2000));
}

#[tokio::test]
async fn no_page_of_another_site_can_drive_the_broker() {
    let server = Server::configured("admin_hosts = ['broker.example']");
    let cases = [
        ("Host: localhost:1\r\nOrigin: http://localhost:1\r\n", 204),
        ("Host: [::1]:1\r\n", 204),
        ("Host: Broker.example\r\nOrigin: https://broker.example\r\n", 204),
        ("Host: localhost:1\r\nOrigin: http://localhost:2\r\n", 403),
        ("Host: localhost\r\nOrigin: null\r\n", 403),
        ("Host: shop.example\r\nOrigin: http://shop.example\r\n", 403),
        ("Host: localhost\r\nSec-Fetch-Site: same-origin\r\n", 204),
        ("Host: localhost\r\nSec-Fetch-Site: same-site\r\n", 403),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site\r\n", 403),
        ("Host: localhost.example\r\n", 403),
        ("Host: 127.0.0.1.example\r\n", 403),
        ("Host: 192.0.2.1\r\n", 403),
    ];
    for (headers, status) in cases {
        let answer = server.http("POST /api/destinations", headers, &json!({"target": "q"})).await;
        assert_eq!(answer.0, status, "{headers}");
    }
}

#[tokio::test]
async fn metrics_give_the_oldest_age_and_only_so_many_series() {
    let server = Server::configured("limits.memory_bytes = '1KiB'");
    let names: Vec<_> = (0..1010).map(|n| format!("idle{n}")).collect();
    server.call("POST /api/destinations", json!({"target": names.join(",")})).await;
    fill(&server, "old", 2).await;
    let oldest = server.fetch("/api/details?target=old").await["oldest"].take();
    assert_eq!(
        oldest,
        server.fetch("/api/messages?target=old").await["messages"][0]["stored"]["arrival"]
    );

    let metrics = server.fetch("/metrics").await;
    let lines = || metrics.as_str().unwrap().lines();
    let ages =
        || lines().filter(|it| it.starts_with("postino_destination_oldest_message_age_seconds{"));
    let age = ages().find(|it| it.contains(r#"name="old""#)).unwrap().rsplit(' ').next().unwrap();
    assert!(age.parse::<f64>().unwrap() > 0.0);
    assert_eq!(ages().count(), 1000);
    assert!(lines().any(|it| it == "postino_unlisted 11"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn scrapes_do_not_read_the_oldest_body_again_and_again() {
    let (server, mut body) = (Server::start(), vec![0; 8 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut body);
    server.queue("q").await.send(Message::bytes(body)).await.unwrap();
    let server = server.killed_and_started().await;
    let before = server.bytes_read();
    for _ in 0..20 {
        assert_says(&server.get("/metrics").await, r#"age_seconds{kind="queue",name="q"}"#);
    }
    assert!(server.bytes_read() - before < 5 * (8 << 20));
}

#[tokio::test]
async fn the_oldest_age_is_of_the_head_that_is_left_and_starts_again_in_another_queue() {
    let server = Server::configured("limits.memory_bytes = '1KiB'");
    let oldest = async |queue: &str| {
        server.fetch(&format!("/api/details?target={queue}")).await["oldest"].as_u64()
    };
    let tick = async || {
        let now = async || server.fetch("/api/status").await["now"].as_u64().unwrap();
        let then = now().await;
        until(async || now().await > then).await;
        then
    };
    let mut times = Vec::new();
    for n in 0..2 {
        let message = json!([{"destination": "q", "properties": {"n": n}}]);
        server.call("POST /api/messages", message).await;
        times.push(Some(tick().await));
    }
    assert!(oldest("q").await.is_some() && oldest("q").await <= times[0]);
    server.call("POST /api/move", json!({"target": "q", "to": "to", "selector": "n = 0"})).await;
    assert!(oldest("q").await > times[0] && oldest("to").await > times[1]);

    let due = tick().await + 100;
    server.call("POST /api/messages", json!([{"destination": "due", "delivery_time": due}])).await;
    until(async || server.count("due", "waiting").await == 1).await;
    assert!(oldest("due").await >= Some(due));
}
