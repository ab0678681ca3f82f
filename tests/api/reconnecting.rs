//! What a remote client does when its connection breaks.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use postino::{AckMode, ConnectOptions, Error, Message, Result, Session, Xid, connect};

use crate::{proxy::Proxy, world::*};

in_a_world!(remote, Remote:
    a_send_whose_receipt_was_lost_is_stored_once,
    a_resent_message_is_stored_once_across_a_restart,
    pipelined_sends_ride_through_cuts_once_and_in_order,
    a_non_persistent_send_is_never_repeated,
    consumers_are_restored_and_old_deliveries_come_again,
    a_lost_ack_is_reported_by_the_next_flush,
    a_plain_subscriber_is_told_of_the_gap,
    temporary_queues_and_requests_are_restored,
    an_open_transaction_is_rolled_back,
    a_commit_without_a_reply_has_an_unknown_outcome,
    a_send_is_as_much_in_doubt_as_its_commit,
    a_prepared_branch_is_finished_after_a_break,
    a_branch_resumed_after_a_break_does_not_commit_in_part,
    a_browser_fails,
    the_next_address_takes_over,
    a_silent_broker_is_given_up,
    heartbeats_keep_an_idle_connection,
    reconnecting_can_be_limited,
    closing_does_not_wait_for_a_broker_that_is_away,
    sessions_and_consumers_close_while_the_broker_is_away,
);

async fn through_a_proxy(world: &World, mode: AckMode) -> Result<(Proxy, Session)> {
    through_a_proxy_with(world, mode, ConnectOptions::new().client_id("anna")).await
}

async fn through_a_proxy_with(
    world: &World,
    mode: AckMode,
    options: ConnectOptions,
) -> Result<(Proxy, Session)> {
    let proxy = Proxy::to(world.address()).await;
    let session = options.connect(&proxy.url).await?.session(mode).await?;
    Ok((proxy, session))
}

async fn a_send_whose_receipt_was_lost_is_stored_once(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    proxy.lose_replies();
    let receipt = session.queue("q").send_pipelined("once").await?;
    world.until("q", |counters| counters.enqueued == 1).await;
    proxy.cut();
    receipt.await?;
    assert_eq!(world.drain("q").await?, ["once"]);
    Ok(())
}

async fn a_resent_message_is_stored_once_across_a_restart(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    proxy.lose_replies();
    let receipt = session.queue("q").send_pipelined("once").await?;
    world.until("q", |counters| counters.enqueued == 1).await;
    assert_eq!(world.drain("q").await?, ["once"]);
    proxy.reroute(None);
    world.restart().await;
    let meanwhile = session.queue("q").send_pipelined("meanwhile").await?;
    proxy.reroute(Some(world.address()));
    receipt.await.and(meanwhile.await)?;
    assert_eq!(world.drain("q").await?, ["meanwhile"]);
    Ok(())
}

async fn pipelined_sends_ride_through_cuts_once_and_in_order(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let (queue, texts) = (session.queue("q"), numbers(30_000));
    for (index, text) in texts.iter().enumerate() {
        queue.send_pipelined(text.as_str()).await?;
        if index % 7000 == 6999 {
            proxy.cut();
        }
    }
    session.flush().await?;
    assert_eq!(world.counters("q").enqueued, 30_000);
    assert!(take(&mut world.queue("q").await?.consumer().start().await?, 30_000).await? == texts);
    Ok(())
}

async fn a_non_persistent_send_is_never_repeated(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    proxy.lose_replies();
    let receipt = session.queue("q").send_pipelined(Message::text("a").persistent(false)).await?;
    world.until("q", |counters| counters.enqueued == 1).await;
    proxy.cut();
    assert_fails!(receipt.await, Error::OutcomeUnknown(_));
    session.flush().await?;
    assert_eq!(world.drain("q").await?, ["a"]);
    Ok(())
}

async fn consumers_are_restored_and_old_deliveries_come_again(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Client).await?;
    let mut consumers = [
        session.queue("pushed").consumer().start().await?,
        session.queue("pulled").consumer().prefetch(0).start().await?,
        session.topic("t").consumer().durable("s").start().await?,
    ];
    world.fill("pushed,pulled,topic://t", &["a"]).await?;
    let mut old = Vec::new();
    for consumer in &mut consumers {
        old.push(consumer.receive().await?);
    }
    proxy.cut();
    for (consumer, old) in consumers.iter_mut().zip(old) {
        let again = consumer.receive().await?;
        assert_eq!((again.id(), again.is_redelivered()), (old.id(), true));
        assert_eq!(old.ack().await, Err(Error::Returned));
        again.ack_confirmed().await?;
    }
    Ok(())
}

