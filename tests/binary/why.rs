//! Each reason why messages do not move, set up for real.

use std::time::Duration;

use postino::{AckMode, ConnectOptions, Message, Session, Xid};
use serde_json::json;

use crate::{process::*, socket::Socket};

/// Waits until exactly these causes are named, and returns what is said of them.
async fn why(server: &Server, query: &str, causes: &[&str]) -> String {
    let mut text = String::new();
    until(async || {
        let findings = server.fetch(&format!("/api/why?target={query}")).await;
        let findings = findings.as_array().unwrap();
        let said =
            findings.iter().map(|it| it["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n");
        if said != std::mem::replace(&mut text, said.clone()) {
            println!("{said}");
        }
        findings.iter().map(|it| &it["cause"]).eq(causes)
    })
    .await;
    text
}

async fn worker(server: &Server, name: &str, mode: AckMode) -> Session {
    let connection = server.connect_with(ConnectOptions::new().client_id(name)).await.unwrap();
    connection.session(mode).await.unwrap()
}

async fn send(server: &Server, messages: impl IntoIterator<Item = impl Into<Message>>) {
    let queue = server.queue("q").await;
    for message in messages {
        queue.send(message).await.unwrap();
    }
}

#[tokio::test]
async fn it_tells_an_empty_queue_from_no_consumer_and_a_pause() {
    let server = Server::start();
    server.queue("q").await.create().await.unwrap();
    why(&server, "q", &["empty"]).await;
    send(&server, ["a", "b"]).await;
    assert_eq!(
        why(&server, "q", &["no-consumer"]).await,
        "queue://q has no consumer, and 2 messages wait."
    );
    assert_says(&why(&server, "q&message=ID:none", &["not-found"]).await, "ActiveMQ.DLQ");
    server.call("POST /api/pause", json!({"target": "q"})).await;
    let _consumer = server.queue("q").await.consumer().start().await.unwrap();
    why(&server, "q", &["paused"]).await;
}

#[tokio::test]
async fn it_names_the_clause_that_fails() {
    let server = Server::start();
    let session = worker(&server, "milan", AckMode::Auto).await;
    let selector = "size > 1 AND country = 'IT'";
    let _on_queue = session.queue("q").consumer().selector(selector).start().await.unwrap();
    let order = || Message::empty().property("size", 2).property("country", "FR");
    send(&server, [order()]).await;
    let clause = "`country = 'IT'` fails, because country is the string 'FR'";
    let said = why(&server, "q", &["no-selector-matches"]).await;
    assert!(said.contains(clause) && said.contains("client id milan"), "{said}");

    session.topic("t").send(order()).await.unwrap();
    assert_says(&why(&server, "topic://t", &["no-consumer"]).await, "has no subscription");
    let _on_topic = session.topic("t").consumer().selector(selector).start().await.unwrap();
    session.topic("t").send(order()).await.unwrap();
    assert_says(&why(&server, "topic://t", &["no-selector-matches"]).await, clause);
}

#[tokio::test]
async fn it_explains_a_full_window_and_one_message_of_it() {
    let server = Server::start();
    let session = worker(&server, "slow", AckMode::Client).await;
    let _consumer = session.queue("q").consumer().prefetch(2).start().await.unwrap();
    send(&server, ["a", "b", "c"]).await;
    let said = why(&server, "q", &["window-full", "unacknowledged"]).await;
    assert!(
        said.contains("client id slow") && said.contains("a full window (prefetch 2) for"),
        "{said}"
    );
    let page = server.fetch("/api/messages?target=q").await;
    for (place, cause) in [(0, "unacknowledged"), (2, "window-full")] {
        let id = page["messages"][place]["id"].as_str().unwrap();
        why(&server, &format!("q&message={id}"), &[cause]).await;
    }
    assert!(server.fetch("/api/details?target=q").await["consumer_list"][0]["full_since"].is_u64());
}

#[tokio::test]
async fn it_names_an_owner_that_is_stalled() {
    for (exclusive, cause) in [(false, "group-stalled"), (true, "exclusive-stalled")] {
        let server = Server::start();
        let owner =
            worker(&server, "owner", AckMode::Client).await.queue("q").consumer().prefetch(1);
        let _owner = if exclusive { owner.exclusive() } else { owner }.start().await.unwrap();
        send(&server, ["a", "b"].map(|it| Message::text(it).group("g"))).await;
        until(async || server.count("q", "in_flight").await == 1).await;
        let _idle = server.queue("q").await.consumer().start().await.unwrap();
        assert_says(&why(&server, "q", &[cause, "unacknowledged"]).await, "client id owner");
    }
}

#[tokio::test]
async fn it_finds_an_open_transaction_that_has_sent_or_received() {
    let server = Server::start();
    let session = worker(&server, "forgetful", AckMode::Transacted).await;
    session.queue("q").send("a").await.unwrap();
    let said = why(&server, "q", &["open-transaction"]).await;
    assert!(
        said.contains("client id forgetful") && said.contains("1 message that it sent"),
        "{said}"
    );
    session.commit().await.unwrap();
    let mut consumer = session.queue("q").consumer().start().await.unwrap();
    let _delivery = soon(consumer.receive()).await.unwrap();
    assert_says(&why(&server, "q", &["open-transaction"]).await, "1 message from queue://q");
}

#[tokio::test]
async fn it_finds_a_prepared_branch_also_after_a_kill() {
    let server = Server::start();
    send(&server, ["a"]).await;
    let (session, xid) =
        (server.connect().await.xa_session().await.unwrap(), Xid::new(1, "g", "b"));
    let mut consumer = session.queue("q").consumer().start().await.unwrap();
    session.start(&xid).await.unwrap();
    take(&mut consumer).await;
    session.end().await.unwrap();
    assert_says(&why(&server, "q", &["open-transaction"]).await, "has not been prepared");
    session.prepare(&xid).await.unwrap();
    let server = server.killed_and_started().await;
    assert_says(&why(&server, "q", &["prepared-transaction"]).await, "1:67:62 holds 1 message");
}

#[tokio::test]
async fn it_says_that_a_retry_or_a_schedule_is_not_due() {
    let (server, hours) = (Server::start(), Duration::from_secs(3 * 3600 + 1800));
    send(&server, [Message::empty(), Message::empty().delay(hours)]).await;
    let session = server.session(AckMode::Client).await;
    let mut consumer = session.queue("q").consumer().start().await.unwrap();
    soon(consumer.receive()).await.unwrap().nack_after(hours).await.unwrap();
    let said = why(&server, "q", &["retry", "scheduled"]).await;
    assert!(
        said.contains("again in 3 h. It has used 1 of its 7") && said.contains("due in 3 h"),
        "{said}"
    );
}

#[tokio::test]
async fn it_finds_a_consumer_that_does_not_read_its_socket() {
    let server = Server::start();
    let mut socket = Socket::to(server.addresses[0]).await;
    let subscribe = "SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client\n\n\0";
    socket.write(format!("CONNECT\naccept-version:1.2\n\n\0{subscribe}").as_bytes()).await;
    send(&server, vec![Message::bytes(vec![0; 1 << 20]); 40]).await;
    assert_says(
        &why(&server, "q", &["window-full", "unacknowledged"]).await,
        "has not read its socket",
    );
}

#[tokio::test]
async fn it_says_what_a_limit_does_to_producers() {
    for (when_full, count, words) in [
        ("wait", 2, "producers wait"),
        ("refuse", 2, "sends are refused"),
        ("drop-oldest", 3, "dropped 1 message"),
    ] {
        let server = Server::configured(&format!(
            "[[policy]]\nqueue = 'q'\nmax_messages = 2\nwhen_full = '{when_full}'"
        ));
        send(&server, vec!["a"; count]).await;
        assert_says(&why(&server, "q", &["no-consumer", "limit"]).await, words);
    }
}

#[tokio::test]
async fn a_virtual_topic_is_stuck_where_its_queues_are() {
    let server = Server::start();
    let session = server.session(AckMode::Auto).await;
    session.queue("Consumer.A.VirtualTopic.T").create().await.unwrap();
    session.topic("VirtualTopic.T").send("a").await.unwrap();
    let said = why(&server, "topic://VirtualTopic.T", &["no-consumer"]).await;
    assert_says(&said, "queue://Consumer.A.VirtualTopic.T has no consumer");
}

#[tokio::test]
async fn a_message_in_many_subscriptions_is_explained_for_ten() {
    let server = Server::start();
    for name in 0..12 {
        let new = json!({"topic": "t", "name": name.to_string(), "shared": true});
        server.call("POST /api/subscriptions", new).await;
    }
    let ids = server.call("POST /api/messages", json!([{"destination": "topic://t"}])).await;
    let query = format!("topic://t&message={}", ids[0].as_str().unwrap());
    why(&server, &query, &["no-consumer"; 10]).await;
}

#[tokio::test]
async fn the_schedules_of_other_queues_are_not_searched_to_their_end() {
    let (server, hour) = (Server::start(), Duration::from_secs(3600));
    send(&server, (0..10).map(|_| Message::bytes(vec![0; 4 << 20]).delay(hour))).await;
    server.queue("idle").await.create().await.unwrap();
    assert_says(&why(&server, "idle", &["empty"]).await, "too many schedules");
    assert_says(&why(&server, "q", &["scheduled"]).await, "At least 8 messages");
}
