//! Selectors, schedules and bodies that are built to cost much.

use std::io::Read;

use flate2::{Compression, bufread::ZlibEncoder};
use futures::FutureExt;
use postino::{AckMode, Message};

use crate::{frames::*, process::*, socket::Socket};

#[tokio::test]
async fn a_selector_built_to_explode_is_refused() {
    let server = Server::start();
    let (mut bystander, queue) = (server.bystander().await, server.queue("q").await);
    let cases = [
        (format!("{}a{}", "(".repeat(400_000), ")".repeat(400_000)), "nested more than 200"),
        ("NOT ".repeat(200_000) + "a", "nested more than 200"),
        ("a OR ".repeat(300_000) + "a", "longer than 1048576 bytes"),
        ("REGEX('((a{99}){99}){99}', s)".into(), "too large once compiled"),
        ("REGEX('(?i)\\pL', s) OR ".repeat(100) + "a", "bytes in all"),
    ];
    for (selector, reason) in cases {
        let consumer = queue.consumer().selector(selector).start();
        assert_refused(tokio::join!(consumer, bystander.is_served()).0, reason);
    }
    server.assert_memory_below(200);
}

/// A selector, and a message on which it uses up its whole budget.
fn costly_pair() -> (String, Message) {
    let selector = format!("wanted OR s LIKE '%b{}%'", "_".repeat(10_000));
    (selector, Message::empty().property("s", "a".repeat(20_000)))
}

#[tokio::test]
async fn other_clients_are_served_while_a_costly_selector_searches_a_queue() {
    let server = Server::start();
    let (mut bystander, queue) = (server.bystander().await, server.queue("q").await);
    let (selector, message) = costly_pair();
    for _ in 0..300 {
        queue.send_pipelined(message.clone()).await.unwrap();
    }
    queue.send(Message::text("last").property("wanted", true)).await.unwrap();
    let mut consumer = soon(queue.consumer().selector(selector).start()).await.unwrap();
    bystander.is_served().await;
    assert_eq!(server.count("q", "in_flight").await, 0);
    assert!(consumer.receive().now_or_never().is_none());
}

#[tokio::test]
async fn other_clients_are_served_while_costly_selectors_filter_a_topic() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let topic = server.session(AckMode::Auto).await.topic("t");
    let ((selector, message), mut subscribers) = (costly_pair(), Vec::new());
    for _ in 0..3 {
        subscribers.push(topic.consumer().selector(&selector).start().await.unwrap());
    }
    topic.send_pipelined(message.clone()).await.unwrap();
    soon(topic.send(Message::text("behind it").property("wanted", true))).await.unwrap();
    for subscriber in &mut subscribers {
        assert_eq!(take(subscriber).await.text().unwrap(), "behind it");
    }

    for _ in 0..300 {
        subscribers.push(topic.consumer().selector(&selector).start().await.unwrap());
    }
    topic.send_pipelined(message).await.unwrap();
    until(async || server.log().matches("costs too much").count() > 3).await;
    bystander.is_served().await;
    assert_eq!(server.count("t", "enqueued").await, 2);
}

#[tokio::test]
async fn a_costly_selector_on_advisories_ends_its_connection() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let advisories = server.session(AckMode::Auto).await.topic("ActiveMQ.Advisory.Queue");
    let selector =
        format!("originBrokerName + '{}' LIKE '%b{}%'", "a".repeat(2000), "_".repeat(500));
    let watching =
        async { advisories.consumer().selector(selector).start().await?.receive().await };
    assert_refused(soon(watching).await, "costs too much");
    bystander.is_served().await;
}

#[tokio::test]
async fn a_schedule_that_cannot_work_is_refused() {
    let server = Server::start();
    let (mut bystander, queue) = (server.bystander().await, server.queue("q").await);
    let long = "1,".repeat(5000) + "1 * * * *";
    for cron in ["0 0 31 2 *", "*/0 * * * *", "0-99999999999 * * * *", "0 0 * * 1#9", "€", &long]
    {
        let send = queue.send(Message::empty().cron(cron));
        assert_refused(tokio::join!(send, bystander.is_served()).0, "AMQ_SCHEDULED_CRON");
    }
    let flood = Message::empty().property("AMQ_SCHEDULED_REPEAT", i64::MAX);
    assert_refused(queue.send(flood).await, "needs AMQ_SCHEDULED_PERIOD");
    assert_eq!(server.count("q", "enqueued").await, 0);
}

#[tokio::test]
async fn a_compression_bomb_passes_through_unopened_and_its_reader_refuses_it() {
    let mut bomb = Vec::new();
    ZlibEncoder::new(&vec![0; 3 << 20][..], Compression::fast()).read_to_end(&mut bomb).unwrap();
    let server = Server::start();
    // A stream of nulls.
    let stream =
        Parcel { start: ask(27, 2), content: Some(bomb), expiration: 0, ..Parcel::default() };
    assert_eq!(Socket::logged_in(&server).await.ask(stream.wire()).await, response(2));
    let mut consumer = server.queue("orders").await.consumer().start().await.unwrap();
    assert_refused(take(&mut consumer).await.content(), "more than 2097152 values");
    server.assert_memory_below(100);
}

#[tokio::test]
async fn a_list_cannot_multiply_a_message_past_a_transactions_size() {
    let server = Server::start();
    let list = (0..1000).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let send = server.queue(&list).await.send(Message::bytes(vec![0; 1 << 20])).await;
    assert_refused(send, "copies for a list are limited");
    assert_eq!(server.count("0", "enqueued").await, 0);
}