async fn a_lost_ack_is_reported_by_the_next_flush(world: &mut World) -> Result<()> {
    world.fill("q", &["a"]).await?;
    let (proxy, session) = through_a_proxy(world, AckMode::Client).await?;
    let mut consumer = session.queue("q").consumer().start().await?;
    let delivery = consumer.receive().await?;
    proxy.lose_requests();
    delivery.ack().await?;
    proxy.cut();
    assert_fails!(session.flush().await, Error::OutcomeUnknown(_));
    assert!(consumer.receive().await?.is_redelivered());
    session.flush().await
}

async fn a_plain_subscriber_is_told_of_the_gap(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let mut subscriber = session.topic("t").consumer().start().await?;
    proxy.cut();
    assert_fails!(subscriber.next().await.unwrap(), Error::Gap(_));
    session.topic("t").send("after").await?;
    assert_eq!(subscriber.next().await.unwrap()?.text()?, "after");
    Ok(())
}

async fn temporary_queues_and_requests_are_restored(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let (temporary, service) = (session.temporary_queue().await?, session.queue("q"));
    let server = world.session(AckMode::Auto).await?;
    let answering = async {
        let request = server.queue("q").consumer().start().await?.receive().await?;
        proxy.cut();
        session.flush().await?;
        server.endpoint(&temporary).send("a").await?;
        server.reply(&request, "pong").await
    };
    assert_eq!(tokio::try_join!(service.request("ping", HOUR), answering)?.0.text()?, "pong");
    assert_eq!(take(&mut temporary.consumer().start().await?, 1).await?, ["a"]);
    Ok(())
}

async fn an_open_transaction_is_rolled_back(world: &mut World) -> Result<()> {
    world.fill("in", &["a"]).await?;
    let (proxy, session) = through_a_proxy(world, AckMode::Transacted).await?;
    let (mut consumer, out) = (session.queue("in").consumer().start().await?, session.queue("out"));
    consumer.receive().await?;
    out.send("before the break").await?;
    proxy.cut();
    assert_fails!(out.send("after the break").await, Error::RolledBack(_));
    assert_fails!(consumer.receive().await, Error::RolledBack(_));
    assert_fails!(session.commit().await, Error::RolledBack(_));

    assert!(consumer.receive().await?.is_redelivered());
    out.send("second try").await?;
    session.commit().await?;
    assert_eq!(world.drain("out").await?, ["second try"]);
    Ok(())
}

async fn a_commit_without_a_reply_has_an_unknown_outcome(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Transacted).await?;
    session.queue("q").send("committed").await?;
    proxy.lose_replies();
    let (outcome, ()) = tokio::join!(session.commit(), async {
        world.until("q", |counters| counters.enqueued == 1).await;
        proxy.cut();
    });
    assert_fails!(outcome, Error::OutcomeUnknown(_));

    session.queue("q").send("not committed").await?;
    proxy.lose_requests();
    proxy.cut();
    assert_fails!(session.commit().await, Error::OutcomeUnknown(_) | Error::RolledBack(_));
    session.flush().await?;
    assert_eq!(world.drain("q").await?, ["committed"]);
    Ok(())
}

async fn a_send_is_as_much_in_doubt_as_its_commit(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Transacted).await?;
    proxy.lose_replies();
    let receipt = session.queue("q").send_pipelined("committed").await?;
    let (outcome, ()) = tokio::join!(session.commit(), async {
        world.until("q", |counters| counters.enqueued == 1).await;
        proxy.cut();
    });
    assert_fails!(outcome, Error::OutcomeUnknown(_));
    assert_fails!(receipt.await, Error::OutcomeUnknown(_));
    Ok(())
}

async fn a_prepared_branch_is_finished_after_a_break(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let xa = session.connection().xa_session().await?;
    let (prepared, open) = (Xid::new(1, "prepared", ""), Xid::new(1, "open", ""));
    xa.start(&prepared).await?;
    xa.queue("q").send("prepared").await?;
    xa.end().await?;
    xa.prepare(&prepared).await?;
    xa.start(&open).await?;
    xa.queue("q").send("open").await?;
    proxy.cut();
    assert_eq!(xa.recover().await?, std::slice::from_ref(&prepared));
    assert_fails!(xa.end().await, Error::RolledBack(_));
    xa.commit(&prepared).await?;
    assert_eq!(world.drain("q").await?, ["prepared"]);
    Ok(())
}

