//! Sockets: accepts them, finds out which protocol each speaks, and drives it.

mod crowd;
mod driver;
mod input;
mod listener;
#[cfg(test)]
mod tests;
pub mod tls;
mod watch;

use std::{io, sync::Arc, time::Duration};

use actix_rt::ArbiterHandle;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout_at},
};

pub use self::{crowd::Crowd, listener::Listener};
use self::{crowd::Seat, driver::drive, input::Input};
use crate::{
    command::{Link, Login, Origin, Refusal},
    config::{Limits, Origins},
    message::Text,
    protocol::{
        NO_ENVELOPE,
        amqp::{self, Amqp},
        native::{self, Native},
        openwire::OpenWire,
        stomp::{self, Stomp},
        websocket::{self, WebSocket},
    },
};

/// How long a new connection has to finish its protocol's handshake.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// How many bytes it takes to tell the protocols apart.
const GREETING_BYTES: usize = 4;

/// What a connection's bytes pass through: TCP, or a layer over it.
trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket for S {}

/// The way from a listener into a broker.
#[derive(Clone)]
pub struct Gate {
    /// The threads that drive sockets, taken in turn. There must be at least one.
    pub arbiters: Vec<ArbiterHandle>,
    /// Opens a connection to the broker. It is called on the thread that drives the socket.
    pub link: Arc<dyn Fn(Origin) -> Link + Send + Sync>,
    pub limits: Limits,
    pub websocket_origins: Origins,
    pub crowd: Arc<Crowd>,
    /// The same after a restart, and different for each broker.
    pub broker_id: Text,
    /// Clients are asked to give the broker up after this long a silence, if not sooner.
    pub silence: Option<Duration>,
}

/// Why a connection is over.
#[derive(Debug, thiserror::Error)]
enum Ending {
    #[error("the client left")]
    Left,
    #[error("the socket failed: {0}")]
    Lost(#[from] io::Error),
    #[error("{0}")]
    ClosedByBroker(Refusal),
    #[error("{0}")]
    Broken(String),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("the client did not finish its handshake in time")]
    NoHandshake,
    #[error("nothing came from the client for {0:?}")]
    Silent(Duration),
    #[error("it had not logged in, and a newer connection needed its place")]
    GaveWay,
}

/// Serves one socket to its end, in the protocol that its first bytes belong to.
async fn converse(
    mut socket: impl Socket,
    origin: Origin,
    gate: &Gate,
    seat: &Seat,
    deadline: Instant,
) -> Ending {
    let input = match greeting(&mut socket, deadline).await {
        Ok(input) => input,
        Err(ending) => return ending,
    };
    let new_stomp = |envelope| Stomp::new(Login::new_name(), &gate.limits, envelope);
    match input.bytes[..] {
        // The size of a frame that is small enough to come before login.
        [0, 0, ..] => {
            let protocol =
                OpenWire::new(gate.broker_id.clone(), &gate.limits).watched(gate.silence);
            drive(socket, input, protocol, (gate.link)(origin), seat, deadline).await
        }
        _ if input.bytes.starts_with(&native::MAGIC[..GREETING_BYTES]) => {
            let protocol = Native::new(gate.limits.message_bytes).watched(gate.silence);
            drive(socket, input, protocol, (gate.link)(origin), seat, deadline).await
        }
        // Boxed, so that the other protocols' connections do not pay for their state.
        _ if stomp::is_greeting(&input.bytes) => {
            let protocol = new_stomp(NO_ENVELOPE);
            Box::pin(drive(socket, input, protocol, (gate.link)(origin), seat, deadline)).await
        }
        _ if input.bytes.starts_with(amqp::GREETING) => {
            let has_certificate = origin.certificate.is_some();
            let protocol = Amqp::new(gate.broker_id.clone(), &gate.limits, has_certificate);
            Box::pin(drive(socket, input, protocol, (gate.link)(origin), seat, deadline)).await
        }
        _ if websocket::is_greeting(&input.bytes) => {
            let origins = gate.websocket_origins.clone();
            let protocol = WebSocket::new(origins, stomp::SUBPROTOCOLS, new_stomp);
            Box::pin(drive(socket, input, protocol, (gate.link)(origin), seat, deadline)).await
        }
        _ => {
            let start = input.bytes[..GREETING_BYTES].escape_ascii();
            Ending::Broken(format!("no protocol that this port speaks starts with {start}"))
        }
    }
}

async fn greeting(socket: &mut impl Socket, deadline: Instant) -> Result<Input, Ending> {
    let mut input = Input::default();
    while input.bytes.len() < GREETING_BYTES {
        timeout_at(deadline, input.read(socket)).await.map_err(|_| Ending::NoHandshake)??;
    }
    Ok(input)
}
