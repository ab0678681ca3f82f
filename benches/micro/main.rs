//! Times the parts on a message's way, each alone: `cargo bench --bench micro --features internals`.

mod backlog;
mod codecs;
mod selectors;
mod store;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use postino::internals::{Message, Properties, scenario};

/// The binary's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE_BYTES: usize = 256 << 10;

/// An order with the properties `region`, `team`, which is `team-NUMBER`, and `price`.
fn order(number: i32) -> Message {
    let properties = Properties::new(&[
        ("region".into(), "europe".into()),
        ("team".into(), format!("team-{number}").into()),
        ("price".into(), number.into()),
    ]);
    Message { properties, ..scenario::message() }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .sample_size(20)
        .nresamples(5000);
    targets = codecs::bench, selectors::bench, backlog::bench, store::bench
}
criterion_main!(benches);
