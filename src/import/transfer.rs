//! Empties one queue or subscription, a batch at a time: store it here, then acknowledge it there.

use std::{mem, time::Duration};

use tokio::time::Instant;

use super::{
    Address, Error, in_turn,
    source::{ENDLESS, Source},
};
use crate::{
    client::{self, AckMode, ConnectOptions, Session},
    command::{Command, Consume, Gone, Holder, Import},
    message::MessageId,
    protocol::openwire::client::{Ask, Dispatch},
};

/// Not one of the Java client's defaults, which a broker's policy would replace.
const PREFETCH: u32 = 1024;
const BATCH: usize = PREFETCH as usize / 2;
/// Within what any postino takes in one frame. A larger message goes alone.
const BATCH_BYTES: usize = 1 << 20;

/// How long a batch takes to fill, at most.
const GATHERING: Duration = Duration::from_millis(100);
/// When nothing has come for this long, the source has no more for us.
const PATIENCE: Duration = Duration::from_secs(3);

/// What became of one queue or subscription.
#[derive(Default)]
pub struct Outcome {
    pub moved: u64,
    /// What postino would not take, and why.
    pub refused: Vec<(MessageId, String)>,
    /// How many more the source shows but does not hand over.
    pub withheld: u64,
    /// Why it ended early.
    pub error: Option<Error>,
}

/// The postino that takes the messages.
pub struct Target {
    session: Session,
    source: u32,
    dry_run: bool,
}

impl Target {
    pub async fn connect(
        options: ConnectOptions,
        url: &str,
        from: &Address,
        dry_run: bool,
    ) -> Result<Self, Error> {
        let source = crc32c::crc32c(from.authority.as_bytes());
        let mut options = options.reconnect_for(Duration::ZERO);
        if !dry_run {
            options = options.client_id("postino-import");
        }
        let connection = in_turn(async || Ok(options.connect(url).await?)).await?;
        Ok(Self { session: connection.session(AckMode::Client).await?, source, dry_run })
    }

    /// `progress` hears of each batch's size.
    pub async fn take(&self, from: &Address, holder: &Holder, progress: impl Fn(u64)) -> Outcome {
        let (outcome, gone) = (Outcome::default(), Vec::new());
        let mut transfer = Transfer { target: self, holder, outcome, gone, progress: &progress };
        let error = transfer.run(from).await.err().or(transfer.outcome.error.take());
        Outcome { error, ..transfer.outcome }
    }

    pub async fn close(self) -> Result<(), Error> {
        Ok(self.session.connection().close().await?)
    }
}

struct Transfer<'a> {
    target: &'a Target,
    holder: &'a Holder,
    outcome: Outcome,
    /// What has left the source since postino last heard.
    gone: Vec<MessageId>,
    progress: &'a dyn Fn(u64),
}

