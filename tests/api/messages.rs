//! Bodies, properties and headers.

use std::time::{Duration, SystemTime};

use postino::{Content, Destination, Error, Message, Priority, Received, Result, Value};
use serde::{Deserialize, Serialize};

use crate::world::*;

embedded_and_remote!(
    every_body_survives_a_restart,
    every_property_type_arrives,
    headers_arrive,
    defaults_are_those_of_jms,
    json_comes_back_as_its_type,
    a_body_of_another_type_is_an_error,
    a_forwarded_message_keeps_all_but_its_id,
    a_property_needs_a_name,
);

fn values() -> Vec<Value> {
    let numbers =
        [(-1i8).into(), 2i16.into(), 3.into(), i64::MIN.into(), 0.5f32.into(), 0.25.into()];
    let others = [true.into(), Value::Char(0x20AC), Value::Null, vec![0, 255].into()];
    let texts = ["caffè \0 📮".into(), "long".repeat(20_000).into()];
    numbers.into_iter().chain(others).chain(texts).collect()
}

fn named_values() -> Vec<(postino::Text, Value)> {
    values().into_iter().enumerate().map(|(n, value)| (format!("p{n}").into(), value)).collect()
}

async fn travel(world: &World, message: Message) -> Result<Received> {
    world.queue("q").await?.send(message).await?;
    Ok(world.drain_messages("q").await?.remove(0))
}

async fn every_body_survives_a_restart(world: &mut World) -> Result<()> {
    let bodies = [
        (Message::empty(), Content::Empty),
        (Message::text(""), Content::Text("".into())),
        (Message::text("caffè \0 📮"), Content::Text("caffè \0 📮".into())),
        (Message::bytes(vec![]), Content::Bytes(vec![].into())),
        (Message::bytes(vec![7; 500_000]), Content::Bytes(vec![7; 500_000].into())),
        (Message::map(named_values()), Content::Map(named_values())),
        (Message::stream(values()), Content::Stream(values())),
        (Message::object(vec![0xAC, 0xED]), Content::Object(vec![0xAC, 0xED].into())),
    ];
    let queue = world.queue("q").await?;
    for (message, _) in &bodies {
        queue.send(message.clone()).await?;
    }
    world.restart().await;
    let received = world.drain_messages("q").await?;
    let contents = received.iter().map(Received::content).collect::<Result<Vec<_>>>()?;
    assert!(contents == bodies.map(|(_, content)| content));
    Ok(())
}

async fn every_property_type_arrives(world: &mut World) -> Result<()> {
    let first = Message::empty().property("p0", "replaced below");
    let message =
        named_values().into_iter().fold(first, |all, (name, value)| all.property(name, value));
    let received = travel(world, message).await?;
    assert_eq!(received.properties(), named_values());
    assert_eq!((received.property("p2"), received.property("absent")), (Some(3.into()), None));
    Ok(())
}

fn with_every_header() -> Message {
    Message::text("order")
        .priority(Priority::HIGH)
        .persistent(false)
        .correlation_id("table 4")
        .jms_type("espresso")
        .reply_to(Destination::topic("bills"))
        .property("JMSXGroupID", "Rossi")
        .group_sequence(2)
        .property("cups", 2)
}

fn assert_every_header(received: &Received) {
    assert_eq!((received.priority(), received.is_persistent()), (Priority::HIGH, false));
    assert_eq!(
        (received.correlation_id(), received.jms_type()),
        (Some("table 4"), Some("espresso"))
    );
    assert_eq!(received.reply_to(), Some(&Destination::topic("bills")));
    assert_eq!((received.group(), received.group_sequence()), (Some("Rossi"), 2));
    assert_eq!(received.properties(), [("cups".into(), 2.into())]);
}

async fn headers_arrive(world: &mut World) -> Result<()> {
    let before = SystemTime::now() - Duration::from_millis(1);
    let received = travel(world, with_every_header().time_to_live(HOUR)).await?;
    assert_every_header(&received);
    let sent = received.timestamp().unwrap();
    assert!((before..=SystemTime::now()).contains(&sent));
    assert_eq!(received.expiration(), Some(sent + HOUR));
    Ok(())
}

async fn defaults_are_those_of_jms(world: &mut World) -> Result<()> {
    let received = travel(world, Message::empty()).await?;
    assert!(
        received.is_persistent() && !received.is_redelivered() && received.id().starts_with("ID:")
    );
    assert_eq!((received.priority().level(), received.expiration()), (4, None));
    assert_eq!((received.destination(), received.delivery_count()), (&Destination::queue("q"), 1));
    Ok(())
}

async fn json_comes_back_as_its_type(world: &mut World) -> Result<()> {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        cups: u8,
    }
    let received = travel(world, Message::json(&Order { cups: 2 })?).await?;
    assert_eq!(
        (received.json()?, received.text()?),
        (Order { cups: 2 }, r#"{"cups":2}"#.to_owned())
    );
    assert_fails!(received.json::<Vec<u8>>(), Error::UnreadableBody(_));
    let as_bytes = travel(world, Message::bytes(r#"{"cups":3}"#)).await?;
    assert_eq!(as_bytes.json(), Ok(Order { cups: 3 }));
    Ok(())
}

async fn a_body_of_another_type_is_an_error(world: &mut World) -> Result<()> {
    assert_fails!(travel(world, Message::bytes("b")).await?.text(), Error::UnreadableBody(_));
    assert_fails!(travel(world, Message::text("t")).await?.bytes(), Error::UnreadableBody(_));
    Ok(())
}

async fn a_forwarded_message_keeps_all_but_its_id(world: &mut World) -> Result<()> {
    let first = travel(world, with_every_header()).await?;
    let second = travel(world, first.to_message()).await?;
    assert_every_header(&second);
    assert_eq!(second.text()?, "order");
    assert_ne!(second.id(), first.id());
    Ok(())
}

async fn a_property_needs_a_name(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    assert_fails!(queue.send(Message::empty().property("", 1)).await, Error::InvalidMessage(_));
    Ok(())
}
