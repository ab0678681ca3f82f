//! The short, fixed set of stress runs and simulations. With the `faults` feature it also plants
//! each fault, and sees the checker catch it.

use std::process::{Command, Output};

use postino::{
    Broker,
    testkit::{Stress, simulate},
};

const BINARY: &str = env!("CARGO_BIN_EXE_postino");

fn stress(arguments: &str, fault: &str) -> (Option<i32>, String) {
    let mut command = Command::new(BINARY);
    command.arg("stress").args(arguments.split(' ')).env("POSTINO_FAULT", fault);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn the_command_shows_progress_and_a_verdict() {
    let (status, output) = stress("--seed 1 --duration 2s", "");
    assert_eq!(status, Some(0), "{output}");
    assert!(output.starts_with("seed 1\n   1s  "), "{output}");
    assert!(output.lines().last().unwrap().starts_with("clean: seed 1, "), "{output}");
}

#[test]
fn settings_in_the_shell_do_not_reach_the_runs_broker() {
    let mut command = Command::new(BINARY);
    command.args(["stress", "--seed", "4", "--duration", "0s"]);
    let output = command.env("POSTINO_AUTO_CREATE", "false").output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn a_run_with_kills_is_clean() {
    let stress = Stress::of_binary(BINARY).seed(2).duration(std::time::Duration::from_secs(4));
    let report = stress.run(|_, _| ()).await.unwrap();
    assert!(report.is_clean(), "{report}");
    let totals = report.totals();
    let happened =
        [totals.kills, totals.dropped_connections, totals.redelivered, totals.dead_lettered];
    assert!(!happened.contains(&0), "{report}");
}

#[tokio::test]
async fn a_run_against_a_url_leaves_the_broker_as_it_was() {
    let broker = Broker::builder().temporary().listen("127.0.0.1:0").start().await.unwrap();
    let url = format!("tcp://{}", broker.addresses()[0]);
    let (status, output) = stress(&format!("--seed 3 --duration 1s --listener {url}"), "");
    assert_eq!(status, Some(0), "{output}");
    let left = broker.counters().into_iter().filter(|(name, counters)| {
        name.name().starts_with("stress") || counters.waiting + counters.in_flight > 0
    });
    assert_eq!(left.collect::<Vec<_>>(), []);
}

#[test]
fn a_bad_url_is_an_error_and_no_verdict() {
    let (status, output) = stress("--listener tcp://127.0.0.1:port", "");
    assert_eq!(status, Some(1));
    assert!(output.ends_with("is not one broker's address: write tcp://host:port\n"), "{output}");
}

#[test]
fn simulations_are_clean() {
    for seed in 1..=24 {
        let report = simulate(seed, 100_000);
        assert!(report.is_clean() && report.totals().kills > 0, "{report}");
    }
}

#[test]
fn a_simulation_replays_exactly_in_another_process() {
    let fingerprint = simulate(5, 50_000).fingerprint();
    let (status, output) = stress("--seed 5 --simulate 50000", "");
    assert_eq!(status, Some(0), "{output}");
    assert!(output.contains(&format!("history {fingerprint:016x}\n")), "{output}");
    assert_ne!(simulate(6, 50_000).fingerprint(), fingerprint);
}

#[cfg(not(feature = "faults"))]
#[test]
fn an_ordinary_build_has_no_faults_to_plant() {
    assert_eq!(stress("--seed 1 --simulate 50000", "LostAck").0, Some(0));
}

#[cfg(feature = "faults")]
mod planted {
    use super::stress;

    const SIMULATED: &str = "--seed 1 --simulate 50000";
    const LIVE: &str = "--seed 1 --duration 1s";

    fn assert_caught(fault: &str, how: &str, rule: &str) {
        let (status, output) = stress(how, fault);
        assert_eq!(status, Some(1), "{fault}: {output}");
        assert!(output.lines().any(|line| line.starts_with(rule)), "{fault}: {output}");
        assert!(output.contains("\nFAILED: seed 1, "), "{fault}: {output}");
    }

    #[test]
    fn the_simulation_catches_faults_in_the_state_machines() {
        assert_caught("LostAck", SIMULATED, "lost ack");
        assert_caught("DroppedCount", SIMULATED, "count fell");
        assert_caught("ExtraCount", SIMULATED, "count overshot");
        assert_caught("UnflaggedRepeat", SIMULATED, "unflagged repeat");
        assert_caught("StoredTwice", SIMULATED, "unflagged repeat");
        assert_caught("BrokenOrder", SIMULATED, "broken order");
        assert_caught("SplitGroup", SIMULATED, "split group");
    }

    /// A kill then loses whatever was confirmed last, be it a send or an ack.
    #[test]
    fn a_confirm_before_the_write_is_caught() {
        assert_caught("EarlyConfirm", "--seed 1 --duration 5s", "lost ");
    }

    #[test]
    fn a_torn_commit_is_caught() {
        assert_caught("TornCommit", LIVE, "torn transaction");
    }

    #[test]
    fn a_prepare_that_shows_its_sends_is_caught() {
        assert_caught("LeakyPrepare", LIVE, "phantom message");
    }

    #[test]
    fn an_early_schedule_is_caught() {
        assert_caught("EarlySchedule", LIVE, "early delivery");
    }
}
