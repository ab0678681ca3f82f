//! The real binary on real files, on a bad day.
#![cfg(all(target_os = "linux", feature = "cli"))]

mod clock;
mod damage;
mod full;
mod image;
mod power;
mod server;
mod shim;
mod space;
mod stomp;
mod syncs;
