//! What each consumer has been sent, has handed to the program, and has settled.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use super::{Mode, State, Ticket, pending::Purpose};
use crate::{
    client::{AckMode, Error, Received, Result},
    command::{
        Ack, Advisory, Command, Consume, ConsumerId, Delivery, DeliveryRef, Outcome, Seen,
        SessionId, Tag, TransactionId, Wait,
    },
    message::Message,
};

/// Advisories are outside the prefetch window, so nothing else bounds them.
const UNREAD_ADVISORIES: usize = 100_000;

/// What it takes to settle one delivery.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    consumer: ConsumerId,
    tag: Tag,
    /// The consumer's delivery before this one, whose ack this one's can join.
    previous: Option<Tag>,
    losses: u64,
}

impl Claim {
    fn ack(&self, outcome: Outcome, transaction: Option<TransactionId>) -> Ack {
        let last = DeliveryRef::Tag(self.tag);
        Ack { consumer: self.consumer, transaction, first: Some(last), last, outcome, count: None }
    }
}

/// How long a consumer that has nothing at hand waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Forever,
    /// Only for the broker's answer to a [last pull](State::pull_last).
    Spent,
}

/// A message for the program, with its claim if the program is to settle it.
pub type Handed = (Received, Option<Claim>);

pub struct Inbox {
    consume: Consume,
    mode: Mode,
    /// Whether the broker has accepted it on this link.
    started: bool,
    /// Advisories have no tag.
    buffer: VecDeque<(Received, Option<Tag>)>,
    last_taken: Option<Tag>,
    /// Handed over and unsettled, and still counted in the broker's prefetch window.
    unreported: VecDeque<Tag>,
    pulling: bool,
    /// The broker has said that there is nothing more.
    dry: bool,
    /// To be reported before any more messages. Only a gap is reported just once.
    trouble: Option<Error>,
    waker: Option<Waker>,
}

impl Inbox {
    fn pulls(&self) -> bool {
        self.consume.prefetch == 0
    }

    fn has_failed(&self) -> bool {
        !matches!(self.trouble, None | Some(Error::Gap(_)))
    }
}

impl State {
    pub fn open_consumer(
        &mut self,
        session: SessionId,
        consume: Consume,
    ) -> Result<(ConsumerId, Ticket)> {
        let mode = self.session(session)?.mode;
        let id = ConsumerId { session, number: self.number() };
        let command = Command::Consume(id, Box::new(consume.clone()));
        let inbox = Inbox {
            consume,
            mode,
            started: false,
            buffer: VecDeque::new(),
            last_taken: None,
            unreported: VecDeque::new(),
            pulling: false,
            dry: false,
            trouble: None,
            waker: None,
        };
        self.consumers.insert(id, inbox);
        Ok((id, self.ask_for(Purpose::Consume(id), command)))
    }

    pub(super) fn confirm_consumer(&mut self, id: ConsumerId, failure: Option<Error>) {
        if let Some(inbox) = self.stir(id) {
            inbox.started = failure.is_none();
            inbox.trouble = failure.or(inbox.trouble.take());
        }
    }

    /// Whether it is open, or on its way to be.
    pub(super) fn is_consuming(&self, id: ConsumerId) -> bool {
        self.consumers.get(&id).is_some_and(|inbox| !inbox.has_failed())
    }

    /// `None` if the broker has no such consumer to close.
    pub fn close_consumer(&mut self, id: ConsumerId) -> Option<Ticket> {
        self.stir(id);
        let inbox = self.consumers.remove(&id).filter(|inbox| !inbox.has_failed())?;
        let seen = inbox.last_taken.map_or(Seen::Nothing, Seen::UpTo);
        Some(self.ask_for(Purpose::Call, Command::CloseConsumer(id, seen)))
    }

    /// The consumer's inbox, with its task about to be woken.
    pub(super) fn stir(&mut self, id: ConsumerId) -> Option<&mut Inbox> {
        let inbox = self.consumers.get_mut(&id)?;
        self.woken.extend(inbox.waker.take());
        Some(inbox)
    }

    pub(super) fn deliver(&mut self, id: ConsumerId, deliveries: Vec<Delivery>) {
        let Some(inbox) = self.stir(id) else { return };
        inbox.pulling = false;
        inbox.buffer.extend(deliveries.into_iter().map(|delivery| {
            let Delivery { tag, message, redeliveries, first_of_group } = delivery;
            (Received { wire: message, redeliveries, first_of_group, advisory: None }, Some(tag))
        }));
        self.route_replies(id);
    }

    pub(super) fn advise(&mut self, id: ConsumerId, message: Arc<Message>, about: Arc<Advisory>) {
        let Some(inbox) = self.stir(id) else { return };
        if inbox.buffer.len() < UNREAD_ADVISORIES {
            inbox
                .buffer
                .push_back((Received { advisory: Some(about), ..Received::new(message) }, None));
        } else if inbox.trouble.is_none() {
            inbox.trouble = Some(Error::Gap(format!("{UNREAD_ADVISORIES} advisories were unread")));
        }
    }

    pub(super) fn run_dry(&mut self, id: ConsumerId) {
        if let Some(inbox) = self.stir(id) {
            (inbox.dry, inbox.pulling) = (true, false);
        }
    }

