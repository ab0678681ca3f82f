//! What each fuzzer in `fuzz/` does with its bytes. None may panic, hang or allocate much.
//!
//! The tests run each on seeded input.

mod clients;
mod conversations;
#[cfg(not(test))]
#[path = "../protocol/openwire/tests/frames.rs"]
pub mod frames;
mod stomp;

pub use self::{clients::*, conversations::*, stomp::stomp};
use crate::faults::edited;
#[cfg(test)]
use crate::protocol::openwire::tests::frames;
pub use crate::store::rocks::fuzz::*;

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, panic, path::Path};

    use super::*;

    /// Its name, its function, and how many inputs take about a second.
    type Target = (&'static str, fn(&[u8]), u64);

    const TARGETS: &[Target] = &[
        ("activemq", |data| _ = activemq(data), 2000),
        ("amqp", |data| _ = amqp(data), 1000),
        ("content", content, 2000),
        ("cron", cron, 500),
        ("log", log, 500),
        ("marks", marks, 500),
        ("names", names, 2000),
        ("native", native, 2000),
        ("openwire", openwire, 1000),
        ("records", records, 2000),
        ("selector", selector, 2000),
        ("stomp", stomp, 1000),
        ("store", store, 10),
    ];

    #[test]
    fn every_target_passes_on_seeded_input() {
        let times = std::env::var("POSTINO_FUZZ_TIMES").map_or(1, |it| it.parse().unwrap());
        let mut failed = Vec::new();
        for (name, target, inputs) in TARGETS {
            for seed in 0..inputs * times {
                let mut random = fastrand::Rng::with_seed(seed);
                let longest = [8, 16, 100][random.usize(..3)];
                let mut data = vec![0; random.usize(1..longest)];
                random.fill(&mut data);
                if panic::catch_unwind(|| target(&data)).is_err() {
                    failed.push(format!("{name} {data:?}"));
                }
            }
        }
        assert_eq!(failed, Vec::<String>::new());
    }

    #[test]
    fn every_target_has_its_fuzzer() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz");
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let files = fs::read_dir(folder.join("src/bin")).unwrap();
        let found = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        let wanted = TARGETS.iter().map(|(name, ..)| {
            assert!(manifest.contains(&format!("name = \"{name}\"")), "{name}");
            format!("#![no_main]\n\nlibfuzzer_sys::fuzz_target!(|data: &[u8]| {{\n    postino::fuzz::{name}(data);\n}});\n")
        });
        assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(wanted));
    }
}
