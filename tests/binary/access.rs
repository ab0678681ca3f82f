//! The table of users against operations, through the Rust client, and users who meddle with
//! another's connection.

use std::{fs, path::Path};

use postino::{AckMode, ConnectOptions, Destination, Error, Message, Result, Session};

use crate::{frames::*, process::*, socket::Socket};

fn shared(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/access").join(name))
        .unwrap()
}

/// `None` for what the protocol does not have.
async fn attempt(session: &Session, operation: &str, user: &str) -> Option<Result<()>> {
    let (orders, news) = (session.queue("shop.orders"), session.topic("shop.news"));
    let new = session.queue(format!("shop.{operation}.{user}"));
    Some(match operation {
        "send" => orders.send("x").await,
        "publish" => news.send("x").await,
        "consume" => orders.consumer().start().await.map(drop),
        "listen" => news.consumer().start().await.map(drop),
        "browse" => orders.browse().await.map(drop),
        "subscribe" => news.consumer().durable("all").start().await.map(drop),
        _ if operation.starts_with("api-") => return None,
        "create" => new.create().await,
        "send-first" => new.send("x").await,
        "delete" => new.delete().await,
        "consume-within" => session.queue("shop.>").consumer().start().await.map(drop),
        "consume-beyond" => session.queue("*.orders").consumer().start().await.map(drop),
        "send-list" => session.queue("shop.orders,bank.orders").send("x").await,
        "send-reply-to" => {
            orders.send(Message::text("x").reply_to(Destination::queue("bank.orders"))).await
        }
        "temporary" => session.temporary_queue().await.map(drop),
        "watch-connections" => {
            session.topic("ActiveMQ.Advisory.Connection").consumer().start().await.map(drop)
        }
        _ => panic!("the table has an unknown operation: {operation}"),
    })
}

#[tokio::test]
async fn each_user_may_do_what_the_table_says_and_no_more() {
    let (settings, table) = (shared("users.toml"), shared("table.txt"));
    let server = Server::configured(&settings);
    let users = settings.lines().filter_map(|it| it.strip_prefix("[user.")?.strip_suffix(']'));
    let mut tried = 0;
    for row in table.lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let [operation, ref allowed @ ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("an empty row")
        };
        for user in users.clone() {
            let options = ConnectOptions::new().user(user, "secret").client_id(user);
            let connection = server.connect_with(options).await.unwrap();
            let session = connection.session(AckMode::Client).await.unwrap();
            match (soon(attempt(&session, operation, user)).await, allowed.contains(&user)) {
                (Some(Ok(())), true) | (Some(Err(Error::Denied(_))), false) => tried += 1,
                (None, _) => {}
                (Some(outcome), _) => panic!("{operation} as {user}: {outcome:?}"),
            }
            connection.close().await.unwrap();
        }
    }
    assert_eq!(tried, 150);
}

/// A failover client's login, with no client id.
pub fn login(connection: &str, user: &str) -> Wire {
    let start = ask(3, 1).then(object(120).str(connection)).then(null()).str("secret").str(user);
    start.then(null()).raw(&[0, 1, 1, 1, 0]).then(null())
}

fn two_admins() -> Server {
    let settings = shared("users.toml");
    let root = settings.split_once("[user.root]").unwrap().1;
    Server::configured(&format!("[user.anna]{root}[user.bruno]{root}"))
}

#[tokio::test]
async fn a_failover_client_keeps_its_connection_from_a_user_who_knows_its_name() {
    let server = two_admins();
    let mut anna = Socket::greeted(&server).await;
    assert_eq!(anna.ask(login(CONNECTION, "anna")).await, response(1));
    let mut bruno = Socket::greeted(&server).await;
    bruno.expect_refusal(login(CONNECTION, "bruno"), "belongs to another user").await;
    assert_eq!(anna.ask(transaction_info(xa_transaction(), 0)).await, response(9));

    // Nor can he make her temporary queue, by a name that hers starts with.
    let mut bruno = Socket::greeted(&server).await;
    assert_eq!(bruno.ask(login("ID:", "bruno")).await, response(1));
    let hers = object(102).str(&format!("{CONNECTION}:1"));
    let create = ask(8, 2).then(object(120).str("ID:")).then(hers).zeros(10);
    bruno.expect_refusal(create, "belongs to another user").await;

    anna.stop_writing().await;
    anna.last_words().await;
    let mut bruno = Socket::greeted(&server).await;
    bruno.expect_refusal(login(CONNECTION, "bruno"), "belongs to another user").await;
    assert_eq!(Socket::greeted(&server).await.ask(login(CONNECTION, "anna")).await, response(1));
}

#[tokio::test]
async fn a_message_with_anothers_id_does_not_make_hers_a_duplicate() {
    let server = two_admins();
    for (connection, user) in [("ID:other:1", "bruno"), (CONNECTION, "anna"), (CONNECTION, "anna")]
    {
        let mut socket = Socket::greeted(&server).await;
        assert_eq!(socket.ask(login(connection, user)).await, response(1));
        let send = Parcel { start: ask(24, 2), expiration: 0, ..Parcel::default() };
        assert_eq!(socket.ask(send.wire()).await, response(2));
    }
    let anna = server.connect_with(ConnectOptions::new().user("anna", "secret")).await.unwrap();
    let orders = anna.session(AckMode::Client).await.unwrap().queue("orders");
    let mut consumer = orders.consumer().prefetch(0).start().await.unwrap();
    for user in ["bruno", "anna"] {
        assert_eq!(take(&mut consumer).await.user(), Some(user));
    }
    assert!(drain(&mut consumer).await.is_empty());
}
