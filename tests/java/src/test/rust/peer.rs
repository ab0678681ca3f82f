//! The Rust side of `RustInteropTest`: `interop-peer URL QUEUE`.
//!
//! It checks that `QUEUE.to-rust` holds every sample, sends the same samples to `QUEUE.to-java`,
//! and then asks Java a question on `QUEUE.questions`.

use std::{env, time::Duration};

use postino::{AckMode, Content, Destination, Message, Priority, Received, Result, Text, Value};

const PATIENCE: Duration = Duration::from_secs(30);
const AWKWARD: &str = "caffè € \0 📮";

/// The string `ciao` as Java serializes it.
const OBJECT: &[u8] = b"\xAC\xED\0\x05\x74\0\x04ciao";
/// ActiveMQ's client adds this marker to it, and Qpid JMS does not.
const RESET: &[u8] = b"\x79";

fn properties() -> Vec<(Text, Value)> {
    vec![
        ("boolean".into(), true.into()),
        ("byte".into(), i8::MIN.into()),
        ("double".into(), (-0.25).into()),
        ("float".into(), 1.5f32.into()),
        ("int".into(), i32::MIN.into()),
        ("large".into(), "è".repeat(40_000).into()),
        ("long".into(), i64::MAX.into()),
        ("null".into(), Value::Null),
        ("short".into(), i16::MIN.into()),
        ("string".into(), AWKWARD.into()),
    ]
}

/// What maps and streams can hold: all that properties can, and two types more.
fn entries() -> Vec<(Text, Value)> {
    let more = [("bytes".into(), vec![0, 255, 127].into()), ("char".into(), Value::Char(0x20AC))];
    sorted(properties().into_iter().chain(more).collect())
}

fn sorted(mut entries: Vec<(Text, Value)>) -> Vec<(Text, Value)> {
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    entries
}

fn bodies() -> [Content; 9] {
    [
        Content::Empty,
        Content::Text(AWKWARD.into()),
        Content::Text("".into()),
        Content::Bytes((0..5000).map(|n| n as u8).collect()),
        Content::Bytes(vec![].into()),
        Content::Map(entries()),
        Content::Map(vec![]),
        Content::Stream(entries().into_iter().map(|(_, value)| value).collect()),
        Content::Object(OBJECT.into()),
    ]
}

fn dressed(body: Content) -> Message {
    let message = Message::from(body)
        .priority(Priority::new(7))
        .correlation_id("table 4")
        .jms_type("order")
        .reply_to(Destination::topic("bills"))
        .group("Rossi")
        .group_sequence(2)
        .time_to_live(Duration::from_secs(3600));
    properties().into_iter().fold(message, |all, (name, value)| all.property(name, value))
}

fn check(received: &Received, body: Content) -> Result<()> {
    let content = match received.content()? {
        Content::Map(entries) => Content::Map(sorted(entries)),
        Content::Object(bytes) if bytes == [OBJECT, RESET].concat() => {
            Content::Object(OBJECT.into())
        }
        other => other,
    };
    assert_eq!(content, body);
    assert_eq!(sorted(received.properties()), properties());
    assert_eq!((received.priority().level(), received.is_persistent()), (7, true));
    assert_eq!((received.correlation_id(), received.jms_type()), (Some("table 4"), Some("order")));
    assert_eq!(received.reply_to(), Some(&Destination::topic("bills")));
    assert_eq!((received.group(), received.group_sequence()), (Some("Rossi"), 2));
    assert_eq!(
        received.expiration(),
        received.timestamp().map(|sent| sent + Duration::from_secs(3600))
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [url, queue] = &arguments[..] else { panic!("usage: interop-peer URL QUEUE") };
    let connection = postino::connect(url).await?;
    let session = connection.session(AckMode::Auto).await?;
    let mut from_java = session.queue(format!("{queue}.to-rust")).consumer().start().await?;
    for body in bodies() {
        let delivery = from_java.receive_timeout(PATIENCE).await?.expect("Java sent every sample");
        check(&delivery, body.clone())?;
        session.queue(format!("{queue}.to-java")).send(dressed(body)).await?;
    }
    let answer = session.queue(format!("{queue}.questions")).request("ping", PATIENCE).await?;
    assert_eq!(answer.text()?, "pong");
    connection.close().await
}
