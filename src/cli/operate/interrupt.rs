//! Ctrl-C and SIGTERM, for commands that have something to finish or to say first.

use std::{io, process};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use super::failure::{Exit, Result};

pub struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// From here on the first signal is only noted. A second ends the process.
    pub fn catch() -> Result<Self> {
        let listen = |kind| signal(kind).map_err(|error: io::Error| Exit::Failed.because(error));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let (raise, raised) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
                if raise.send_replace(true) {
                    process::exit(Exit::Interrupted as i32);
                }
            }
        });
        Ok(Self(raised))
    }

    pub fn check(&self) -> Result {
        if *self.0.borrow() { Err(Exit::Interrupted.because("interrupted")) } else { Ok(()) }
    }

    pub async fn raised(&self) {
        let _ = self.0.clone().wait_for(|&is_raised| is_raised).await;
    }
}
