//! Message-driven actors.

use std::sync::{
    Arc, Barrier,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use actix::{Actor, Context, Handler, ResponseFuture, System};
use postino::{AckMode, Destination, Error, Job, JobResult, Message, Result};
use tokio::sync::Semaphore;

use crate::world::*;

embedded_and_remote!(
    a_job_and_its_sends_commit_together,
    errors_and_panics_use_up_attempts_and_the_pool_goes_on,
    a_panic_in_a_future_counts_too,
    a_pool_handles_as_many_at_once_as_it_has_actors,
    stopping_waits_for_the_job_at_hand,
    a_dropped_pool_stops,
    a_pool_answers_requests,
    a_reply_to_a_requester_that_has_gone_does_not_fail_the_job,
    a_pool_on_a_topic_needs_a_shared_subscription,
);

/// Handles each job with a function.
struct Blocking<F>(F);

impl<F: Unpin + 'static> Actor for Blocking<F> {
    type Context = Context<Self>;
}

impl<F: Fn(Job) -> JobResult + Unpin + 'static> Handler<Job> for Blocking<F> {
    type Result = JobResult;

    fn handle(&mut self, job: Job, _: &mut Context<Self>) -> JobResult {
        self.0(job)
    }
}

/// Does as [`serve`], each time that it gets a permit.
struct Waiting(Arc<Semaphore>);

impl Actor for Waiting {
    type Context = Context<Self>;
}

impl Handler<Job> for Waiting {
    type Result = ResponseFuture<JobResult>;

    fn handle(&mut self, job: Job, _: &mut Context<Self>) -> Self::Result {
        let permits = self.0.clone();
        Box::pin(async move {
            permits.acquire().await?.forget();
            serve(job)
        })
    }
}

/// Sends `text#count` to `out`, and then fails if the text says so.
fn serve(job: Job) -> JobResult {
    job.send(Destination::queue("out"), counted(&job)?);
    match (job.text()?.as_str(), job.delivery_count()) {
        ("error", _) | ("error once", 1) => Err("as asked".into()),
        ("panic", _) | ("panic once", 1) => panic!("as asked"),
        _ => Ok(()),
    }
}

async fn served(world: &World, count: u64) -> Result<Vec<String>> {
    world.until("out", |counters| counters.enqueued == count).await;
    let mut texts = world.drain("out").await?;
    texts.sort();
    Ok(texts)
}

async fn a_job_and_its_sends_commit_together(world: &mut World) -> Result<()> {
    world.fill("in", &["a", "b", "c"]).await?;
    let pool = world.queue("in").await?.consumer().pool(2, || Blocking(serve)).await?;
    assert_eq!(served(world, 3).await?, ["a#1", "b#1", "c#1"]);
    pool.stop().await?;
    assert_eq!(world.counters("in").dequeued, 3);
    Ok(())
}

async fn errors_and_panics_use_up_attempts_and_the_pool_goes_on(world: &mut World) -> Result<()> {
    world.fill("in", &["error", "panic", "error once", "panic once", "fine"]).await?;
    let made = Arc::new(AtomicUsize::new(0));
    let counter = made.clone();
    let make = move || {
        counter.fetch_add(1, SeqCst);
        Blocking(serve)
    };
    let pool = world.queue("in").await?.consumer().pool(1, make).await?;
    assert_eq!(served(world, 3).await?, ["error once#2", "fine#1", "panic once#2"]);
    world.until(DEAD_LETTERS, |counters| counters.waiting == 2).await;
    pool.stop().await?;
    assert_eq!(made.load(SeqCst), 1 + 3 + 1, "the first actor, and one after each panic");
    Ok(())
}

async fn a_panic_in_a_future_counts_too(world: &mut World) -> Result<()> {
    world.fill("in", &["panic once"]).await?;
    let make = || Waiting(Arc::new(Semaphore::new(9)));
    let pool = world.queue("in").await?.consumer().pool(1, make).await?;
    assert_eq!(served(world, 1).await?, ["panic once#2"]);
    pool.stop().await
}

