//! Request and reply.

use std::time::Duration;

use futures::future::try_join_all;
use postino::{AckMode, Error, Message, Result};

use crate::world::*;

embedded_and_remote!(
    each_request_gets_its_own_reply,
    a_responder_may_echo_the_message_id,
    a_late_reply_is_not_taken_for_the_next,
    closing_ends_the_wait_for_a_reply,
    requests_and_replies_that_cannot_work_are_refused,
);

async fn each_request_gets_its_own_reply(world: &mut World) -> Result<()> {
    let (asker, server) = (world.queue("q").await?, world.session(AckMode::Auto).await?);
    let asking = try_join_all(numbers(20).into_iter().map(|text| asker.request(text, HOUR)));
    let answering = async {
        let mut requests = server.queue("q").consumer().start().await?;
        for request in hold(&mut requests, 20).await?.iter().rev() {
            server.reply(request, request.text()?).await?;
        }
        Ok(())
    };
    let (replies, ()) = tokio::try_join!(asking, answering)?;
    assert_eq!(replies.iter().map(|reply| reply.text().unwrap()).collect::<Vec<_>>(), numbers(20));
    Ok(())
}

async fn a_responder_may_echo_the_message_id(world: &mut World) -> Result<()> {
    let (asker, server) = (world.queue("q").await?, world.session(AckMode::Auto).await?);
    let answering = async {
        let request = server.queue("q").consumer().start().await?.receive().await?;
        let reply = Message::text("pong").correlation_id(request.id());
        server.endpoint(request.reply_to().unwrap()).send(reply).await
    };
    assert_eq!(tokio::try_join!(asker.request("ping", HOUR), answering)?.0.text()?, "pong");
    Ok(())
}

async fn a_late_reply_is_not_taken_for_the_next(world: &mut World) -> Result<()> {
    let server = world.session(AckMode::Auto).await?;
    let asker = server.queue("q");
    // The first request of a connection waits for its reply queue, and might not leave in time.
    assert_fails!(server.queue("other").request("", Duration::ZERO).await, Error::Timeout);
    let lasting = Message::text("first").time_to_live(HOUR);
    assert_fails!(asker.request(lasting, Duration::from_millis(5)).await, Error::Timeout);
    let answering = async {
        for request in hold(&mut server.queue("q").consumer().start().await?, 2).await? {
            server.reply(&request, request.text()?).await?;
        }
        Ok(())
    };
    assert_eq!(tokio::try_join!(asker.request("second", HOUR), answering)?.0.text()?, "second");
    Ok(())
}

async fn closing_ends_the_wait_for_a_reply(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Auto).await?;
    let closing = async {
        world.until("q", |counters| counters.waiting == 1).await;
        session.connection().close().await
    };
    let queue = session.queue("q");
    let (reply, closed) = tokio::join!(queue.request("anyone?", HOUR), closing);
    assert_fails!(reply, Error::Closed);
    closed
}

async fn requests_and_replies_that_cannot_work_are_refused(world: &mut World) -> Result<()> {
    let transacted = world.session(AckMode::Transacted).await?;
    assert_fails!(transacted.queue("q").request("a", HOUR).await, Error::IllegalState(_));
    world.fill("q", &["no request"]).await?;
    let plain = world.drain_messages("q").await?.remove(0);
    assert_fails!(transacted.reply(&plain, "a").await, Error::InvalidDestination(_));
    Ok(())
}
