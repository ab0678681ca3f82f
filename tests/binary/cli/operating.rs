//! Looking at a broker, and mending it.

use postino::{AckMode, ConnectOptions, Message, Xid};

use super::*;

#[tokio::test]
async fn status_and_lists_are_tables_or_json() {
    let server = Server::start();
    server.ok("create topic://news");
    server.ok("create 東京");
    server.ok("send orders one two");
    assert_says(&server.ok("status"), "2 waiting, 0 in flight");
    assert_eq!(server.json("status")["queues"], 2);
    assert_eq!(
        server.ok("destinations --kind queue"),
        "KIND   NAME    WAITING  IN FLIGHT  CONSUMERS  ENQUEUED  DEQUEUED  EXPIRED  DROPPED  STATE\n\
         queue  orders        2          0          0         2         0        0        0\n\
         queue  東京          0          0          0         0         0        0        0\n"
    );
    assert_eq!(server.json("destinations NEW")[0]["kind"], "topic");
    let top = server.run("destinations --sort waiting --limit 1").fails(0, "1 of 3");
    assert_says(&top.ok(), "orders");

    let connection = server.connect_with(ConnectOptions::new().client_id("till")).await.unwrap();
    let orders = connection.session(AckMode::Client).await.unwrap().queue("orders");
    let mut consumer = orders.consumer().selector("cups > 9").start().await.unwrap();
    assert_says(&server.ok("show orders"), "cups > 9");
    assert_says(&server.ok("connections"), "till");
    let name = server.json("connections")[0]["name"].as_str().unwrap().to_owned();
    server.run(&format!("disconnect {name}")).fails(2, "--yes");
    server.ok(&format!("disconnect {name} --yes"));
    assert!(soon(consumer.receive()).await.is_err());
}

#[test]
fn destruction_shows_the_count_and_needs_a_yes() {
    let server = Server::start();
    server.ok("send orders a b c");
    server.run("purge orders").fails(2, "delete 3 messages from queue://orders: add --yes");
    server.run("delete orders").fails(2, "queue://orders, with 3 messages");
    server.run("move orders other").fails(2, "move 3 messages");
    server.pipe(b"", "purge orders --yes --selector ''").fails(2, "it is empty");
    for answer in ["\n", "no\n", "\x04"] {
        let (status, screen) = server.on_terminal("purge orders", || answer);
        assert_eq!(status, Some(1), "{screen}");
        assert_says(&screen, "This would delete 3 messages from queue://orders. Go ahead?");
    }
    assert_eq!(server.texts("orders"), ["a", "b", "c"]);

    let (status, screen) = server.on_terminal("purge orders", || {
        server.ok("send orders late");
        "y\n"
    });
    assert_eq!(status, Some(0), "{screen}");
    assert_says(&screen, "Deleting");
    assert_says(&screen, "Deleted 3 messages");
    assert_eq!(server.texts("orders"), ["late"]);
    server.ok("create empty");
    server.on_terminal("purge empty", || {
        server.ok("send empty late");
        "y\n"
    });
    assert_eq!(server.texts("empty"), ["late"]);
    server.ok("delete orders --yes");
    server.run("show orders").fails(5, "orders");
    server.run("purge orders --yes").fails(5, "orders");
}

#[test]
fn a_selector_or_an_id_picks_what_is_purged_and_moved() {
    let server = Server::start();
    server.write_numbered(6, json!({"destination": "orders"}));
    server.ok("import numbered.jsonl");
    let moved = server.run("move orders parked --selector 'n < 2' --yes --json");
    assert_eq!(moved.err, "", "progress is only for terminals");
    assert_eq!(json_lines(&moved.ok())[0]["count"], 2);
    let id = server.json("browse orders --selector 'n = 4'")["id"].clone();
    assert_eq!(server.json(&format!("purge orders --id {id} --yes"))["count"], 1);
    assert_eq!(server.texts("orders"), ["2", "3", "5"]);
    assert_eq!(server.texts("parked"), ["0", "1"]);
    server.run("purge orders --selector 'n <' --yes").fails(1, "selector");
    server.run("browse orders --limit 2").fails(0, "the first 2");
}

#[test]
fn what_would_go_astray_or_never_arrive_is_refused() {
    let server = Server::start();
    server.ok("send orders kept");
    for line in ["send topc://news a", "create topc://news", "move orders subscription://1 --yes"] {
        server.run(line).fails(1, "start it with queue:// or topic://");
    }
    server.run("send orders a --delay 1h --ttl 1min").fails(1, "postino: it would expire before");
    server.run("send orders a -p JMSXGroupID=g").fails(2, "--group");
    server.run("purge orders --id ID:mistaken --yes").fails(5, "no message ID:mistaken");
    assert_eq!(server.json("status")["queues"], 1);
    assert_eq!(server.texts("orders"), ["kept"]);
    server.ok("send orders,topic://news both");
    server.ok("send queue://odd://name meant");
}

#[tokio::test]
async fn dead_letters_are_retried_and_those_without_an_origin_are_reported() {
    let server = Server::start();
    server.ok("send orders bitter");
    let mut consumer = server.queue("orders").await.consumer().start().await.unwrap();
    soon(consumer.receive()).await.unwrap().dead_letter("no sugar").await.unwrap();
    consumer.close().await.unwrap();
    until(async || server.count("ActiveMQ.DLQ", "waiting").await == 1).await;
    assert_says(&server.ok("browse ActiveMQ.DLQ --full"), "no sugar");
    server.ok("send ActiveMQ.DLQ stray");
    let retried = server.run("retry --yes --json").fails(1, "left 1 message");
    assert_eq!(retried.bytes, b"{\"count\":1,\"skipped\":1}\n");
    assert_eq!(server.texts("orders"), ["bitter"]);
    assert_eq!(server.texts("ActiveMQ.DLQ"), ["stray"]);
}