    /// Forgets what a lost link brought. Returns the command that opens the consumer on the next
    /// link, unless its first one is still waiting for a reply.
    pub(super) fn reset_consumer(&mut self, id: ConsumerId, reason: &str) -> Option<Command> {
        let inbox = self.stir(id)?;
        if inbox.consume.browse && inbox.dry {
            return None;
        }
        inbox.buffer.clear();
        inbox.unreported.clear();
        (inbox.last_taken, inbox.pulling, inbox.dry) = (None, false, true);
        let Consume { destination, durable, browse, .. } = &inbox.consume;
        if !std::mem::take(&mut inbox.started) {
            inbox.dry = !browse;
            return None;
        } else if *browse {
            inbox.trouble = Some(Error::ConnectionLost(reason.into()));
            return None;
        } else if destination.is_temporary() || !(destination.is_queue() || *durable) {
            inbox.trouble = Some(Error::Gap(reason.into()));
        }
        Some(Command::Consume(id, Box::new(inbox.consume.clone())))
    }

    /// Makes a consumer without prefetch stop waiting, once the broker has looked one more time.
    pub fn pull_last(&mut self, id: ConsumerId) {
        let Some(inbox) = self.consumers.get_mut(&id) else { return };
        if inbox.pulls() && inbox.buffer.is_empty() && !inbox.has_failed() && !self.offline {
            (inbox.dry, inbox.pulling) = (false, true);
            self.tell(Command::Pull(id, Wait::AtMost(Duration::ZERO)));
        }
    }

    /// `None` when patience has run out, or at the end of a browse.
    pub fn poll_receive(
        &mut self,
        id: ConsumerId,
        patience: Patience,
        context: &Context,
    ) -> Poll<Result<Option<Handed>>> {
        if let Some(handed) = self.hand_over(id)? {
            return Poll::Ready(Ok(Some(handed)));
        }
        let inbox = self.consumers.get_mut(&id).expect("`hand_over` has found it");
        let is_over = match patience {
            Patience::Forever => inbox.consume.browse && inbox.dry,
            Patience::Spent => !inbox.pulling || inbox.dry,
        };
        if is_over {
            return Poll::Ready(Ok(None));
        }
        inbox.waker = Some(context.waker().clone());
        if inbox.pulls() && !inbox.pulling {
            inbox.pulling = true;
            self.tell(Command::Pull(id, Wait::Forever));
        }
        Poll::Pending
    }

    /// The next buffered message that has not expired, acknowledged if its session does that.
    pub(super) fn hand_over(&mut self, id: ConsumerId) -> Result<Option<Handed>> {
        loop {
            let Some(inbox) = self.consumers.get_mut(&id) else { return Err(self.gone()) };
            if let Some(trouble) = inbox.trouble.clone() {
                inbox.trouble.take_if(|trouble| matches!(trouble, Error::Gap(_)));
                return Err(trouble);
            }
            // The program wants more while it holds half the window: let the broker send on.
            if inbox.unreported.len() * 2 >= inbox.consume.prefetch as usize
                && let Some(&tag) = inbox.unreported.back()
            {
                inbox.unreported.clear();
                let (last, outcome) = (DeliveryRef::Tag(tag), Outcome::Seen);
                self.tell(Command::Ack(Ack {
                    consumer: id,
                    transaction: None,
                    first: None,
                    last,
                    outcome,
                    count: None,
                }));
                continue;
            }
            let Some((received, tag)) = inbox.buffer.pop_front() else { return Ok(None) };
            let Some(tag) = tag else { return Ok(Some((received, None))) };
            let previous = inbox.last_taken.replace(tag);
            let claim = Claim { consumer: id, tag, previous, losses: self.losses };
            if inbox.consume.browse {
                self.acknowledge(claim, Outcome::Consumed, None);
            } else if received.wire.expiration != 0 && received.wire.is_expired(self.clock.now()) {
                self.acknowledge(claim, Outcome::Expired, None);
                continue;
            } else if inbox.mode == Mode::Plain(AckMode::Client) {
                inbox.unreported.push_back(tag);
                return Ok(Some((received, Some(claim))));
            } else if let Err(error) = self.consume(claim) {
                let inbox = self.consumers.get_mut(&id).expect("it was there a moment ago");
                inbox.last_taken = previous;
                inbox.buffer.push_front((received, Some(tag)));
                return Err(error);
            }
            return Ok(Some((received, None)));
        }
    }

    fn consume(&mut self, claim: Claim) -> Result<()> {
        let transaction = self.enlist(claim.consumer.session)?;
        self.session(claim.consumer.session)?.acks += u64::from(transaction.is_none());
        self.acknowledge(claim, Outcome::Consumed, transaction);
        Ok(())
    }

    fn acknowledge(&mut self, claim: Claim, outcome: Outcome, transaction: Option<TransactionId>) {
        let ack = claim.ack(outcome, transaction);
        if !claim.previous.is_some_and(|previous| self.outgoing.stretch(previous, &ack)) {
            self.tell(Command::Ack(ack));
        }
    }

    /// Takes a delivery off the books, if it is still the program's to settle.
    fn release(&mut self, claim: Claim) -> Result<()> {
        let inbox = self.consumers.get_mut(&claim.consumer).filter(|_| claim.losses == self.losses);
        let unreported = &mut inbox.ok_or(Error::Returned)?.unreported;
        if let Ok(index) = unreported.binary_search(&claim.tag) {
            unreported.remove(index);
        }
        Ok(())
    }

    pub fn settle(&mut self, claim: Claim, outcome: Outcome) -> Result<()> {
        self.release(claim)?;
        self.session(claim.consumer.session)?.acks += 1;
        self.acknowledge(claim, outcome, None);
        Ok(())
    }

    pub fn settle_confirmed(&mut self, claim: Claim) -> Result<Ticket> {
        self.release(claim)?;
        self.ask(Command::Ack(claim.ack(Outcome::Consumed, None)))
    }
}
