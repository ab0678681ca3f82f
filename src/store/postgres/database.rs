//! Connections to whichever server takes writes.

use std::{
    cell::Cell,
    future::poll_fn,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use futures::{StreamExt, stream::FuturesUnordered};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::{sync::watch, task::JoinHandle, time::timeout};
use tokio_postgres::{AsyncMessage, Client, Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    trouble::{self, Trouble},
    url::{Settings, Url},
};
use crate::{config::cryptography, store::StoreError};

const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// Whatever the server's defaults are. For the planner, see functions.sql.
const SETTINGS: &str = "
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') <> 'remote_apply';
    set default_transaction_isolation = 'read committed';
    set client_min_messages = warning;
    set search_path = pg_catalog;
    select set_config(name, '0', false) from pg_settings where name in (
        'statement_timeout', 'lock_timeout', 'transaction_timeout',
        'idle_session_timeout', 'idle_in_transaction_session_timeout');
    set jit = off;
    set plan_cache_mode = force_generic_plan;
    set max_parallel_workers_per_gather = 0;
    set enable_seqscan = off;
    set enable_bitmapscan = off;
    set enable_sort = off";

/// When it was started, since an address can pass from one server to another.
type Server = SystemTime;

pub struct Database {
    pub settings: Settings,
    tls: MakeRustlsConnect,
    /// From then on a refused login is taken to pass, as it does when a password is being changed.
    has_connected: Cell<bool>,
    /// The last that gave no answer in time, until it gives one.
    suspect: Cell<Option<Server>>,
    /// Which server has answered for the lease, or that none has.
    answers: watch::Sender<Option<Server>>,
}

impl Database {
    pub fn new(url: &Url) -> Result<Self, StoreError> {
        let settings = url.settings().map_err(StoreError::BadUrl)?;
        let tls = ClientConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_root_certificates(roots(&settings)?)
            .with_no_client_auth();
        let tls = MakeRustlsConnect::new(tls);
        let (suspect, answers) = (Cell::new(None), watch::Sender::new(None));
        Ok(Self { settings, tls, has_connected: false.into(), suspect, answers })
    }

    /// How long a login or a small statement may take.
    pub fn patience(&self) -> Duration {
        LEAST_PATIENCE.max(self.settings.lease / 2)
    }

    /// A write may take any time, so it learns from the lease, which may not, that its server is
    /// silent or is no longer the one.
    pub async fn promptly<T>(
        &self,
        on: &Session,
        step: impl Future<Output = Result<T, Trouble>>,
    ) -> Result<T, Trouble> {
        let Ok(outcome) = timeout(self.patience(), step).await else {
            self.suspect.set(on.server());
            self.answers.send_replace(None);
            return Err(self.silence());
        };
        let answer = outcome?;
        self.suspect.set(self.suspect.get().filter(|&suspect| on.server() != Some(suspect)));
        self.answers.send_replace(on.server());
        Ok(answer)
    }

    fn silence(&self) -> Trouble {
        Trouble::Passing(format!("{} gave no answer in {:?}", self.settings.shown, self.patience()))
    }

    pub async fn connect(&self) -> Result<Session, Trouble> {
        let attempt = |server| timeout(self.patience(), self.connect_to(server));
        let mut attempts: FuturesUnordered<_> = self.settings.servers.iter().map(attempt).collect();
        let (mut causes, mut may_pass) = (Vec::new(), true);
        let mut last_resort = None;
        while let Some(outcome) = attempts.next().await {
            match outcome {
                // A primary whose replica was promoted still takes logins, but ends no commit.
                Ok(Ok(session)) if session.server() == self.suspect.get() => {
                    last_resort = Some(session);
                }
                Ok(Ok(session)) => {
                    self.has_connected.set(true);
                    return Ok(session);
                }
                Ok(Err(error)) => {
                    may_pass &= trouble::passes(&error) || self.has_connected.get();
                    causes.push(trouble::describe(&error));
                }
                Err(_) => {}
            }
        }
        if let Some(session) = last_resort {
            return Ok(session);
        }
        if causes.is_empty() {
            return Err(self.silence());
        }
        causes.sort();
        let cause = format!("{}: {}", self.settings.shown, causes.join("; "));
        Err(if may_pass { Trouble::Passing(cause) } else { StoreError::Refused(cause).into() })
    }

    async fn connect_to(&self, server: &Config) -> Result<Session, tokio_postgres::Error> {
        let (client, mut connection) = server.connect(self.tls.clone()).await?;
        let (state, mut answers) = (Arc::<State>::default(), self.answers.subscribe());
        let (noted, watched) = (state.clone(), state.clone());
        let carry = async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                let AsyncMessage::Notice(notice) = message else { continue };
                // Its text is translated, and its code is that of any warning.
                noted.unreplicated.fetch_or(notice.routine() == Some("SyncRepWaitForLSN"), SeqCst);
                tracing::debug!("the database warns: {}", notice.message());
            }
        };
        let hang_up = async move {
            while answers.changed().await.is_ok() && watched.outlives(*answers.borrow()) {}
        };
        let carrier = tokio::spawn(async move {
            tokio::select! {
                () = carry => {}
                () = hang_up => {}
            }
        });
        let session = Session { client, state, carrier };
        session.client.batch_execute(SETTINGS).await?;
        let started = "select pg_postmaster_start_time()";
        let started: Server = session.client.query_one_scalar(started, &[]).await?;
        session.state.server.get_or_init(|| started);
        Ok(session)
    }
}

