//! A seeded workload against a real broker, through the remote client.
//!
//! All clients run on one task, so the history has one order and needs no lock.

mod client;
mod director;
mod mover;
mod process;
mod stage;

use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use fastrand::Rng;
use futures::future::join_all;
use tokio::{
    net::lookup_host,
    sync::watch,
    time::{Instant, interval_at, timeout},
};

use self::{
    client::Actor,
    director::{Director, PATIENCE},
    process::Process,
    stage::{Stage, Wire},
};
use super::{
    Report, Totals,
    history::Event,
    relay::{Relay, Upstream},
    workload::{Client, Inbox, PRODUCERS, READERS, ROUTES, Style},
};
use crate::{AckMode, ConnectOptions};

/// Why a run could not be carried out. What a broker gets wrong is in the [`Report`] instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StressError {
    /// The broker's binary could not be started, killed, backed up or restored.
    #[error("the broker's process failed: {0}")]
    Process(io::Error),
    /// The URL is not one address.
    #[error("`{0}` is not one broker's address: write tcp://host:port")]
    InvalidUrl(String),
    /// The sender given to [`Stress::of_group`] was dropped before it named a broker.
    #[error("none of the group's brokers was ever named as serving")]
    NoBroker,
    /// The relays through which the clients connect got no ports.
    #[error("cannot listen on a loopback port: {0}")]
    Relay(io::Error),
    /// A client could not connect or subscribe.
    #[error(transparent)]
    Client(#[from] crate::Error),
}

/// Producers, consumers, transacted movers and durable subscribers, with things going wrong.
///
/// The seed fixes each client's choices and the faults. The timing is the machine's, so two runs
/// of one seed are alike, not equal.
#[derive(Clone)]
#[must_use]
pub struct Stress {
    target: Target,
    seed: u64,
    duration: Duration,
    restores: bool,
}

#[derive(Clone)]
enum Target {
    /// With the URL of its database, if it has one.
    Binary(PathBuf, Option<String>),
    Url(String),
    Group(Upstream),
}

impl Stress {
    /// Starts this `postino` binary on a temporary folder, and kills it again and again.
    pub fn of_binary(path: impl Into<PathBuf>) -> Self {
        Self::new(Target::Binary(path.into(), None))
    }

    /// The same on a PostgreSQL database that nothing else uses. Each start waits for the lease of
    /// the broker that was killed, so give the URL a short one, such as `?lease=200ms`.
    pub fn of_binary_on(path: impl Into<PathBuf>, database: impl Into<String>) -> Self {
        Self::new(Target::Binary(path.into(), Some(database.into())))
    }

    /// Uses brokers that you run and upset yourself, until you drop the sender of `serving`. Set
    /// that to `None` before each upset, and afterwards to the address of the one that serves.
    pub fn of_group(serving: watch::Receiver<Option<SocketAddr>>) -> Self {
        Self::new(Target::Group(serving))
    }

    /// Uses a running broker, which must have the default policy and must stay up.
    pub fn of_url(url: impl Into<String>) -> Self {
        Self::new(Target::Url(url.into()))
    }

    fn new(target: Target) -> Self {
        Self { target, seed: 0, duration: Duration::from_secs(30), restores: false }
    }

    /// Fixes the workload and the faults: 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How long things go wrong: 30 seconds by default. Taking what is left adds a few more.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Half-way, takes a backup under load, and goes on from its restore. Only for a broker that
    /// the run starts itself, on a folder.
    pub fn restoring(self) -> Self {
        Self { restores: true, ..self }
    }

    /// Calls `progress` each second, with the time so far.
    pub async fn run(self, progress: impl FnMut(Duration, Totals)) -> Result<Report, StressError> {
        let mut group = None;
        let (address, process) = match self.target.clone() {
            Target::Group(mut serving) => {
                let first = serving.wait_for(Option::is_some).await.ok().and_then(|it| *it);
                group = Some(serving);
                (first.ok_or(StressError::NoBroker)?, None)
            }
            Target::Binary(path, store) => {
                let mut process = Process::new(&path, store).map_err(StressError::Process)?;
                (process.start(false).await.map_err(StressError::Process)?, Some(process))
            }
            Target::Url(url) => {
                let found = lookup_host(url.trim_start_matches("tcp://")).await.ok();
                let address = found.and_then(|it| it.min_by_key(|address| address.is_ipv6()));
                (address.ok_or_else(|| StressError::InvalidUrl(url.clone()))?, None)
            }
        };
        // Directly, so that an error names the broker's address and not a relay's.
        crate::connect(address.to_string()).await?.close().await?;

        let stage = Stage::new();
        tokio::select! {
            played = self.play(&stage, address, process, group) => played?,
            () = report_progress(&stage, progress) => {}
        }
        Ok(Report::new(self.seed, stage.history.take()))
    }