impl Transfer<'_> {
    async fn run(&mut self, from: &Address) -> Result<(), Error> {
        // So nothing is taken for a name that postino refuses, and an empty queue comes too.
        self.store(&[], Gone::These(Vec::new())).await?;
        let subscriber = self.holder.subscriber.as_ref();
        let client_id = match subscriber {
            // Only its own consumer can look into a subscription.
            Some(_) if self.target.dry_run => return Ok(()),
            None if self.target.dry_run => None,
            _ => Some(subscriber.map_or("postino-import", |it| &it.client_id)),
        };
        let mut source = from.connect(client_id, || None).await?;
        let done = match self.target.dry_run {
            true => self.rehearse(&mut source).await,
            false => self.drain(&mut source).await,
        };
        done.and(source.close().await)
    }

    async fn rehearse(&mut self, source: &mut Source) -> Result<(), Error> {
        let browser = source.browse(&self.holder.destination, ENDLESS);
        let mut batch = Batch::default();
        loop {
            let next = source.browsed(browser).await?;
            if next.as_ref().is_none_or(|next| !batch.has_room_for(next)) {
                let full = mem::take(&mut batch);
                let taken = self.offer(&full.messages).await?;
                self.count(taken.iter().map(|run| run.len()).sum());
            }
            let Some(next) = next else { return Ok(()) };
            batch.push(next);
        }
    }

    async fn drain(&mut self, source: &mut Source) -> Result<(), Error> {
        let Holder { destination, subscriber } = self.holder;
        let mut consume = Consume::new(destination.clone(), PREFETCH);
        if let Some(it) = subscriber.clone() {
            // On any other terms, the source would delete the subscription and start it afresh.
            (consume.subscription, consume.selector) = (Some(it.name), it.selector);
            consume.no_local = it.no_local;
        }
        let (consumer, mut last_came) = (source.take(consume).await?, Instant::now());
        loop {
            let (batch, is_full) = gather(source).await?;
            if !batch.is_empty() {
                self.carry(source, consumer, &batch).await?;
                last_came = Instant::now();
            }
            if self.outcome.error.is_some() {
                break;
            }
            let is_quiet = batch.is_empty() && last_came.elapsed() > PATIENCE;
            if self.outcome.refused.len() >= BATCH {
                // They stay unacknowledged, and would soon fill the prefetch.
                self.outcome.withheld = self.remaining(source, ENDLESS).await?;
                break;
            } else if is_full {
                continue;
            } else if is_quiet {
                self.outcome.withheld = self.remaining(source, ENDLESS).await?;
                if source.next(Instant::now()).await?.is_none() {
                    break;
                }
            } else if subscriber.is_none() && self.remaining(source, 1).await? == 0 {
                break;
            }
            self.outcome.withheld = 0;
        }
        let gone = mem::take(&mut self.gone);
        let Outcome { withheld, refused, error, .. } = &self.outcome;
        let is_empty = *withheld == 0 && refused.is_empty() && error.is_none();
        Ok(self.store(&[], if is_empty { Gone::All } else { Gone::These(gone) }).await?)
    }

    async fn carry(
        &mut self,
        source: &mut Source,
        consumer: i64,
        batch: &[Dispatch],
    ) -> Result<(), Error> {
        let (stored, transaction) = (self.offer(batch).await?, source.number().into());
        let id = |dispatch: &Dispatch| dispatch.delivery.message.id.clone();
        source.tell(Ask::Begin(transaction));
        for run in &stored {
            let (first, last, count) = (&run[0], &run[run.len() - 1], run.len() as u32);
            let (from, run) = (last.from.clone(), [id(first), id(last)]);
            // An ack that failed would not fail the commit.
            source.ask(Ask::Ack { transaction, consumer, from, run, count }).await?;
        }
        source.ask(Ask::Commit(transaction)).await?;
        self.gone.extend(stored.iter().copied().flatten().map(id));
        self.count(stored.iter().map(|run| run.len()).sum());
        Ok(())
    }

    /// Returns the runs of the batch that are now stored. It halves what is refused, until the
    /// message at fault is alone, or the queue has as many as fit.
    async fn offer<'b>(&mut self, batch: &'b [Dispatch]) -> Result<Vec<&'b [Dispatch]>, Error> {
        use client::Error::{Full, InvalidMessage, TooLarge};
        let (mut stored, mut runs) = (Vec::new(), vec![batch]);
        while let Some(run) = runs.pop().filter(|run| !run.is_empty()) {
            match (self.store(run, Gone::These(self.gone.clone())).await, run) {
                (Ok(()), _) => {
                    self.gone.clear();
                    stored.push(run);
                }
                (Err(TooLarge(reason) | InvalidMessage(reason)), [one]) => {
                    let id = &one.delivery.message.id;
                    self.outcome.refused.push((detached(id), reason));
                }
                (Err(full @ Full(_)), [_]) => {
                    self.outcome.error = Some(full.into());
                    break;
                }
                (Err(TooLarge(_) | InvalidMessage(_) | Full(_)), _) => {
                    let (front, back) = run.split_at(run.len() / 2);
                    runs.extend([back, front]);
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
        Ok(stored)
    }

    async fn store(&self, run: &[Dispatch], gone: Gone) -> client::Result<()> {
        let Target { session, source, dry_run } = self.target;
        let (into, messages) = (self.holder.clone(), run.iter().map(|it| it.delivery.clone()));
        let import =
            Import { source: *source, into, messages: messages.collect(), gone, trial: *dry_run };
        session.command(Command::Import(Box::new(import))).await
    }

    /// Counts what the queue still shows beside the messages that were refused, up to `limit`.
    async fn remaining(&self, source: &mut Source, limit: u32) -> Result<u64, Error> {
        if self.holder.subscriber.is_some() {
            return Ok(0);
        }
        let refused = &self.outcome.refused;
        let browser = source.browse(&self.holder.destination, limit + refused.len() as u32);
        let mut count = 0;
        while count < limit
            && let Some(shown) = source.browsed(browser).await?
        {
            count += u32::from(refused.iter().all(|(id, _)| *id != shown.delivery.message.id));
        }
        source.tell(Ask::CloseConsumer(browser));
        Ok(count.into())
    }

    fn count(&mut self, moved: usize) {
        self.outcome.moved += moved as u64;
        (self.progress)(moved as u64);
    }
}

/// A copy that does not keep its message's frame alive.
fn detached(id: &MessageId) -> MessageId {
    let mut id = id.clone();
    id.producer.connection = id.producer.connection.to_string().into();
    id.text = id.text.map(|text| text.to_string().into());
    id
}

#[derive(Default)]
struct Batch {
    messages: Vec<Dispatch>,
    bytes: usize,
}

impl Batch {
    fn has_room_for(&self, next: &Dispatch) -> bool {
        let fits = self.bytes + next.delivery.message.size() <= BATCH_BYTES;
        self.messages.is_empty() || fits && self.messages.len() < BATCH
    }

    fn push(&mut self, next: Dispatch) {
        self.bytes += next.delivery.message.size();
        self.messages.push(next);
    }
}

/// The next batch, and whether more is waiting.
async fn gather(source: &mut Source) -> Result<(Vec<Dispatch>, bool), Error> {
    let (mut batch, deadline) = (Batch::default(), Instant::now() + GATHERING);
    while let Some(next) = source.next(deadline).await? {
        if !batch.has_room_for(next) {
            return Ok((batch.messages, true));
        }
        source.pop().into_iter().for_each(|next| batch.push(next));
    }
    Ok((batch.messages, false))
}
