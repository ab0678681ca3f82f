//! What every client of a run does: it sends and receives, and writes down what it saw.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::stage::{Phase, Stage, Wire};
use crate::{
    AckMode, Connection, Consumer, Delivery, Error, Receipt, Result, Session,
    testkit::{
        history::{Event, Item, Outcome, Work},
        workload::{Inbox, Settlement, one_in},
    },
};

pub struct Actor<'a> {
    pub stage: &'a Stage,
    pub wire: &'a Wire,
    pub connection: Connection,
    pub rng: Rng,
}

/// What a call's result says of its work. Errors that a broken link cannot cause stay errors.
pub fn outcome(result: Result<()>) -> Result<Outcome> {
    match result {
        Ok(()) => Ok(Outcome::Done),
        Err(Error::OutcomeUnknown(_)) => Ok(Outcome::Unknown),
        Err(Error::RolledBack(_) | Error::Returned) => Ok(Outcome::Undone),
        Err(error) => Err(error),
    }
}

impl Actor<'_> {
    pub async fn produce(&mut self) -> Result<()> {
        let session = self.connection.session(AckMode::Auto).await?;
        while self.stage.is_stormy() {
            let mut receipts = Vec::new();
            for _ in 0..self.rng.usize(1..16) {
                let work = self.new_work();
                self.stage.record(Event::Released(work));
                receipts.push((work, self.send(&session, work).await?));
            }
            for (work, receipt) in receipts {
                self.stage.record(Event::Ended(work, outcome(receipt.await)?));
            }
            self.pause(8).await;
        }
        Ok(())
    }

    pub fn new_work(&self) -> Work {
        self.stage.history.borrow_mut().new_work()
    }

    pub async fn send(&mut self, session: &Session, work: Work) -> Result<Receipt> {
        let (stage, now) = (self.stage, self.stage.now());
        let letter = stage.history.borrow().new_letter(self.wire.client, now, &mut self.rng);
        stage.record(Event::Sent(work, letter));
        let to = stage.destination(letter.route.name, letter.route.is_topic());
        session.endpoint(to).send_pipelined(stage.message(&letter, now)).await
    }

    pub async fn subscribe(&mut self, session: &Session, inbox: Inbox) -> Result<Consumer> {
        let from = self.stage.destination(inbox.name(), inbox.is_subscription());
        let prefetch = [0, 1, 10, 100, 1000][self.rng.usize(..5)];
        let consumer = session.endpoint(from).consumer().prefetch(prefetch);
        if inbox.is_subscription() { consumer.durable("news") } else { consumer }.start().await
    }

    /// Now and then closes the consumer, stays away for a while, and comes back.
    pub async fn renew(&mut self, old: Consumer, on: &Session, inbox: Inbox) -> Result<Consumer> {
        if !self.misbehaves(40) {
            return Ok(old);
        }
        old.close().await?;
        self.pause(100).await;
        self.subscribe(on, inbox).await
    }

    /// The first of a batch is waited for, and the rest are those at hand.
    pub async fn receive(
        &self,
        consumer: &mut Consumer,
        inbox: Inbox,
        is_first: bool,
    ) -> Result<Option<(Item, Delivery)>> {
        let patience = Duration::from_millis(if is_first { 50 } else { 0 });
        let Some(delivery) = consumer.receive_timeout(patience).await? else { return Ok(None) };
        let client = self.wire.client;
        let item = Item { letter: self.stage.read(client, &delivery), inbox };
        let (count, stale) = (delivery.delivery_count(), self.wire.link().is_none());
        self.stage.record(Event::Delivered { client, item, count, stale });
        Ok(Some((item, delivery)))
    }

    /// Takes a few messages, acks, nacks or dead-letters each, and only sometimes waits to hear
    /// that this is stored.
    pub async fn consume(&mut self, inbox: Inbox) -> Result<()> {
        let session = self.connection.session(AckMode::Client).await?;
        let mut consumer = self.subscribe(&session, inbox).await?;
        let mut unconfirmed = Vec::new();
        while self.stage.phase.get() != Phase::Over {
            let mut held = Vec::new();
            for place in 0..self.rng.usize(1..24) {
                let Some(one) = self.receive(&mut consumer, inbox, place == 0).await? else {
                    break;
                };
                held.push(one);
            }
            if self.misbehaves(4) {
                self.pause(5).await;
                self.rng.shuffle(&mut held);
            }
            let is_idle = held.is_empty();
            for (item, delivery) in held {
                unconfirmed.extend(self.settle(item, delivery).await?);
            }
            if is_idle || one_in(3, &mut self.rng) {
                self.confirm(&session, &mut unconfirmed).await?;
            }
            consumer = self.renew(consumer, &session, inbox).await?;
        }
        self.confirm(&session, &mut unconfirmed).await
    }

    /// Returns the work if it has yet to be confirmed.
    async fn settle(&mut self, item: Item, delivery: Delivery) -> Result<Option<Work>> {
        let random = Settlement::random(item.letter, &mut self.rng);
        let (work, how) =
            (self.new_work(), if self.stage.is_stormy() { random } else { Settlement::Ack });
        self.stage.record(Event::Settled(work, item, how));
        let waits = how == Settlement::Ack && self.misbehaves(50);
        let result = match how {
            Settlement::Ack if waits => delivery.ack_confirmed().await,
            Settlement::Ack => delivery.ack().await,
            Settlement::Fail if self.misbehaves(10) => delivery.nack().await,
            Settlement::Fail => {
                delivery.nack_after(Duration::from_millis(self.rng.u64(..20))).await
            }
            Settlement::Reject => delivery.dead_letter("the stress run rejects it").await,
        };
        if result.is_ok() && !waits {
            return Ok(Some(work));
        }
        self.stage.record(Event::Ended(work, outcome(result)?));
        Ok(None)
    }

    async fn confirm(&self, session: &Session, works: &mut Vec<Work>) -> Result<()> {
        if !works.is_empty() {
            let outcome = outcome(session.flush().await)?;
            works.drain(..).for_each(|work| self.stage.record(Event::Ended(work, outcome)));
        }
        Ok(())
    }

    /// True once in so many times, until the storm is over.
    pub fn misbehaves(&mut self, chances: u32) -> bool {
        one_in(chances, &mut self.rng) && self.stage.is_stormy()
    }

    pub async fn pause(&mut self, longest_millis: u64) {
        sleep(Duration::from_millis(self.rng.u64(..longest_millis))).await;
    }
}
