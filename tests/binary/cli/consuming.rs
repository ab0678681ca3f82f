//! `send`, `receive` and `tail`.

use std::time::Duration;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use postino::{AckMode, ConnectOptions, Destination, Message, Value};

use super::*;

#[tokio::test]
async fn send_sets_headers_and_typed_properties() {
    let server = Server::start();
    server.ok("send orders espresso --priority 7 --ttl 1h --non-persistent --correlation-id c \
        --reply-to topic://done --type order --group table -p s=a=1 -p z:bool=true -p b:byte=-1 \
        -p h:short=2 -p i:int=3 -p l:long=4 -p f:float=0.1 -p d:double=5 -p a:b:string=6");
    let it = take(&mut server.queue("orders").await.consumer().start().await.unwrap()).await;
    assert_eq!((it.priority().level(), it.is_persistent()), (7, false));
    assert_eq!([it.correlation_id(), it.jms_type(), it.group()], ["c", "order", "table"].map(Some));
    assert_eq!(it.reply_to(), Some(&Destination::topic("done")));
    assert_eq!(it.expiration(), it.timestamp().map(|sent| sent + Duration::from_secs(3600)));
    let found =
        ["s", "z", "b", "h", "i", "l", "f", "d", "a:b"].map(|name| it.property(name).unwrap());
    use Value::*;
    let expected = [
        "a=1".into(),
        Bool(true),
        Byte(-1),
        Short(2),
        Int(3),
        Long(4),
        Float(0.1),
        Double(5.0),
        "6".into(),
    ];
    assert_eq!(found, expected);
    for bad in ["-p b:byte=300", "-p novalue", "-p a:date=1", "--priority 10", "--ttl 5"] {
        server.run(&format!("send orders x {bad}")).fails(2, "invalid value");
    }
}

#[test]
fn bodies_pass_through_files_and_pipes_exactly() {
    let server = Server::start();
    let bytes: Vec<u8> = (0..=255).cycle().take(5 << 20).collect();
    fs::write(server.path("photo"), &bytes).unwrap();
    server.run("send orders --file photo").fails(1, "add --bytes");
    server.run("send orders --file absent").fails(1, "cannot read absent");
    server.ok("send orders --file photo --bytes");
    assert!(server.run("receive orders").bytes == bytes);
    server.pipe("caffè\r\n\n".as_bytes(), "send orders").ok();
    assert_eq!(server.ok("receive orders"), "caffè\r\n\n");
    server.pipe(b"one\r\n\n two\nthree", "send orders --lines").ok();
    assert_eq!(server.ok("receive orders --count 2"), "one\n two\n");
    assert_eq!(
        server.run("receive orders --count 2 --wait 0s").fails(6, "1 of 2").bytes,
        b"three\n"
    );
}

#[tokio::test]
async fn receive_takes_only_what_was_asked_for_and_has_stored_its_acks() {
    let server = Server::start();
    server.write_numbered(5, json!({"destination": "orders"}));
    server.ok("import numbered.jsonl");
    server.queue("maps").await.send(Message::map([("cups", 2)])).await.unwrap();
    assert_eq!(server.ok("receive maps"), "{\"map\":{\"cups\":2}}\n");
    assert_eq!(server.json("receive orders --selector 'n = 3'")["properties"]["n"], 3);
    let file = File::create(server.path("taken")).unwrap();
    Ran::of(server.command("receive orders --count 2").stdout(file)).ok();
    assert_eq!(fs::read_to_string(server.path("taken")).unwrap(), "0\n1\n");
    assert_eq!(server.json("browse orders --limit 1")["stored"]["redeliveries"], 0);
    let server = Server::start_in(server.kill(), &ANY_PORTS);
    assert_eq!(server.ok("receive orders --all"), "2\n4\n");
    assert_eq!(server.ok("receive orders --all"), "");
}

#[test]
fn a_message_that_cannot_be_written_out_stays() {
    let server = Server::start();
    server.ok("send orders one two");
    if cfg!(target_os = "linux") {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Ran::of(server.command("receive orders --all").stdout(full)).fails(1, "cannot write");
    }
    for line in ["receive orders", "browse orders", "export orders", "status", "completions zsh"] {
        // Unlike a pipe's, this end stays closed even if another test's process has inherited it.
        let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
        reader.shutdown(Shutdown::Both).unwrap();
        let ran = Ran::of(server.command(line).stdout(std::os::fd::OwnedFd::from(writer)));
        assert_eq!((ran.status, &*ran.err), (Some(141), ""), "{line}");
    }
    assert_eq!(server.texts("orders"), ["one", "two"]);
}

#[tokio::test]
async fn receiving_from_a_subscription_keeps_its_terms_and_so_its_messages() {
    let server = Server::start();
    let connection = server.connect_with(ConnectOptions::new().client_id("lab")).await.unwrap();
    let topic = connection.session(AckMode::Client).await.unwrap().topic("news.>");
    let terms = topic.consumer().durable("audit").no_local().selector("JMSPriority > 1");
    terms.start().await.unwrap();
    connection.close().await.unwrap();
    server.ok("send topic://news.it one two");
    assert_eq!(server.ok("receive --subscription audit --wait 0s"), "one");
    assert_eq!(server.texts("--subscription audit"), ["two"]);
}

#[tokio::test]
async fn lines_are_sent_and_followed_as_they_come() {
    let server = Server::start();
    let mut follower = server.start_command("receive orders --follow");
    let mut followed = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut sender = server.start_command("send orders --lines");
    for text in ["one", "two"] {
        writeln!(sender.stdin.as_mut().unwrap(), "{text}").unwrap();
        assert_eq!(followed.next().unwrap().unwrap(), text);
    }
    assert_says(&Ran::end(sender).ok(), "Sent 2 messages");
    kill(Pid::from_raw(follower.id() as i32), Signal::SIGINT).unwrap();
    Ran::end(follower).ok();
    assert_eq!(server.count("orders", "dequeued").await, 2);
}

#[test]
fn a_tail_shows_what_arrives_and_consumes_nothing() {
    let server = Server::start();
    server.ok("send orders old -p n:int=2");
    let tails = ["--count 1 --json --selector 'n = 2'", "--count 2", ""].map(|flags| {
        let mut tail = server.start_command(&format!("tail orders {flags}"));
        let mut ready = String::new();
        BufReader::new(tail.stderr.as_mut().unwrap()).read_line(&mut ready).unwrap();
        assert_says(&ready, "Watching queue://orders");
        tail
    });
    server.ok("send orders first -p n:int=1");
    server.ok("send orders second -p n:int=2");
    let [selective, brief, endless] = tails;
    assert_eq!(json_lines(&Ran::end(selective).ok())[0]["body"]["text"], "second");
    assert_says(&Ran::end(brief).ok(), "n=1  first\n");
    assert_eq!(server.texts("orders"), ["old", "first", "second"]);
    server.kill();
    Ran::end(endless).fails(7, "broke");
}
