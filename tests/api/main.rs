//! The Rust API against a real broker. Each test in a list runs embedded and over a socket.

/// Makes two tests of each `async fn(&mut World) -> Result<()>`.
macro_rules! embedded_and_remote {
    ($($test:ident),* $(,)?) => {
        in_a_world!(embedded, Embedded: $($test),*);
        in_a_world!(remote, Remote: $($test),*);
    };
}

macro_rules! in_a_world {
    ($module:ident, $way:ident: $($test:ident),* $(,)?) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                crate::world::World::run(crate::world::Way::$way, super::$test).await;
            })*
        }
    };
}

/// Asserts that a result is an error that fits a pattern.
macro_rules! assert_fails {
    ($result:expr, $error:pat) => {
        match $result {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}

mod acknowledging;
mod actors;
mod backlogs;
mod dispatch;
mod embedding;
mod grants;
mod guarded;
mod lifetimes;
mod messages;
mod owners;
mod proxy;
mod reconnecting;
mod requests;
mod rooms;
mod routing;
mod sending;
mod timing;
mod tls;
mod topics;
mod transactions;
mod world;
mod xa;