async fn a_branch_resumed_after_a_break_does_not_commit_in_part(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let xa = session.connection().xa_session().await?;
    for restarts in [false, true] {
        let xid = Xid::new(1, restarts.to_string(), "");
        xa.start(&xid).await?;
        xa.queue("q").send("debit").await?;
        xa.end().await?;
        proxy.reroute(None);
        if restarts {
            world.restart().await;
        }
        proxy.reroute(Some(world.address()));
        session.flush().await?;

        xa.start(&xid).await?;
        xa.queue("q").send("credit").await?;
        xa.end().await?;
        assert_fails!(xa.prepare(&xid).await, Error::RolledBack(_));
    }
    assert_eq!(world.drain("q").await?, [""; 0]);
    Ok(())
}

async fn a_browser_fails(world: &mut World) -> Result<()> {
    world.fill("q", &["a", "b", "c"]).await?;
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let mut browser = session.queue("q").consumer().prefetch(1).browse().await?;
    proxy.cut();
    session.flush().await?;
    assert_fails!(browser.next().await.unwrap(), Error::ConnectionLost(_));
    assert!(browser.next().await.is_none());
    Ok(())
}

async fn the_next_address_takes_over(world: &mut World) -> Result<()> {
    let (first, second) = (Proxy::to(world.address()).await, Proxy::to(world.address()).await);
    first.reroute(None);
    assert_fails!(connect(&first.url).await, Error::Unreachable(_));
    let connection = connect(format!("{},{}", first.url, second.url)).await?;
    let queue = connection.session(AckMode::Auto).await?.queue("q");
    queue.send("by the second").await?;
    first.reroute(Some(world.address()));
    second.reroute(None);
    queue.send("by the first").await?;
    assert_eq!(world.drain("q").await?, ["by the second", "by the first"]);
    Ok(())
}

const SILENCE: Duration = Duration::from_millis(600);

async fn a_silent_broker_is_given_up(world: &mut World) -> Result<()> {
    let options = ConnectOptions::new().silence_limit(SILENCE);
    let (proxy, session) = through_a_proxy_with(world, AckMode::Auto, options).await?;
    let mut subscriber = session.topic("t").consumer().start().await?;
    proxy.lose_replies();
    let Err(Error::Gap(reason)) = subscriber.receive().await else { panic!("no gap") };
    assert!(reason.contains("silent"), "{reason}");
    Ok(())
}

async fn heartbeats_keep_an_idle_connection(world: &mut World) -> Result<()> {
    let connection = world.connect_with(ConnectOptions::new().silence_limit(SILENCE)).await?;
    let mut consumer =
        connection.session(AckMode::Auto).await?.queue("q").consumer().start().await?;
    assert!(consumer.receive_timeout(3 * SILENCE).await?.is_none());
    Ok(())
}

async fn reconnecting_can_be_limited(world: &mut World) -> Result<()> {
    let options = ConnectOptions::new().reconnect_for(Duration::from_millis(50));
    let (proxy, session) = through_a_proxy_with(world, AckMode::Auto, options).await?;
    proxy.lose_replies();
    let receipt = session.queue("q").send_pipelined("maybe").await?;
    world.until("q", |counters| counters.enqueued == 1).await;
    proxy.reroute(None);
    assert_fails!(receipt.await, Error::OutcomeUnknown(_));
    assert_fails!(session.queue("q").send("surely not").await, Error::ConnectionLost(_));
    Ok(())
}

async fn closing_does_not_wait_for_a_broker_that_is_away(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let mut subscriber = session.topic("t").consumer().start().await?;
    proxy.reroute(None);
    assert_fails!(subscriber.receive().await, Error::Gap(_));
    let receipt = session.queue("q").send_pipelined("never left").await?;
    assert_fails!(session.connection().close().await, Error::ConnectionLost(_));
    assert_fails!(receipt.await, Error::ConnectionLost(_));
    Ok(())
}

async fn sessions_and_consumers_close_while_the_broker_is_away(world: &mut World) -> Result<()> {
    let (proxy, session) = through_a_proxy(world, AckMode::Auto).await?;
    let other = session.connection().session(AckMode::Auto).await?;
    let _consumer = other.queue("q").consumer().start().await?;
    let mut subscriber = session.topic("t").consumer().start().await?;
    proxy.reroute(None);
    assert_fails!(subscriber.receive().await, Error::Gap(_));
    assert_eq!(subscriber.close().now_or_never(), Some(Ok(())));
    assert_eq!(other.close().now_or_never(), Some(Ok(())));

    proxy.reroute(Some(world.address()));
    session.flush().await?;
    assert_eq!(world.counters("q").consumers, 0);
    Ok(())
}
