//! Local transactions: what a coordinator link is told, and what waits for a discharge.

use super::{
    desk::{Desk, Owed, Purpose},
    fault::Fault,
    frames::Settlement,
};
use crate::{
    command::{Ack, Cause, Command, Outcome, Refusal, SessionId, TransactionId},
    message::{
        amqp::{Item, codes},
        reader::Malformed,
    },
};

/// No transaction has this id.
const UNKNOWN: i64 = 0;

#[derive(Default)]
pub struct Transaction {
    /// The link that declared it.
    coordinator: i64,
    /// Outcomes other than `accepted`, which the broker has no place for in a transaction.
    pub returns: Vec<Ack>,
    pub unsettled: Vec<(SessionId, Settlement)>,
    /// Its messages that have not come whole, or came on a link that had failed.
    missing: usize,
}

fn read_id(item: Item) -> Result<i64, Malformed> {
    let bytes = item.binary()?.ok_or(Malformed::Lacks("a transaction's id"))?;
    Ok(bytes.try_into().map_or(UNKNOWN, i64::from_be_bytes))
}

/// The transaction that a delivery's state names, if any, and the state within it.
pub fn split(state: Item) -> Result<(Option<i64>, Item), Malformed> {
    if state.descriptor != Some(codes::TRANSACTIONAL_STATE) {
        return Ok((None, state));
    }
    let [id, outcome] = state.fields()?;
    Ok((Some(read_id(id)?), outcome))
}

fn not_open() -> Refusal {
    Cause::UnknownTransaction.because("the transaction was never declared, or is discharged")
}

/// The described value in a message's body.
fn order(mut payload: &[u8]) -> Result<Item<'_>, Malformed> {
    loop {
        let section = Item::read(&mut payload)?;
        if section.descriptor == Some(codes::VALUE) {
            return section.inner();
        }
    }
}

impl Desk {
    pub fn open_transaction(&mut self, id: i64) -> Result<&mut Transaction, Fault> {
        let open = self
            .transactions
            .get_mut(&id)
            .filter(|it| self.declared.contains(&(it.coordinator, id)));
        open.ok_or_else(|| not_open().into())
    }

    /// Keeps a transaction from committing while any of its messages is missing.
    pub fn count_missing(&mut self, transaction: Option<i64>, more: isize) {
        if let Some(it) = transaction.and_then(|id| self.transactions.get_mut(&id)) {
            it.missing = it.missing.saturating_add_signed(more);
        }
    }

    /// Reads a message for the coordinator link of this number.
    pub fn control(&mut self, payload: &[u8], link: i64) -> Result<(Command, Purpose), Refusal> {
        let malformed = |malformed| {
            Cause::InvalidMessage
                .because(format!("the message for the coordinator is malformed: {malformed}"))
        };
        let order = order(payload).map_err(malformed)?;
        match (order.descriptor, order.fields().map_err(malformed)?) {
            (Some(codes::DECLARE), [global_id, _]) if global_id.is_null() => {
                let (id, coordinator) = (self.next_id(), link);
                self.declared.insert((link, id));
                self.transactions.insert(id, Transaction { coordinator, ..Transaction::default() });
                Ok((Command::Begin(TransactionId::Local(id)), Purpose::Declare(id)))
            }
            (Some(codes::DISCHARGE), [id, fail]) => {
                let id = read_id(id).map_err(malformed)?;
                let commit = !fail.flag().map_err(malformed)?;
                let &mut Transaction { coordinator, missing, .. } =
                    self.open_transaction(id).map_err(|_| not_open())?;
                self.declared.remove(&(coordinator, id));
                if commit && missing > 0 {
                    let reason = "one of its messages is unfinished, or came on a failed link";
                    let refusal = Cause::InvalidMessage.because(reason);
                    let transaction = Some(TransactionId::Local(id));
                    self.ask(Command::RefusedSend { transaction, refusal }, Owed::Nothing);
                }
                let finish = if commit { Command::Commit } else { Command::Rollback };
                Ok((
                    finish(TransactionId::Local(id)),
                    Purpose::Discharge { transaction: id, commit },
                ))
            }
            _ => Err(Cause::Unsupported
                .because("a coordinator only declares and discharges local transactions")),
        }
    }

    /// Returns what is left to settle, once the broker has answered a declare or a discharge.
    pub fn conclude(&mut self, purpose: Purpose, is_done: bool) -> Vec<(SessionId, Settlement)> {
        match purpose {
            Purpose::Declare(id) if !is_done => self.finish(id, false),
            Purpose::Discharge { transaction, commit } => {
                self.finish(transaction, commit && is_done)
            }
            _ => Vec::new(),
        }
    }

    fn finish(&mut self, id: i64, committed: bool) -> Vec<(SessionId, Settlement)> {
        let Some(Transaction { coordinator, returns, mut unsettled, .. }) =
            self.transactions.remove(&id)
        else {
            return Vec::new();
        };
        self.declared.remove(&(coordinator, id));
        for ack in returns {
            let outcome = if committed { ack.outcome } else { Outcome::Failed(None) };
            self.tell(Command::Ack(Ack { outcome, ..ack }));
        }
        unsettled.iter_mut().for_each(|(_, settlement)| settlement.accepted &= committed);
        unsettled
    }

    /// A transaction ends with the link that declared it.
    pub fn roll_back_all_of(&mut self, link: i64) {
        while let Some(&(_, id)) = self.declared.range((link, 0)..(link + 1, 0)).next() {
            self.ask(Command::Rollback(TransactionId::Local(id)), Owed::Nothing);
            self.finish(id, false);
        }
    }
}
