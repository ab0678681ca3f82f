//! Brokers inside a program.

use postino::{AckMode, Broker, Error, Limits, Message, Result, StartError};
use tokio::runtime::Builder;

use crate::world::*;

#[tokio::test]
async fn two_brokers_in_one_process_share_nothing() -> Result<()> {
    let mut brokers = Vec::new();
    for text in ["first", "second"] {
        let broker = Broker::builder().temporary().start().await.unwrap();
        let queue = broker.connect().await?.session(AckMode::Auto).await?.queue("q");
        queue.send(text).await?;
        brokers.push((broker, queue, text));
    }
    for (broker, queue, text) in brokers {
        let received = pull_all(&mut queue.consumer().prefetch(0).start().await?).await?;
        assert_eq!(received.iter().map(|one| one.text().unwrap()).collect::<Vec<_>>(), [text]);
        broker.stop().await;
    }
    Ok(())
}

#[tokio::test]
async fn a_start_that_fails_has_a_variant_for_its_cause() {
    assert_fails!(Broker::builder().start().await, StartError::NoStore);
    let first = Broker::builder().temporary().start().await.unwrap();
    let folder = first.folder().unwrap();
    assert_fails!(Broker::builder().data(folder).start().await, StartError::Locked(_));
    let unclear = Broker::builder().temporary().websocket_origins(["shop.example"]);
    assert_fails!(unclear.start().await, StartError::BadSetting(_));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_on_many_threads_can_share_a_session() {
    for way in [Way::Embedded, Way::Remote] {
        World::run(way, async |world| {
            let queue = world.queue("q").await?;
            let mut tasks = tokio::task::JoinSet::new();
            for _ in 0..8 {
                let queue = queue.clone();
                let mut consumer = queue.consumer().prefetch(0).start().await?;
                tasks.spawn(async move {
                    send_all(&queue, &numbers(500)).await?;
                    take(&mut consumer, 500).await
                });
            }
            let mut texts =
                tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
            let mut expected = vec![numbers(500); 8].concat();
            texts.sort();
            expected.sort();
            assert!(texts == expected);
            Ok(())
        })
        .await;
    }
}

#[test]
fn a_connection_that_outlives_its_runtime_fails_and_does_not_hang() {
    let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
    let (broker, session) = runtime().block_on(async {
        let broker = Broker::builder().temporary().start().await.unwrap();
        let session = broker.connect().await.unwrap().session(AckMode::Auto).await.unwrap();
        (broker, session)
    });
    runtime().block_on(async {
        assert_fails!(session.queue("q").send("a").await, Error::ConnectionLost(_));
        broker.stop().await;
    });
}

#[tokio::test]
async fn a_flush_waits_for_dead_letters_whose_bodies_are_on_disk() -> Result<()> {
    let mut limits = Limits::default();
    limits.memory_bytes = 0;
    let broker = Broker::builder().temporary().limits(limits).start().await.unwrap();
    let session = broker.connect().await?.session(AckMode::Client).await?;
    let mut consumer = session.queue("bulky").consumer().start().await?;
    let mut held = Vec::new();
    for _ in 0..40 {
        session.queue("bulky").send(Message::bytes(vec![0; 300_000])).await?;
        held.push(consumer.receive().await?);
    }
    for delivery in held {
        delivery.dead_letter("too bulky").await?;
    }
    session.flush().await?;
    let dead = broker.counters().into_iter().find(|(name, _)| name.name() == "ActiveMQ.DLQ");
    assert_eq!(dead.map(|(_, counters)| counters.waiting), Some(40));
    Ok(())
}