#[test]
fn a_subscription_is_named_by_its_name_and_client_id() {
    let server = Server::start();
    server.ok("create --subscription audit --client-id anna --topic news --selector 'n > 1'");
    server.ok("create --subscription audit --client-id bruno --topic news");
    server.ok("create --subscription audits --shared --topic news");
    server.ok("send topic://news first -p n:int=1");
    server.ok("send topic://news second -p n:int=2");
    assert_says(&server.ok("subscriptions"), "shared durable");
    server.run("purge --subscription audit --yes").fails(2, "add --client-id");
    server.run("show --subscription audit --client-id carla").fails(5, "audit of carla");
    assert_eq!(server.texts("--subscription audit --client-id anna"), ["second"]);
    server.ok("purge --subscription audit --client-id bruno --yes");
    assert_eq!(server.ok("receive --subscription audit --client-id anna --all"), "second\n");
    server.run("receive --subscription audits --selector 'n = 1'").fails(2, "its own selector");
    assert_eq!(server.ok("receive --subscription audits --all"), "first\nsecond\n");
    server.ok("delete --subscription audits --yes");
    let left = server.json("subscriptions --topic news");
    assert_eq!(left.as_array().unwrap().len(), 2);
    assert_eq!(server.json(&format!("show {}", left[0]["target"]))["waiting"], 0);
}

#[test]
fn why_names_a_pause_and_resume_ends_it() {
    let server = Server::start();
    let id = server.json("send orders espresso")["last_id"].clone();
    server.ok("pause orders");
    assert_says(&server.ok("destinations"), "paused");
    assert_says(&server.ok("why orders"), "paused");
    server.run("receive orders --wait 0s").fails(6, "0 of 1 message came");
    server.ok("resume orders");
    assert_eq!(server.json(&format!("why orders {id}"))[0]["cause"], "no-consumer");
    assert_eq!(server.ok("receive orders"), "espresso");
    assert_eq!(server.run(&format!("why orders {id}")).status, Some(5));
}

#[test]
fn schedules_are_listed_and_cancelled() {
    let server = Server::start();
    server.ok("send reminders water --delay 1h -p plant=fern");
    server.ok("send reminders feed --delay 2h");
    server.ok("send topic://alarms wake --delay 3h");
    assert_eq!(server.ok("schedules").lines().count(), 4);
    server.run("cancel --yes").fails(2, "required");
    server.run("cancel --all").fails(2, "cancel 3 messages");
    assert_eq!(server.json("cancel reminders --yes -s \"plant = 'fern'\"")["count"], 1);
    assert_eq!(server.json("schedules reminders")["body"]["text"], "feed");
    assert_eq!(server.json("cancel --all --yes")["count"], 2);
    assert_eq!(server.ok("schedules --json"), "");
}

#[test]
fn a_cancel_spares_what_is_scheduled_after_its_question_but_not_what_repeats() {
    let server = Server::start();
    server.ok("send reminders early --delay 2h");
    server.ok("send reminders again -p AMQ_SCHEDULED_PERIOD=50 -p AMQ_SCHEDULED_REPEAT=-1");
    let (status, screen) = server.on_terminal("cancel reminders", || {
        server.ok("send reminders sooner --delay 1h");
        server.ok("send reminders later --delay 3h");
        server.ok("tail reminders --count 1");
        "y\n"
    });
    assert_eq!(status, Some(0), "{screen}");
    assert_says(&screen, "Cancelled 2 messages");
    let left = json_lines(&server.ok("schedules --json"));
    assert!(left.iter().map(|it| &it["body"]["text"]).eq(["sooner", "later"]), "{left:?}");
}

#[tokio::test]
async fn branches_in_doubt_are_committed_or_rolled_back() {
    let server = Server::start();
    let xa = server.connect().await.xa_session().await.unwrap();
    for name in ["a", "b"] {
        let xid = Xid::new(1, name, "1");
        xa.start(&xid).await.unwrap();
        xa.queue("orders").send(Message::text(name)).await.unwrap();
        xa.end().await.unwrap();
        xa.prepare(&xid).await.unwrap();
    }
    assert_says(&server.ok("branches"), "1:61:31      1     0  queue://orders");
    server.run("resolve 1:61:31").fails(2, "--commit");
    server.run("resolve 1:61:31 --commit").fails(2, "commit 1 send and 0 acks");
    server.ok("resolve 1:61:31 --rollback --yes");
    server.ok("resolve 1:62:31 --commit --yes");
    server.run("resolve 1:62:31 --commit --yes").fails(5, "");
    assert_eq!((server.json("branches"), server.texts("orders")), (json!([]), vec!["b".into()]));
}

#[test]
fn users_text_cannot_drive_the_terminal() {
    const TRICK: &str = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}";
    let server = Server::start();
    let flags = format!("-p '{TRICK}={TRICK}' --type '{TRICK}' --group '{TRICK}'");
    server.ok(&format!("send orders '{TRICK}' '{TRICK}' {flags}"));
    server.ok(&format!("send orders '{TRICK}' --bytes"));
    server.ok("create 'a\u{202e}b'");
    let missing = format!("show --subscription '{TRICK}'");
    assert_eq!(server.ok("receive orders"), TRICK);
    for line in [
        "browse orders",
        "browse orders --full",
        "browse orders --json",
        "export orders",
        "destinations",
        "receive orders --all",
        &missing,
    ] {
        let (_, screen) = server.on_terminal(line, || "");
        assert!(!screen.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{line}: {screen:?}");
        assert_says(&screen, "202e");
    }
}
