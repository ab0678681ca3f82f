//! Which of a queue's consumers gets which message.

use futures::TryStreamExt;
use postino::{Browser, Error, Message, Priority, Received, Result};

use crate::world::*;

embedded_and_remote!(
    a_selector_leaves_the_rest_for_others,
    a_bad_selector_is_refused,
    higher_priorities_come_first,
    an_exclusive_consumer_gets_everything_until_it_closes,
    a_consumer_of_higher_priority_is_served_first,
    a_group_stays_with_one_consumer,
    a_browser_sees_everything_and_takes_nothing,
);

async fn a_selector_leaves_the_rest_for_others(world: &mut World) -> Result<()> {
    let orders = world.queue("orders").await?;
    let mut italian = orders.consumer().selector("country = 'IT' AND cups > 1").start().await?;
    for (text, country, cups) in [("tea", "UK", 2), ("single", "IT", 1), ("double", "IT", 2)] {
        orders
            .send(Message::text(text).property("country", country).property("cups", cups))
            .await?;
    }
    assert_eq!(take(&mut italian, 1).await?, ["double"]);
    assert_eq!(world.drain("orders").await?, ["tea", "single"]);
    Ok(())
}

async fn a_bad_selector_is_refused(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    assert_fails!(queue.consumer().selector("cups >").start().await, Error::InvalidSelector(_));
    queue.send("the connection goes on").await
}

async fn higher_priorities_come_first(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    for priority in [Priority::LOW, Priority::new(200), Priority::NORMAL] {
        queue.send(Message::text(priority.level().to_string()).priority(priority)).await?;
    }
    assert_eq!(world.drain("q").await?, ["9", "4", "2"]);
    Ok(())
}

async fn an_exclusive_consumer_gets_everything_until_it_closes(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut standby = queue.consumer().start().await?;
    let mut exclusive = queue.consumer().exclusive().prefetch(1).start().await?;
    send_all(&queue, &["a", "b", "c", "d"]).await?;
    assert_eq!(take(&mut exclusive, 3).await?, ["a", "b", "c"]);
    drop(exclusive);
    assert_eq!(take(&mut standby, 1).await?, ["d"]);
    Ok(())
}

async fn a_consumer_of_higher_priority_is_served_first(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut low = queue.consumer().start().await?;
    let mut high = queue.consumer().priority(5).prefetch(2).start().await?;
    send_all(&queue, &["a", "b", "overflow"]).await?;
    assert_eq!(take(&mut low, 1).await?, ["overflow"]);
    assert_eq!(take(&mut high, 2).await?, ["a", "b"]);
    Ok(())
}

async fn a_group_stays_with_one_consumer(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    for text in ["red 1", "red 2", "blue 1", "red 3", "blue 2"] {
        queue.send(Message::text(text).group(&text[..text.len() - 2])).await?;
    }
    let mut first = queue.consumer().prefetch(0).start().await?;
    let mut second = queue.consumer().prefetch(0).start().await?;
    let opening = first.receive().await?;
    assert_eq!((opening.text()?, opening.is_first_of_group()), ("red 1".into(), true));

    let firsts = |all: Vec<Received>| -> Vec<_> {
        all.iter().map(|one| (one.text().unwrap(), one.is_first_of_group())).collect()
    };
    assert_eq!(
        firsts(pull_all(&mut second).await?),
        [("blue 1".into(), true), ("blue 2".into(), false)]
    );
    assert_eq!(
        firsts(pull_all(&mut first).await?),
        [("red 2".into(), false), ("red 3".into(), false)]
    );
    Ok(())
}

async fn a_browser_sees_everything_and_takes_nothing(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let texts = async |browser: Browser| {
        browser.and_then(async |message| message.text()).try_collect::<Vec<_>>().await
    };
    assert_eq!(texts(queue.browse().await?).await?, [""; 0]);
    send_all(&queue, &numbers(50)).await?;
    queue.send(Message::text("odd one").property("odd", true)).await?;
    assert_eq!(texts(queue.consumer().prefetch(0).browse().await?).await?[..50], numbers(50));
    assert_eq!(texts(queue.consumer().selector("odd").browse().await?).await?, ["odd one"]);
    assert_eq!(world.drain("q").await?.len(), 51);
    Ok(())
}
