//! Subscriptions of every kind.

use postino::{AckMode, Error, Message, Received, Result};

use crate::world::*;

embedded_and_remote!(
    each_subscriber_gets_what_is_published_while_it_listens,
    no_local_leaves_out_its_own_connection,
    a_durable_subscription_collects_through_a_restart,
    a_durable_subscription_has_one_consumer_and_can_be_deleted,
    a_shared_subscription_splits_its_messages_and_ends_with_its_consumers,
    a_shared_durable_subscription_outlives_its_consumers,
    a_retroactive_consumer_starts_with_the_retained_message,
    a_publish_that_is_refused_is_not_retained,
);

async fn each_subscriber_gets_what_is_published_while_it_listens(world: &mut World) -> Result<()> {
    let topic = world.topic("t").await?;
    topic.send("too early").await?;
    let (first, second) = (topic.consumer().start().await?, topic.consumer().start().await?);
    send_all(&topic, &["a", "b"]).await?;
    for mut subscriber in [first, second] {
        assert_eq!(take(&mut subscriber, 2).await?, ["a", "b"]);
    }
    Ok(())
}

async fn no_local_leaves_out_its_own_connection(world: &mut World) -> Result<()> {
    let topic = world.topic("t").await?;
    let mut subscriber = topic.consumer().no_local().start().await?;
    topic.send("mine").await?;
    world.topic("t").await?.send("theirs").await?;
    assert_eq!(take(&mut subscriber, 1).await?, ["theirs"]);
    Ok(())
}

async fn a_durable_subscription_collects_through_a_restart(world: &mut World) -> Result<()> {
    let subscribe = async |world: &World| {
        let topic = world.session_as("fan").await?.topic("chat");
        topic.consumer().durable("season").selector("team = 'reds'").start().await
    };
    subscribe(world).await?.close().await?;
    let chat = world.topic("chat").await?;
    chat.send(Message::text("boo").property("team", "blues")).await?;
    chat.send(Message::text("goal").property("team", "reds")).await?;
    world.restart().await;
    assert_eq!(take(&mut subscribe(world).await?, 1).await?, ["goal"]);
    Ok(())
}

async fn a_durable_subscription_has_one_consumer_and_can_be_deleted(
    world: &mut World,
) -> Result<()> {
    let nameless = world.topic("t").await?.consumer().durable("s");
    assert_fails!(nameless.start().await, Error::InvalidClientId(_));

    let session = world.session_as("fan").await?;
    let durable = session.topic("t").consumer().durable("s").prefetch(0);
    let consumer = durable.clone().start().await?;
    assert_fails!(durable.clone().start().await, Error::InUse(_));
    assert_fails!(session.unsubscribe("s").await, Error::InUse(_));
    session.topic("t").send("deleted with it").await?;
    drop(consumer);
    session.unsubscribe("s").await?;
    assert_fails!(session.unsubscribe("s").await, Error::InvalidDestination(_));
    assert!(pull_all(&mut durable.start().await?).await?.is_empty());
    Ok(())
}

async fn a_shared_subscription_splits_its_messages_and_ends_with_its_consumers(
    world: &mut World,
) -> Result<()> {
    let join = async || world.topic("t").await?.consumer().shared("s").prefetch(0).start().await;
    let (mut first, mut second) = (join().await?, join().await?);
    send_all(&world.topic("t").await?, &["a", "b", "c", "left"]).await?;
    assert_eq!(take(&mut first, 1).await?, ["a"]);
    assert_eq!(take(&mut second, 1).await?, ["b"]);
    first.close().await?;
    assert_eq!(take(&mut second, 1).await?, ["c"]);
    second.close().await?;
    assert!(pull_all(&mut join().await?).await?.is_empty());
    Ok(())
}

async fn a_shared_durable_subscription_outlives_its_consumers(world: &mut World) -> Result<()> {
    let join = async |world: &World| {
        world.topic("t").await?.consumer().shared_durable("s").prefetch(0).start().await
    };
    join(world).await?.close().await?;
    send_all(&world.topic("t").await?, &["a", "b"]).await?;
    world.restart().await;
    let (mut first, mut second) = (join(world).await?, join(world).await?);
    assert_eq!([take(&mut first, 1).await?, take(&mut second, 1).await?], [["a"], ["b"]]);
    first.close().await.and(second.close().await)?;
    world.session(AckMode::Auto).await?.unsubscribe("s").await
}

async fn a_retroactive_consumer_starts_with_the_retained_message(world: &mut World) -> Result<()> {
    let topic = world.topic("weather").await?;
    topic.send(Message::text("rain").retain()).await?;
    topic.send(Message::text("sun").retain()).await?;
    topic.send("a gust").await?;
    let mut retroactive = topic.consumer().retroactive().start().await?;
    let mut plain = topic.consumer().prefetch(0).start().await?;
    topic.send("fog").await?;
    assert_eq!(take(&mut retroactive, 2).await?, ["sun", "fog"]);
    assert_eq!(
        pull_all(&mut plain).await?.iter().map(Received::text).collect::<Result<Vec<_>>>()?,
        ["fog"]
    );
    Ok(())
}

async fn a_publish_that_is_refused_is_not_retained(world: &mut World) -> Result<()> {
    world.fill("refusing", &["a", "b"]).await?;
    let topic = world.topic("weather").await?;
    topic.send(Message::text("sun").retain()).await?;
    let list = world.queue("refusing,topic://weather").await?;
    assert_fails!(list.send(Message::text("refused").retain()).await, Error::Full(_));
    let session = world.session(AckMode::Transacted).await?;
    session.topic("weather").send(Message::text("rolled back").retain()).await?;
    session.queue("refusing").send("c").await?;
    assert_fails!(session.commit().await, Error::RolledBack(_));
    assert_eq!(take(&mut topic.consumer().retroactive().start().await?, 1).await?, ["sun"]);
    Ok(())
}
