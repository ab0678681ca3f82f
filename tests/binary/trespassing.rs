//! Users who try to get round a grant by way of an operator, or of a name.

use base64::{Engine, prelude::BASE64_STANDARD};
use postino::{AckMode, ConnectOptions};
use serde_json::{Value, json};

use crate::{access::login, frames::response, process::*, socket::Socket};

const USERS: &str = include_str!("../access/users.toml");

async fn call_as(server: &Server, user: &str, line: &str, body: Value) -> (u16, Value) {
    let proof = BASE64_STANDARD.encode(format!("{user}:secret"));
    server.http(line, &format!("Authorization: Basic {proof}\r\n"), &body).await
}

#[tokio::test]
async fn a_retry_takes_no_message_where_its_sender_may_not_send() {
    let server = Server::configured(USERS);
    let from = |origin| json!({"destination": "shop.orders", "original_destination": origin});
    let forged = json!([from("bank.orders"), from("shop.returns")]);
    assert_eq!(call_as(&server, "sender", "POST /api/messages", forged).await.0, 200);
    let retried = call_as(&server, "root", "POST /api/retry", json!({"target": "shop.orders"}));
    assert_eq!(retried.await.1, json!({"count": 1, "skipped": 1, "next": null}));
    let bank = call_as(&server, "root", "GET /api/messages?target=bank.orders", Value::Null);
    assert_eq!(bank.await.1["messages"], json!([]));
}

#[tokio::test]
async fn a_denial_does_not_name_the_topic_of_a_subscription() {
    let server = Server::configured(USERS);
    let new = json!({"topic": "bank.merger", "name": "s", "client_id": "board"});
    let (_, made) = call_as(&server, "root", "POST /api/subscriptions", new).await;
    let line = format!("GET /api/details?target={}", made["target"].as_str().unwrap());
    let (status, denial) = call_as(&server, "browser", &line, Value::Null).await;
    assert!(status == 403 && !denial.to_string().contains("merger"), "{status} {denial}");
}

#[tokio::test]
async fn a_connections_name_does_not_lock_a_fixed_client_id_out() {
    let settings = USERS.replace("[user.consumer]", "[user.consumer]\nclient_id = 'till-7'");
    let server = Server::configured(&settings);
    let mut squatter = Socket::greeted(&server).await;
    assert_eq!(squatter.ask(login("till-7", "nobody")).await, response(1));
    server.connect_with(ConnectOptions::new().user("consumer", "secret")).await.unwrap();
}

#[tokio::test]
async fn a_star_does_not_reach_the_virtual_queue_of_an_arrow() {
    let grant = "[role.narrow]\nconsume = ['queue://Consumer.*.VirtualTopic.*']";
    let server = Server::configured(&format!("{}{grant}", USERS.replace("[]", "['narrow']")));
    let session = async |user| {
        let connection = server.connect_with(ConnectOptions::new().user(user, "secret")).await;
        connection.unwrap().session(AckMode::Client).await.unwrap()
    };
    let (root, narrow) = (session("root").await, session("nobody").await);
    let consumer = || narrow.queue("Consumer.*.VirtualTopic.*").consumer().prefetch(0);
    let early = consumer().start().await.unwrap();
    let wide = root.queue("Consumer.A.VirtualTopic.>").consumer().prefetch(0);
    let mut wide = wide.start().await.unwrap();
    let late = consumer().start().await.unwrap();
    root.topic("VirtualTopic.bank.merger").send("secret").await.unwrap();
    for mut consumer in [early, late] {
        assert!(drain(&mut consumer).await.is_empty());
    }
    assert_eq!(drain(&mut wide).await, ["secret"]);
}
