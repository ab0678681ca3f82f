//! Tests for your handlers, and for the broker itself.
//!
//! - [`TestBroker`] is a throwaway broker for your own tests. It can put its clock forward,
//!   restart, and deliver everything twice.
//! - [`Stress`] runs a seeded workload against a real broker, while it drops connections and kills
//!   the process.
//! - [`simulate`] runs that workload against the broker's state machines, on a made-up clock and
//!   disk, and replays exactly from its seed.
//!
//! The last two keep a history of what their clients saw, and one checker judges it in a [`Report`].

mod broker;
mod checker;
mod history;
mod relay;
mod report;
mod simulation;
mod stress;
mod tap;
#[cfg(test)]
mod tests;
mod workload;

pub use broker::TestBroker;
pub use checker::Rule;
pub use history::Totals;
pub use report::Report;
pub use simulation::simulate;
pub use stress::{Stress, StressError};
