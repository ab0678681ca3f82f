//! Message-driven actors: a pool of the program's own actors, each delivery in a transaction.

use std::{mem, ops::Deref, sync::Arc, thread};

use actix::{Actor, Addr, Context, Handler, System};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::{AckMode, Consumer, ConsumerBuilder, Error, Message, Received, Result, Session};
use crate::message::Destination;

/// `Ok` commits the job. An error rolls it back, and uses up one of the message's attempts.
pub type JobResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// A [`Received`] message for an actor to handle, and the sends that are committed with it.
#[derive(Debug)]
pub struct Job {
    received: Received,
    sends: Arc<Mutex<Vec<(Destination, Message)>>>,
}

impl Job {
    /// Sends a message if, and only if, the job is committed.
    pub fn send(&self, to: impl Into<Destination>, message: impl Into<Message>) {
        let send = (to.into(), message.into());
        self.sends.lock().push(send);
    }

    /// As [`Session::reply`], if the job is committed. Fails if the message expects no reply.
    pub fn reply(&self, reply: impl Into<Message>) -> Result<()> {
        self.received.address_reply(reply.into()).map(|(to, reply)| self.send(to, reply))
    }
}

impl Deref for Job {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.received
    }
}

impl actix::Message for Job {
    type Result = JobResult;
}

/// Actors at work on a queue or subscription. Dropping it stops them after their current jobs.
#[derive(Debug)]
#[must_use = "a pool stops when it is dropped"]
pub struct Pool {
    /// The workers watch for this to be dropped.
    running: watch::Sender<()>,
    endings: Vec<oneshot::Receiver<Result<()>>>,
}

impl Pool {
    /// Waits for the current jobs to be finished. Reports why a worker ended early, if one did.
    pub async fn stop(self) -> Result<()> {
        drop(self.running);
        let died = || Error::IllegalState("a pool's worker panicked while making its actor".into());
        join_all(self.endings)
            .await
            .into_iter()
            .try_for_each(|ending| ending.map_err(|_| died())?)
    }
}

impl ConsumerBuilder {
    /// Starts `size` actors that handle this consumer's messages as [`Job`]s, one at a time each.
    ///
    /// Each has a thread, an actix system and a transacted session of its own, so a handler may
    /// block. One that panics has its job rolled back, and is replaced by another from `make`. The
    /// prefetch is 0 unless it is set, so that no message waits behind a slow job.
    ///
    /// ```
    /// use actix::{Actor, Context, Handler};
    /// use postino::{Destination, Job, JobResult};
    ///
    /// struct Barista;
    ///
    /// impl Actor for Barista {
    ///     type Context = Context<Self>;
    /// }
    ///
    /// impl Handler<Job> for Barista {
    ///     type Result = JobResult;
    ///
    ///     fn handle(&mut self, order: Job, _: &mut Context<Self>) -> JobResult {
    ///         order.send(Destination::queue("served"), format!("{}, ready", order.text()?));
    ///         Ok(())
    ///     }
    /// }
    ///
    /// # async fn example(session: postino::Session) -> postino::Result<()> {
    /// let baristas = session.queue("orders").consumer().pool(4, || Barista).await?;
    /// # baristas.stop().await
    /// # }
    /// ```
    pub async fn pool<A>(
        self,
        size: usize,
        make: impl Fn() -> A + Send + Sync + 'static,
    ) -> Result<Pool>
    where
        A: Actor<Context = Context<A>> + Handler<Job>,
    {
        if size == 0 {
            return Err(Error::IllegalState("a pool needs at least one actor".into()));
        }
        if size > 1 && !self.consume.destination.is_queue() && !self.consume.shared {
            return Err(Error::IllegalState(
                "several actors on a topic need one subscription: use `shared` or `shared_durable`"
                    .into(),
            ));
        }
        let (running, stopped) = watch::channel(());
        let (make, prefetch) = (Arc::new(make), self.prefetch.or(Some(0)));
        let mut workers = Vec::new();
        for _ in 0..size {
            let session = self.session.connection().session(AckMode::Transacted).await?;
            let builder =
                Self { session: session.clone(), consume: self.consume.clone(), prefetch };
            workers.push(Worker {
                session,
                consumer: builder.start().await?,
                stopped: stopped.clone(),
            });
        }
        let start = |worker: Worker| {
            let (make, (ended, ending)) = (make.clone(), oneshot::channel());
            // Not in the caller's system: actix-web stops that on a signal, with jobs at hand.
            thread::spawn(move || ended.send(System::new().block_on(worker.run(&*make))));
            ending
        };
        Ok(Pool { running, endings: workers.into_iter().map(start).collect() })
    }
}

struct Worker {
    session: Session,
    consumer: Consumer,
    stopped: watch::Receiver<()>,
}

impl Worker {
    async fn run<A>(mut self, make: impl Fn() -> A) -> Result<()>
    where
        A: Actor<Context = Context<A>> + Handler<Job>,
    {
        let mut actor = make().start();
        loop {
            let next = tokio::select! {
                biased;
                _ = self.stopped.changed() => return self.session.close().await,
                next = self.consumer.receive() => next,
            };
            let received = match next {
                Ok(delivery) => delivery.received.clone(),
                Err(Error::Closed) => return Ok(()),
                Err(gap @ Error::Gap(_)) => {
                    tracing::warn!("a pool of actors goes on: {gap}");
                    continue;
                }
                Err(error) => {
                    tracing::error!("an actor of a pool stops: {error}");
                    return Err(error);
                }
            };
            if !actor.connected() {
                actor = make().start();
            }
            if !self.work(&actor, received).await {
                actor = make().start();
            }
        }
    }

    /// Has one message handled, and ends its transaction. False if the actor panicked or stopped.
    async fn work<A>(&self, actor: &Addr<A>, received: Received) -> bool
    where
        A: Actor<Context = Context<A>> + Handler<Job>,
    {
        let sends = Arc::default();
        let handled =
            actor.send(Job { received: received.clone(), sends: Arc::clone(&sends) }).await;
        let is_sound = handled.is_ok();
        let sends = mem::take(&mut *sends.lock());
        let result = match handled {
            Ok(Ok(())) => self.commit(sends).await.map_err(Into::into),
            Ok(Err(error)) => Err(error),
            Err(_) => Err("the actor panicked or stopped".into()),
        };
        if let Err(error) = result {
            let (id, from) = (received.id(), received.destination());
            tracing::warn!(
                "attempt {} at {id} from {from} failed: {error}",
                received.delivery_count()
            );
            // It fails only on a connection that has ended, which the next receive reports.
            let _ = self.session.rollback().await;
        }
        is_sound
    }

    async fn commit(&self, sends: Vec<(Destination, Message)>) -> Result<()> {
        for (to, message) in sends {
            self.session.endpoint(to).send_pipelined(message).await?;
        }
        self.session.commit().await
    }
}
