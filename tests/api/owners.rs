//! What belongs to a user, and what is declared.

use std::time::Duration;

use postino::{
    Broker, Destination, DurableSubscription, Error, Message, Policy, Redelivery, Result, Xid,
};
use tempfile::TempDir;

use crate::{guarded::*, proxy::Proxy, world::*};

tests!(
    a_subscription_is_its_users_also_after_a_restart,
    a_branch_is_its_users_also_after_a_restart,
    a_fixed_client_id_is_the_only_one_and_nobody_elses,
    a_client_id_is_kept_for_a_client_that_was_cut_off,
    declared_things_are_there_from_the_start_and_keep_their_messages,
    a_new_policy_reaches_a_queue_that_exists,
);

async fn a_subscription_is_its_users_also_after_a_restart() -> Result<()> {
    let folder = TempDir::new().unwrap();
    for round in ["first", "second"] {
        let broker = builder().data(folder.path()).start().await.unwrap();
        let as_till = async |user| session_with(&broker, as_user(user).client_id("till")).await;
        if round == "first" {
            let anna = as_till("anna").await?;
            anna.topic("news").consumer().durable("all").start().await?.close().await?;
            anna.connection().close().await?;
        }
        let bruno = as_till("bruno").await?;
        bruno.topic("news").send(round).await?;
        for topic in ["news", "other"] {
            let theft = bruno.topic(topic).consumer().durable("all").start().await;
            assert_fails!(theft, Error::Denied(_));
        }
        assert_fails!(bruno.unsubscribe("all").await, Error::Denied(_));
        bruno.connection().close().await?;

        let anna = as_till("anna").await?;
        let mut own = anna.topic("news").consumer().durable("all").start().await?;
        assert_eq!(take(&mut own, 1).await?, [round]);
        anna.connection().close().await?;
        broker.stop().await;
    }
    Ok(())
}

async fn a_branch_is_its_users_also_after_a_restart() -> Result<()> {
    let folder = TempDir::new().unwrap();
    let xa = async |broker: &Broker, user| connect(broker, as_user(user)).await?.xa_session().await;
    let xids = ["one", "two"].map(|name| Xid::new(1, name, "branch"));
    let broker = builder().data(folder.path()).start().await.unwrap();
    let anna = xa(&broker, "anna").await?;
    for xid in &xids {
        anna.start(xid).await?;
        anna.queue("q").send("x").await?;
        anna.end().await?;
        for other in [xa(&broker, "bruno").await?, xa(&broker, "root").await?] {
            assert_fails!(other.start(xid).await, Error::Denied(_));
            assert_fails!(other.prepare(xid).await, Error::Denied(_));
            assert_fails!(other.rollback(xid).await, Error::Denied(_));
        }
        anna.prepare(xid).await?;
    }
    broker.stop().await;

    let broker = builder().data(folder.path()).start().await.unwrap();
    let bruno = xa(&broker, "bruno").await?;
    assert_eq!(bruno.recover().await?, []);
    assert_fails!(bruno.commit(&xids[0]).await, Error::Denied(_));
    assert_fails!(bruno.rollback(&xids[0]).await, Error::Denied(_));
    for (user, xid, left) in [("anna", &xids[0], 2), ("root", &xids[1], 1)] {
        let session = xa(&broker, user).await?;
        assert_eq!(session.recover().await?.len(), left);
        session.commit(xid).await?;
    }
    Ok(())
}

async fn a_fixed_client_id_is_the_only_one_and_nobody_elses() -> Result<()> {
    let till = user("staff").client_id("till-7").subscription("prices", "prices.*");
    let broker = builder().user("till", till).start().await.unwrap();
    for (user, id) in [("till", "till-8"), ("root", "till-7")] {
        assert_fails!(connect(&broker, as_user(user).client_id(id)).await, Error::Denied(_));
    }
    let till = session(&broker, "till").await?;
    assert_fails!(session(&broker, "till").await, Error::InvalidClientId(_));
    for (name, topic) in [("other", "prices.tea"), ("prices", "prices.>"), ("prices", "news")] {
        assert_fails!(till.topic(topic).consumer().durable(name).start().await, Error::Denied(_));
    }
    till.topic("prices.tea").consumer().durable("prices").start().await.map(drop)
}

