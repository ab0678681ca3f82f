//! Waits for any number of actors without a reply from each.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub type Then = Box<dyn FnOnce() + Send>;

/// Runs its action when the last clone is dropped.
#[derive(Clone)]
pub struct Latch {
    _action: Arc<Action>,
}

struct Action(Mutex<Option<Then>>);

impl Latch {
    pub fn new(then: impl FnOnce() + Send + 'static) -> Self {
        Self { _action: Arc::new(Action(Mutex::new(Some(Box::new(then))))) }
    }

    pub fn awaited() -> (Self, impl Future<Output = ()>) {
        let (opened, open) = oneshot::channel::<()>();
        (Self::new(|| drop(opened)), open.map(drop))
    }
}

impl Drop for Action {
    fn drop(&mut self) {
        self.0.get_mut().take().into_iter().for_each(|then| then());
    }
}
