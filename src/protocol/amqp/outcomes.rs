//! The peer's dispositions, as acks.

use super::{
    consumer::{Unsettled, ack},
    desk::{Desk, Due},
    fault::{Fault, required},
    frames::Settlement,
    link::{Link, Work},
    session::Session,
    transactions,
};
use crate::{
    command::{Ack, Command, ConsumerId, Outcome, Request, TransactionId},
    message::{
        Text,
        amqp::{Item, codes},
        reader::Malformed,
    },
};

const UNDELIVERABLE: Text = Text::from_static("the consumer said that it is undeliverable");

/// `None` if the state is not an outcome.
fn outcome(state: Item) -> Result<Option<Outcome>, Malformed> {
    Ok(Some(match state.descriptor {
        Some(codes::ACCEPTED) => Outcome::Consumed,
        Some(codes::RELEASED) => Outcome::Unseen,
        Some(codes::REJECTED) => {
            let [error] = state.fields()?;
            let [condition, description] = error.fields()?;
            let parts = [Some("the consumer rejected it"), condition.text()?, description.text()?];
            Outcome::Poison(parts.into_iter().flatten().collect::<Vec<_>>().join(": ").into())
        }
        Some(codes::MODIFIED) => match state.fields()? {
            [_, undeliverable] if undeliverable.flag()? => Outcome::Poison(UNDELIVERABLE),
            [failed, _] if failed.flag()? => Outcome::Failed(None),
            _ => Outcome::Unseen,
        },
        _ => return Ok(None),
    }))
}

impl Session {
    pub fn disposition(&mut self, item: Item, desk: &mut Desk) -> Result<(), Fault> {
        let [receives, first, last, settled, state] = item.fields()?;
        let first: u32 = required(first.number(), "first")?;
        let (last, settled) = (last.number()?.unwrap_or(first), settled.flag()?);
        let (transaction, state) = transactions::split(state)?;
        let given = outcome(state)?;
        // We settle the peer's own deliveries first, so it has nothing to add.
        if !receives.flag()? || (given.is_none() && !settled) {
            return Ok(());
        }
        let (next, all) = (self.outflow.next, &mut self.outflow.unsettled);
        let from = next + i64::from(first.wrapping_sub(next as u32).cast_signed());
        let to = from + i64::from(last.wrapping_sub(first).cast_signed());
        let places = all.partition_point(|it| it.id < from)..all.partition_point(|it| it.id <= to);
        if places.is_empty() {
            return Ok(());
        }
        let (first, last) = (all[places.start].id as u32, all[places.end - 1].id as u32);
        for Unsettled { link, tag, previous, expiry, .. } in all.drain(places) {
            let Some(Link { work: Work::Consumer(consumer), .. }) = self.links.get_mut(&link)
            else {
                continue;
            };
            consumer.unsettled -= 1;
            let outcome = match &given {
                // That is how a JMS client drops what has expired in its buffer.
                Some(Outcome::Poison(_)) if expiry.is_some_and(|at| at <= desk.now) => {
                    Outcome::Expired
                }
                Some(outcome) => outcome.clone(),
                None if consumer.taste.releases => Outcome::Unseen,
                None => Outcome::Failed(None),
            };
            if outcome == Outcome::Consumed {
                consumer.consumed = consumer.consumed.max(Some(tag));
            }
            let ack = ack(ConsumerId { session: self.id, number: link }, (tag, tag), outcome);
            match transaction {
                None => desk.ack(ack, previous),
                Some(id) if ack.outcome == Outcome::Consumed => {
                    desk.open_transaction(id)?;
                    desk.ack(Ack { transaction: Some(TransactionId::Local(id)), ..ack }, previous);
                }
                Some(id) => desk.open_transaction(id)?.returns.push(ack),
            }
        }
        let settlement = Settlement { first, last, accepted: given == Some(Outcome::Consumed) };
        match transaction {
            _ if settled => {}
            Some(id) => desk.open_transaction(id)?.unsettled.push((self.id, settlement)),
            // The receipt of the last ack stands for those before it.
            None => {
                let is_ack = |it: &mut Request| matches!(it.command, Command::Ack(_));
                let command = desk.requests.pop_if(is_ack).map_or(Command::Flush, |it| it.command);
                self.ask(command, Due::Settlement(settlement), desk);
            }
        }
        Ok(())
    }
}
