//! `postino stress`.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use humantime::parse_duration;
use tokio::signal::unix::{SignalKind, signal};

use super::Failure;
use crate::testkit::{self, Report};

/// Tests a broker with a seeded workload, dropped connections and kill -9. Exits 0 only if clean.
#[derive(clap::Args)]
pub struct Stress {
    /// Fixes the workload and the faults [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// How long things go wrong, such as 30s or 5m.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    duration: Duration,

    /// Tests this running broker, without kills, instead of starting one.
    #[arg(long, value_name = "tcp://HOST:PORT")]
    listener: Option<String>,

    /// Runs its broker on this database, which nothing else may use; add ?lease=200ms.
    #[arg(long, value_name = "postgres://USER@HOST/DATABASE", conflicts_with = "listener")]
    store: Option<String>,

    /// Half-way, takes a backup under load, and goes on from its restore.
    #[arg(long, conflicts_with_all = ["listener", "store", "simulate"])]
    restore: bool,

    /// Simulates so many steps on a made-up clock and disk instead; a seed replays exactly.
    #[arg(long, value_name = "STEPS", conflicts_with_all = ["listener", "store", "duration"])]
    simulate: Option<u64>,
}

impl Stress {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        say(format!("seed {seed}"));
        let report = match self.simulate {
            Some(steps) => {
                let report = testkit::simulate(seed, steps);
                say(format!("history {:016x}", report.fingerprint()));
                report
            }
            None => self.run_live(seed).await?,
        };
        say(report.to_string());
        Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn run_live(self, seed: u64) -> Result<Report, Failure> {
        let stress = match (self.listener, self.store) {
            (Some(url), _) => testkit::Stress::of_url(url),
            (None, Some(store)) => testkit::Stress::of_binary_on(env::current_exe()?, store),
            (None, None) if self.restore => {
                testkit::Stress::of_binary(env::current_exe()?).restoring()
            }
            (None, None) => testkit::Stress::of_binary(env::current_exe()?),
        };
        let progress = |time: Duration, totals| say(format!("{:4}s  {totals}", time.as_secs()));
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // Dropping the run ends its broker, and deletes the folder.
        tokio::select! {
            biased;
            _ = terminate.recv() => Err("stopped before the verdict".into()),
            _ = interrupt.recv() => Err("stopped before the verdict".into()),
            report = stress.seed(seed).duration(self.duration).run(progress) => Ok(report?),
        }
    }
}

/// Nobody may be reading, and the exit status still counts.
fn say(line: String) {
    let _ = writeln!(io::stdout(), "{line}");
}