async fn a_client_id_is_kept_for_a_client_that_was_cut_off() -> Result<()> {
    let broker = builder().start().await.unwrap();
    let proxy = Proxy::to(broker.addresses()[0]).await;
    let patient = as_user("anna").client_id("till").reconnect_for(Duration::MAX);
    let anna = patient.connect(&proxy.url).await?.session(postino::AckMode::Auto).await?;
    let take_over = async || connect(&broker, as_user("bruno").client_id("till")).await;
    let cut_off = async || {
        proxy.reroute(None);
        let mut refusal = take_over().await;
        while matches!(refusal, Err(Error::InvalidClientId(_))) {
            refusal = take_over().await;
        }
        assert_fails!(refusal, Error::Denied(_));
    };
    cut_off().await;
    proxy.reroute(Some(broker.addresses()[0]));
    anna.queue("q").send("back").await?;

    cut_off().await;
    broker.advance_clock(HOUR);
    take_over().await.map(drop)
}

async fn declared_things_are_there_from_the_start_and_keep_their_messages() -> Result<()> {
    let folder = TempDir::new().unwrap();
    let settings = |selector| {
        let dear = DurableSubscription::new("dear", "prices").client_id("audit").user("anna");
        let builder = builder().data(folder.path()).auto_create(false);
        builder.declare(Destination::queue("orders")).declare_subscription(dear.selector(selector))
    };
    let broker = settings("price > 10").start().await.unwrap();
    let root = session(&broker, "root").await?;
    root.queue("orders").send("x").await?;
    for price in [5, 15] {
        root.topic("prices")
            .send(Message::text(price.to_string()).property("price", price))
            .await?;
    }
    for unknown in [root.queue("ordres"), root.topic("pricse"), root.queue("orders,ordres")] {
        assert_fails!(unknown.send("x").await, Error::InvalidDestination(_));
        assert_fails!(unknown.consumer().start().await, Error::InvalidDestination(_));
    }
    root.queue("made").create().await?;
    root.queue("made").send("x").await?;
    broker.reload(settings("price > 99")).unwrap();
    broker.stop().await;

    let broker = settings("price > 10").start().await.unwrap();
    let subscribe = async |user| {
        let session = session_with(&broker, as_user(user).client_id("audit")).await?;
        let dear = session.topic("prices").consumer().durable("dear").selector("price > 10");
        let texts = async { take(&mut dear.start().await?, 1).await }.await;
        session.connection().close().await.and(texts)
    };
    assert_fails!(subscribe("bruno").await, Error::Denied(_));
    assert_eq!(subscribe("anna").await?, ["15"]);
    Ok(())
}

async fn a_new_policy_reaches_a_queue_that_exists() -> Result<()> {
    let small = Policy::new().max_messages(1);
    let broker = builder().policy(Destination::queue("q"), small).start().await.unwrap();
    let anna = session(&broker, "anna").await?;
    anna.queue("q").send("first").await?;
    let held_back = anna.queue("q").send_pipelined("second").await?;

    let redelivery = Redelivery::new().attempts(1);
    let strict = Policy::new().redelivery(redelivery).dead_letter_queue("failed");
    broker.reload(builder().policy(Destination::queue("q"), strict)).unwrap();
    held_back.await?;
    let mut consumer = anna.queue("q").consumer().start().await?;
    consumer.receive().await?.nack().await?;
    assert_eq!(take(&mut anna.queue("failed").consumer().start().await?, 1).await?, ["first"]);
    Ok(())
}
