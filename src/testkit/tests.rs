use std::time::Duration;

use super::TestBroker;
use crate::{
    AckMode, Broker, Consumer, Delivery, Destination, Message, Policy, Redelivery, Session,
};

const HOUR: Duration = Duration::from_secs(3600);

fn orders() -> Destination {
    Destination::queue("orders")
}

async fn consume(broker: &TestBroker, mode: AckMode) -> (Session, Consumer) {
    let session = broker.connect().await.session(mode).await.unwrap();
    let consumer = session.endpoint(orders()).consumer().start().await.unwrap();
    (session, consumer)
}

async fn expect(consumer: &mut Consumer, text: &str, count: u32) -> Delivery {
    let delivery = consumer.receive_timeout(Duration::from_secs(10)).await.unwrap().unwrap();
    assert_eq!((&*delivery.text().unwrap(), delivery.delivery_count()), (text, count));
    delivery
}

#[tokio::test]
async fn a_consumer_rides_through_dropped_connections_and_restarts() {
    let mut broker = TestBroker::start().await;
    broker.send(orders(), "mocha").await;
    let (_, mut consumer) = consume(&broker, AckMode::Client).await;
    let _first = expect(&mut consumer, "mocha", 1).await;
    broker.drop_connections();
    let _second = expect(&mut consumer, "mocha", 2).await;
    broker.restart().await;
    let third = consumer.receive().await.unwrap();
    assert!(third.is_redelivered());
    third.ack().await.unwrap();
    broker.assert_drained(orders()).await;
}

#[tokio::test]
async fn a_forced_redelivery_loses_each_first_ack_of_a_run() {
    let broker = TestBroker::start().await;
    broker.force_redelivery(Destination::queue(">"));
    let texts = ["mocha", "latte", "lungo"];
    for text in texts {
        broker.send(orders(), text).await;
    }
    let (_, mut consumer) = consume(&broker, AckMode::Auto).await;
    for (count, text) in [1, 2].into_iter().flat_map(|count| texts.map(|text| (count, text))) {
        expect(&mut consumer, text, count).await;
    }
    broker.assert_drained(orders()).await;
}

#[tokio::test]
async fn a_forced_redelivery_rolls_the_first_commit_back() {
    let redelivery = Redelivery { delay: HOUR, ..Redelivery::default() };
    let builder = Broker::builder().policy(orders(), Policy { redelivery, ..Policy::default() });
    let broker = TestBroker::start_with(builder).await;
    broker.force_redelivery(orders());
    broker.send(orders(), "mocha").await;
    let (session, mut consumer) = consume(&broker, AckMode::Transacted).await;
    for count in [1, 2] {
        expect(&mut consumer, "mocha", count).await;
        session.queue("served").send(format!("attempt {count}")).await.unwrap();
        session.commit().await.unwrap();
        broker.advance_clock(HOUR);
    }
    broker.assert_holds(Destination::queue("served"), &["attempt 2"]).await;
    broker.assert_drained(orders()).await;
}

#[tokio::test]
async fn its_connections_share_the_clock_across_a_restart() {
    let mut broker = TestBroker::start().await;
    broker.advance_clock(10 * HOUR);
    broker.restart().await;
    let session = broker.connect().await.session(AckMode::Auto).await.unwrap();
    session.endpoint(orders()).send(Message::text("fresh").time_to_live(HOUR)).await.unwrap();
    broker.assert_holds(orders(), &["fresh"]).await;
    broker.advance_clock(HOUR);
    broker.assert_drained(orders()).await;
    assert_eq!(broker.counters(orders()).expired, 1);
}

#[tokio::test]
#[should_panic = "queue://orders.> is not drained"]
async fn a_pattern_is_not_drained_while_one_of_its_queues_holds_a_message() {
    let broker = TestBroker::start().await.patience(Duration::ZERO);
    broker.send(Destination::queue("orders.new"), "mocha").await;
    broker.assert_drained(Destination::queue("orders.>")).await;
}

#[tokio::test]
#[should_panic = r#"queue://orders holds ["mocha"], not ["latte"]"#]
async fn an_assertion_that_never_comes_true_says_what_is_there() {
    let broker = TestBroker::start().await.patience(Duration::ZERO);
    broker.send(orders(), "mocha").await;
    broker.assert_holds(orders(), &["latte"]).await;
}