    async fn play(
        &self,
        stage: &Stage,
        mut address: SocketAddr,
        mut process: Option<Process>,
        group: Option<Upstream>,
    ) -> Result<(), StressError> {
        let (mut rng, mut duration) = (Rng::with_seed(self.seed), self.duration);
        if self.restores && process.is_some() {
            duration /= 2;
            let upstream = watch::Sender::new(Some(address));
            let wires = lay_wires(&upstream).await?;
            let mut actors = cast(stage, &wires, &mut rng).await?;
            let mut director =
                Director { stage, wires: &wires, process, group: None, upstream, rng };
            let restored = director.play_to_a_restore(duration, perform(&mut actors)).await;
            address = restored.map_err(StressError::Process)?;
            (process, rng) = (director.process, director.rng);
            roll_back_orphans(address).await?;
        }
        let upstream = watch::Sender::new(Some(address));
        let wires = lay_wires(&upstream).await?;
        let mut actors = cast(stage, &wires, &mut rng).await?;
        let mut director = Director { stage, wires: &wires, process, group, upstream, rng };
        director.play(duration, perform(&mut actors)).await.map_err(StressError::Process)?;
        match &mut director.process {
            Some(process) => process.stop().await.map_err(StressError::Process)?,
            None => drop(timeout(PATIENCE, clean_up(stage, &actors)).await),
        }
        Ok(())
    }
}

/// Each client, with what it reads and how.
fn parts() -> impl Iterator<Item = (Client, Option<(Inbox, Style)>)> {
    let readers = READERS.map(|(client, inbox, style)| (client, Some((inbox, style))));
    PRODUCERS.map(|client| (client, None)).into_iter().chain(readers)
}

async fn lay_wires(upstream: &watch::Sender<Option<SocketAddr>>) -> Result<Vec<Wire>, StressError> {
    let mut wires = Vec::new();
    for (client, part) in parts() {
        let relay = Relay::start(upstream.subscribe()).await.map_err(StressError::Relay)?;
        wires.push(Wire::new(client, part.map(|(inbox, _)| inbox), relay));
    }
    Ok(wires)
}

async fn cast<'a>(
    stage: &'a Stage,
    wires: &'a [Wire],
    rng: &mut Rng,
) -> crate::Result<Vec<Actor<'a>>> {
    let mut actors = Vec::new();
    for wire in wires {
        actors.push(enter(stage, wire, rng.fork()).await?);
    }
    Ok(actors)
}

async fn perform(actors: &mut [Actor<'_>]) {
    join_all(actors.iter_mut().zip(parts()).map(|(actor, (_, part))| act(actor, part))).await;
}

/// The branches that a backup caught in doubt have lost their transaction manager.
async fn roll_back_orphans(address: SocketAddr) -> crate::Result<()> {
    let connection = crate::connect(address.to_string()).await?;
    let xa = connection.xa_session().await?;
    for xid in xa.recover().await? {
        xa.rollback(&xid).await?;
    }
    connection.close().await
}

/// Connects. A subscription is made now, so that it is there for the first publish.
async fn enter<'a>(stage: &'a Stage, wire: &'a Wire, rng: Rng) -> crate::Result<Actor<'a>> {
    let options = ConnectOptions::new().client_id(format!("{} {}", stage.run, wire.client));
    let connection = options.connect(wire.relay.url()).await?;
    let mut actor = Actor { stage, wire, connection, rng };
    if let Some(inbox) = wire.reads.filter(|inbox| inbox.is_subscription()) {
        let session = actor.connection.session(AckMode::Client).await?;
        actor.subscribe(&session, inbox).await?.close().await?;
    }
    Ok(actor)
}

async fn act(actor: &mut Actor<'_>, part: Option<(Inbox, Style)>) {
    let result = match part {
        None => actor.produce().await,
        Some((inbox, Style::Acks)) => actor.consume(inbox).await,
        Some((inbox, Style::Commits)) => actor.move_locally(inbox).await,
        Some((inbox, Style::Prepares)) => actor.move_in_branches(inbox).await,
    };
    if let Err(error) = result {
        actor.stage.record(Event::Complaint(actor.wire.client, error.to_string()));
    }
}

async fn report_progress(stage: &Stage, mut progress: impl FnMut(Duration, Totals)) {
    let (start, second) = (Instant::now(), Duration::from_secs(1));
    let mut ticks = interval_at(start + second, second);
    loop {
        let time = ticks.tick().await - start;
        progress(time, stage.history.borrow().totals);
    }
}

/// Leaves nothing of the run on a broker that goes on. What cannot be deleted is left.
async fn clean_up(stage: &Stage, actors: &[Actor<'_>]) -> crate::Result<()> {
    for actor in actors {
        if actor.wire.reads.is_some_and(Inbox::is_subscription) {
            actor.connection.session(AckMode::Auto).await?.unsubscribe("news").await?;
        }
    }
    for actor in &actors[1..] {
        actor.connection.close().await?;
    }
    let session = actors[0].connection.session(AckMode::Auto).await?;
    for route in &ROUTES {
        session.endpoint(stage.destination(route.name, route.is_topic())).delete().await?;
    }
    actors[0].connection.close().await
}
