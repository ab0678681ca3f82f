//! Looking without taking.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures::{Stream, StreamExt};

use super::{Consumer, Received, Result};

/// A stream of copies of a queue's messages. It ends with the last of them.
#[derive(Debug)]
pub struct Browser(pub(super) Consumer);

impl Stream for Browser {
    type Item = Result<Received>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context).map_ok(|delivery| delivery.received.clone())
    }
}