async fn a_pool_handles_as_many_at_once_as_it_has_actors(world: &mut World) -> Result<()> {
    world.fill("in", &["a", "b", "c"]).await?;
    let barrier = Arc::new(Barrier::new(3));
    let meet = move |job| {
        barrier.wait();
        serve(job)
    };
    let pool = world.queue("in").await?.consumer().pool(3, move || Blocking(meet.clone())).await?;
    assert_eq!(served(world, 3).await?, ["a#1", "b#1", "c#1"]);
    pool.stop().await
}

async fn stopping_waits_for_the_job_at_hand(world: &mut World) -> Result<()> {
    world.fill("in", &["at hand", "left"]).await?;
    let (started, permits) = (Arc::new(Semaphore::new(0)), Arc::new(Barrier::new(2)));
    let (has_started, gate) = (started.clone(), permits.clone());
    let pause = move |job| {
        has_started.add_permits(1);
        gate.wait();
        serve(job)
    };
    let pool = world.queue("in").await?.consumer().pool(1, move || Blocking(pause.clone())).await?;
    started.acquire().await.unwrap().forget();
    let mut stopping = Box::pin(pool.stop());
    assert!(futures::poll!(&mut stopping).is_pending());
    permits.wait();
    stopping.await?;
    assert_eq!(world.drain("out").await?, ["at hand#1"]);
    assert_eq!(world.drain_counted("in").await?, ["left#1"]);
    Ok(())
}

async fn a_dropped_pool_stops(world: &mut World) -> Result<()> {
    let pool = world.queue("in").await?.consumer().pool(2, || Blocking(serve)).await?;
    assert_eq!(world.counters("in").consumers, 2);
    drop(pool);
    world.until("in", |counters| counters.consumers == 0).await;
    Ok(())
}

async fn a_pool_answers_requests(world: &mut World) -> Result<()> {
    let queue = world.queue("in").await?;
    let shout = |job: Job| Ok(job.reply(job.text()?.to_uppercase())?);
    let pool = queue.consumer().pool(2, move || Blocking(shout)).await?;
    assert_eq!(queue.request("ciao", HOUR).await?.text()?, "CIAO");
    pool.stop().await
}

async fn a_reply_to_a_requester_that_has_gone_does_not_fail_the_job(
    world: &mut World,
) -> Result<()> {
    let requester = world.session(AckMode::Auto).await?;
    requester
        .queue("in")
        .send(Message::text("a").reply_to(&requester.temporary_queue().await?))
        .await?;
    requester.connection().close().await?;
    let reply_and_serve = |job: Job| {
        job.reply("too late")?;
        serve(job)
    };
    let pool =
        world.queue("in").await?.consumer().pool(1, move || Blocking(reply_and_serve)).await?;
    assert_eq!(served(world, 1).await?, ["a#1"]);
    pool.stop().await
}

async fn a_pool_on_a_topic_needs_a_shared_subscription(world: &mut World) -> Result<()> {
    let topic = world.topic("t").await?;
    assert_fails!(topic.consumer().pool(2, || Blocking(serve)).await, Error::IllegalState(_));
    let pool = topic.consumer().shared("s").pool(2, || Blocking(serve)).await?;
    send_all(&topic, &["a", "error once"]).await?;
    assert_eq!(served(world, 2).await?, ["a#1", "error once#2"]);
    pool.stop().await
}

/// actix-web stops its system on a signal, before the program can stop its pools.
#[test]
fn a_pool_outlives_the_actix_system_that_started_it() {
    System::new().block_on(World::run(Way::Embedded, async |world| {
        let pool = world.queue("in").await?.consumer().pool(1, || Blocking(serve)).await?;
        System::current().stop();
        world.fill("in", &["a"]).await?;
        assert_eq!(served(world, 1).await?, ["a#1"]);
        pool.stop().await
    }));
}
