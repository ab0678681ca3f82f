//! Forces redeliveries: it sits on a client's link, and turns the first success with each message
//! into a failure.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::{
    command::{
        self, Ack, Command, ConsumerId, DeliveryRef, Event, Link, Outcome, Request, Submission,
        Tag, TransactionId,
    },
    message::Destination,
};

/// The destinations whose messages come twice.
pub type Forced = Arc<Mutex<Vec<Destination>>>;

pub fn tap(mut broker: Link, forced: Forced) -> Link {
    let (client, mut submissions, outbox) = command::link();
    let mut tap = Tap { forced, firsts: HashMap::default(), doomed: HashSet::default() };
    tokio::spawn(async move {
        loop {
            tokio::select! {
                submission = submissions.recv() => {
                    let Some(Submission { requests, room }) = submission else { break };
                    let mut passed = Vec::new();
                    requests.into_iter().for_each(|request| tap.pass(request, &mut passed));
                    broker.requests.submit(passed, room);
                }
                (events, paces) = broker.events.next() => {
                    events.iter().for_each(|event| tap.watch(event));
                    outbox.extend(events, Some(Box::new(paces)));
                }
            }
        }
    });
    client
}

struct Tap {
    forced: Forced,
    /// First deliveries that have not been settled.
    firsts: HashMap<ConsumerId, BTreeSet<Tag>>,
    doomed: HashSet<TransactionId>,
}

impl Tap {
    fn watch(&mut self, event: &Event) {
        let Event::Deliveries(consumer, deliveries) = event else { return };
        let forced = self.forced.lock();
        let firsts = deliveries.iter().filter(|delivery| {
            let from = &delivery.message.destination;
            delivery.redeliveries == 0 && forced.iter().any(|pattern| pattern.covers(from))
        });
        self.firsts.entry(*consumer).or_default().extend(firsts.map(|delivery| delivery.tag));
    }

    fn pass(&mut self, Request { receipt, command }: Request, passed: &mut Vec<Request>) {
        let command = match command {
            Command::Ack(ack) if ack.outcome == Outcome::Consumed => {
                for tag in self.take_firsts(&ack) {
                    match &ack.transaction {
                        Some(transaction) => _ = self.doomed.insert(transaction.clone()),
                        // The broker then ignores the ack that follows, as far as it covers this.
                        None => passed.push(failure(ack.consumer, tag)),
                    }
                }
                Command::Ack(ack)
            }
            Command::Commit(id) if self.doomed.remove(&id) => Command::Rollback(id),
            Command::CommitPrepared(xid) if self.doomed.remove(&TransactionId::Xa(xid.clone())) => {
                Command::Rollback(TransactionId::Xa(xid))
            }
            command => command,
        };
        passed.push(Request { receipt, command });
    }

    fn take_firsts(&mut self, ack: &Ack) -> Vec<Tag> {
        let (Some(firsts), DeliveryRef::Tag(last)) = (self.firsts.get_mut(&ack.consumer), ack.last)
        else {
            return Vec::new();
        };
        let first = if let Some(DeliveryRef::Tag(first)) = ack.first { first } else { Tag(0) };
        firsts.extract_if(first.min(last)..=last, |_| true).collect()
    }
}

fn failure(consumer: ConsumerId, tag: Tag) -> Request {
    let (last, outcome) = (DeliveryRef::Tag(tag), Outcome::Failed(Some(Duration::ZERO)));
    let ack = Ack { consumer, transaction: None, first: Some(last), last, outcome, count: None };
    Request { receipt: None, command: Command::Ack(ack) }
}
