//! A broker that has lost an actor or its store must stop loudly, not leave its clients waiting.

use tokio::sync::watch;

#[derive(Default)]
struct State {
    stopping: bool,
    failure: Option<String>,
}

#[derive(Clone, Default)]
pub struct Health(watch::Sender<State>);

impl Health {
    pub fn fail(&self, cause: String) {
        self.0.send_modify(|state| {
            if state.failure.is_none() {
                tracing::error!("the broker stops: {cause}");
                state.failure = Some(cause);
            }
        });
    }

    pub async fn failure(&self) -> String {
        let mut changes = self.0.subscribe();
        let state = changes.wait_for(|state| state.failure.is_some()).await;
        state.ok().and_then(|state| state.failure.clone()).unwrap_or_default()
    }

    /// Returns what to tell clients.
    pub fn begin_stopping(&self) -> String {
        self.0.send_modify(|state| state.stopping = true);
        let failed = self.0.borrow().failure.is_some();
        if failed { "the broker has failed: see its log" } else { "the broker is stopping" }.into()
    }

    pub fn is_stopping(&self) -> bool {
        self.0.borrow().stopping
    }

    pub fn vital(&self, part: &'static str) -> Vital {
        Vital { health: self.clone(), part, ended: false }
    }
}

/// Fails the broker if it is dropped before [`end`](Self::end), as it is when its task panics.
pub struct Vital {
    health: Health,
    part: &'static str,
    ended: bool,
}

impl Vital {
    pub fn end(&mut self) {
        // actix calls `stopped` also on an actor that a panic is unwinding.
        self.ended = !std::thread::panicking();
    }
}

impl Drop for Vital {
    fn drop(&mut self) {
        if !self.ended && !self.health.is_stopping() {
            self.health.fail(format!("{} died, which is a bug: please report it", self.part));
        }
    }
}

#[cfg(test)]
mod tests {
    use actix::{Actor, Context, Handler, System};

    use super::*;

    struct Part(Vital);

    impl Actor for Part {
        type Context = Context<Self>;

        fn stopped(&mut self, _: &mut Context<Self>) {
            self.0.end();
        }
    }

    struct Bug;

    impl actix::Message for Bug {
        type Result = ();
    }

    impl Handler<Bug> for Part {
        type Result = ();

        fn handle(&mut self, _: Bug, _: &mut Context<Self>) {
            panic!("a bug");
        }
    }

    #[test]
    fn an_actor_that_panics_fails_the_broker() {
        let health = Health::default();
        System::new().block_on(async {
            Part(health.vital("a part")).start().send(Bug).await.unwrap_err();
        });
        let failure = health.0.borrow().failure.clone();
        assert!(failure.is_some_and(|cause| cause.starts_with("a part died")));
    }
}
