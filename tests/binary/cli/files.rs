//! `export` and `import`.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use postino::{Destination, Message, Priority, Received, Value};

use super::*;

fn every_message() -> Vec<Message> {
    let values = [
        Value::Null,
        true.into(),
        i8::MIN.into(),
        i16::MAX.into(),
        7.into(),
        7_i64.into(),
        i64::MIN.into(),
        0.1_f32.into(),
        2.0.into(),
        985.690_694_632_869_5.into(),
        f64::INFINITY.into(),
        Value::Char(0xD83D),
        "caffè\0\n\"😀\u{2028}".into(),
        vec![0, 255].into(),
        Value::List(vec![1.into(), "a".into()]),
        Value::Map(vec![("long".into(), 1_i64.into())]),
    ];
    let named = || ('a'..).map(String::from).zip(values.clone());
    let headers = Message::empty()
        .correlation_id("c")
        .reply_to(Destination::topic("done"))
        .jms_type("order")
        .group("table")
        .group_sequence(2)
        .persistent(false)
        .time_to_live(Duration::from_secs(3600))
        .priority(Priority::LOW);
    vec![
        Message::text(""),
        Message::text("two\r\nlines \0 😀"),
        Message::bytes(Vec::new()),
        Message::bytes(Vec::from_iter(0..=255)),
        Message::object(vec![0xAC, 0xED, 0, 5]),
        Message::map(named()),
        Message::stream(values[..14].to_vec()),
        named().fold(headers, |message, (name, value)| message.property(name, value)),
    ]
}

/// All that a consumer can see of it.
fn seen(it: &Received) -> String {
    let names = (it.id(), it.destination(), it.reply_to(), it.correlation_id(), it.jms_type());
    let delivery = (it.group(), it.group_sequence(), it.priority(), it.is_persistent());
    let rest = (it.timestamp(), it.expiration(), it.properties(), it.content().unwrap());
    format!("{names:?} {delivery:?} {rest:?}")
}

#[tokio::test]
async fn every_body_and_property_comes_through_a_file_to_another_broker() {
    let (first, second) = (Server::start(), Server::start());
    let (queue, messages) = (first.queue("orders").await, every_message());
    for message in messages.clone() {
        queue.send(message).await.unwrap();
    }
    assert_eq!(first.json("export orders all.jsonl")["count"], messages.len());
    let file = fs::read_to_string(first.path("all.jsonl")).unwrap();
    assert_eq!(first.ok("export orders"), file);
    assert_eq!(fs::metadata(first.path("all.jsonl")).unwrap().permissions().mode() & 0o77, 0);
    assert_says(&second.pipe(file.as_bytes(), "import -").ok(), "Imported 8 messages");
    assert_eq!(second.ok("export orders"), file);
    let mut originals = queue.consumer().start().await.unwrap();
    let mut copies = second.queue("orders").await.consumer().start().await.unwrap();
    for _ in messages {
        assert_eq!(seen(&take(&mut copies).await), seen(&take(&mut originals).await));
    }
}

#[test]
fn an_export_replaces_a_file_only_by_force_and_once_it_is_whole() {
    let server = Server::start();
    server.write_numbered(6000, json!({"destination": "orders"}));
    server.ok("import numbered.jsonl");
    fs::write(server.path("out"), "precious").unwrap();
    let (before, proxy) = (server.files(), server.cutting_proxy(vec![u64::MAX, 300]));
    server.run("export orders out").fails(1, "--force");
    server.run(&format!("export orders out --force --url {proxy}")).fails(7, "broke");
    assert_eq!(fs::read_to_string(server.path("out")).unwrap(), "precious");
    assert_eq!(server.files(), before);
    server.ok("export orders out --force --selector 'n > 0'");
    server.ok("import out --to copies");
    assert_eq!(server.texts("copies"), numbers(1..6000));
}

#[test]
fn a_subscriptions_export_is_not_published_again_unasked() {
    let server = Server::start();
    server.ok("create --subscription audit --shared --topic news");
    server.ok("send topic://news hello");
    server.ok("export --subscription audit out");
    server.run("import out").fails(1, "give --to");
    server.ok("import out --to copies");
    assert_eq!(server.texts("copies"), ["hello"]);
}

const GOOD: &str = "{\"destination\": \"orders\", \"body\": {\"text\": \"caffè\"}}\n";

#[test]
fn a_file_as_people_save_it_gives_the_same_messages() {
    let (server, clean) = (Server::start(), GOOD.repeat(2));
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    let forms: [Vec<u8>; 5] = [
        marked.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.trim_end().into(),
        format!("\n{}", clean.replace('\n', " \t\n\n  ")).into(),
    ];
    for form in forms {
        server.pipe(&form, "import -").ok();
        assert_eq!(server.ok("receive orders --all"), "caffè\ncaffè\n");
    }
}

#[test]
fn a_bad_line_is_named_before_anything_is_sent() {
    let server = Server::start();
    let cases: [(&[u8], &str); 11] = [
        (b"{\"destination\": \"orders\", \"body\": {\"te", "it ends too soon"),
        (b"{", "jq -c"),
        (b"[]", "it starts with `[]`"),
        (b"{} {}", "trailing characters"),
        (b"{\"body\": {}}", "a body has one key"),
        (b"{}", "it has no destination"),
        (b"{\"destination\": \"a\", \"bodi\": 1}", "unknown field `bodi`"),
        (b"{\"destination\": \"a\", \"body\": {\"bytes\": \"!\"}}", "base64"),
        (b"{\"destination\": \"a\", \"properties\": {\"n\": {\"byte\": 300}}}", "not a byte"),
        (b"{\"destination\": \"a\", \"priority\": 12}", "priority"),
        (b"{\"destination\": \"caff\xe8\"}", "not UTF-8"),
    ];
    for (line, cause) in cases {
        let file = [GOOD.repeat(2500).as_bytes(), b"\n", line].concat();
        server.pipe(&file, "import -").fails(1, "line 2502: ").fails(1, cause);
    }
    assert_says(&server.pipe(GOOD.as_bytes(), "import - --check").ok(), "good, with 1 message");
    assert_eq!(server.json("destinations"), json!([]));
}

#[test]
fn a_line_that_only_the_broker_can_refuse_is_named_and_can_be_passed() {
    let server = Server::configured("limits.message_bytes = \"64KiB\"");
    let large = GOOD.replace("caffè", &"x".repeat(100_000));
    fs::write(server.path("in"), [&GOOD.repeat(6), &large, GOOD].concat()).unwrap();
    let ran = server.run("import in").fails(1, "line 7: ");
    ran.fails(1, "sent 6 messages, up to before line 7; go on with --from-line 7");
    server.ok("import in --from-line 8");
    assert_eq!(server.texts("orders").len(), 7);
}

#[test]
fn an_import_that_is_cut_off_says_where_to_go_on() {
    let server = Server::start();
    server.write_numbered(4500, json!({"destination": "orders"}));
    let proxy = server.cutting_proxy(vec![u64::MAX, 0]);
    let ran = server.run(&format!("import numbered.jsonl --url {proxy}"));
    ran.fails(7, "sent 2000 messages, up to before line 2001")
        .fails(7, "lines 2001 to 4000 were either all sent or none")
        .fails(7, "--from-line 4001 if the message of line 4000 has arrived");
    server.ok("import numbered.jsonl --from-line 4001");
    assert_eq!(server.texts("orders"), numbers(0..4500));
}