fn roots(settings: &Settings) -> Result<RootCertStore, StoreError> {
    let mut roots = RootCertStore::empty();
    if let Some(file) = &settings.roots {
        let bad = |cause| StoreError::BadUrl(format!("sslrootcert {file:?} {cause}"));
        let found =
            CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        roots.add_parsable_certificates(found.map_err(|it| bad(format!("cannot be read: {it}")))?);
        if roots.is_empty() {
            return Err(bad("holds no certificate in PEM".into()));
        }
    } else if settings.servers.iter().any(|server| server.get_ssl_mode() != SslMode::Disable) {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    Ok(roots)
}

/// One connection. Dropping it hangs up.
pub struct Session {
    pub client: Client,
    state: Arc<State>,
    carrier: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    server: OnceLock<Server>,
    unreplicated: AtomicBool,
    bears_silence: AtomicBool,
}

impl State {
    fn outlives(&self, answer: Option<Server>) -> bool {
        match answer {
            Some(server) => self.server.get().is_none_or(|own| *own == server),
            None => self.bears_silence.load(SeqCst),
        }
    }
}

impl Session {
    fn server(&self) -> Option<Server> {
        self.state.server.get().copied()
    }

    /// Whether it stays open while the lease gets no answer. It closes if another server gives one.
    pub fn bear_silence(&self, bears: bool) {
        self.state.bears_silence.store(bears, SeqCst);
    }

    /// When its wait for a synchronous replica is cancelled, a commit succeeds with a mere warning.
    pub async fn durably<T>(
        &self,
        commit: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Trouble> {
        let outcome = commit.await?;
        if self.state.unreplicated.swap(false, SeqCst) {
            return Err(Trouble::Passing(
                "the wait for its synchronous replica was cancelled".into(),
            ));
        }
        Ok(outcome)
    }

    /// Ends the transactions that have been writing to a table for this long: a broker that is
    /// frozen or cut off would keep its locks for ever. It does nothing once `token` is replaced.
    pub async fn evict(
        &self,
        table: &str,
        age: Duration,
        token: Option<i64>,
    ) -> Result<(), Trouble> {
        let evict = "
            select pg_terminate_backend(pid) from pg_stat_activity
            where usename = session_user and datname = current_database()
                and xact_start <= clock_timestamp() - make_interval(secs => $2)
                and pid in (
                    select pid from pg_locks where relation = $1::text::regclass
                        and mode in ('RowShareLock', 'RowExclusiveLock')
                )
                and ($3::bigint is null or $3 = (select token from postino.lease))";
        self.client.execute(evict, &[&table, &age.as_secs_f64(), &token]).await?;
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.carrier.abort();
    }
}
