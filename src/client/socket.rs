//! A link to a remote broker: the native protocol over TCP.

use std::{io, time::Duration};

use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::mpsc::UnboundedReceiver,
    time::{MissedTickBehavior, interval, timeout},
};

use super::{Error, Result, driver::log_in};
use crate::{
    command::{self, Cause, Link, Login, Outbox, Submission},
    protocol::{Output, native::ClientSide},
};

const DEFAULT_PORT: u16 = 61616;
const READ_BYTES: usize = 256 << 10;
const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

/// How many heartbeats fit in the silence after which a peer is given up.
const BEATS: u32 = 3;

/// The addresses of a broker, and how patient to be with it.
pub struct Remote {
    /// The one to try first is in front.
    addresses: Vec<String>,
    silence: Duration,
    pub reconnect_for: Duration,
}

impl Remote {
    pub fn new(url: &str, silence: Duration, reconnect_for: Duration) -> Result<Self> {
        let list = url.strip_prefix("failover:").unwrap_or(url);
        let list = list.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(list);
        let addresses = list.split(',').map(|one| address(one.trim())).collect::<Option<_>>();
        let addresses = addresses.ok_or_else(|| Error::InvalidUrl(url.into()))?;
        Ok(Self { addresses, silence, reconnect_for })
    }

    /// Tries each address once, and logs in at the first that answers.
    pub async fn connect(&mut self, login: &Login) -> Result<Link> {
        let mut failures = Vec::new();
        for _ in 0..self.addresses.len() {
            let address = self.addresses[0].clone();
            self.addresses.rotate_left(1);
            let attempt = async {
                let link = dial(&address, self.silence).await;
                log_in(
                    link.map_err(|error| Error::ConnectionLost(error.to_string()))?,
                    login.clone(),
                )
                .await
            };
            match timeout(self.silence.min(LONGEST_HANDSHAKE), attempt).await {
                Ok(Err(Error::ConnectionLost(reason))) => {
                    failures.push(format!("{address}: {reason}"))
                }
                Ok(result) => return result,
                Err(_) => failures.push(format!("{address}: timed out")),
            }
        }
        Err(Error::Unreachable(failures.join("; ")))
    }
}

/// `host:port`, from that or `tcp://host:port`, with or without the port.
fn address(url: &str) -> Option<String> {
    let authority = url.strip_prefix("tcp://").unwrap_or(url).trim_end_matches('/');
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, DEFAULT_PORT),
    };
    let is_host = !host.is_empty() && !host.contains(['/', '?', '@', '(', ' ']);
    is_host.then(|| format!("{host}:{port}"))
}

async fn dial(address: &str, silence: Duration) -> io::Result<Link> {
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let (mut input, mut output) = (BytesMut::new(), Output::default());
    ClientSide::greet(silence, &mut output);
    socket.write_all_buf(&mut output).await?;
    let protocol = loop {
        if socket.read_buf(&mut input).await? == 0 {
            return Err(io::Error::other("it hung up without a greeting: is it a postino broker?"));
        }
        if let Some(protocol) = ClientSide::greeted(&mut input).map_err(io::Error::other)? {
            break protocol;
        }
    };
    let (link, submissions, outbox) = command::link();
    let mut carrier = Carrier { socket, protocol, input, output, submissions, outbox };
    tokio::spawn(async move {
        if let Err(error) = carrier.run(silence).await {
            carrier.outbox.close(Cause::Closed.because(error.to_string()));
        }
    });
    Ok(link)
}

/// Stands at the broker's end of a link, and carries it over a socket.
struct Carrier {
    socket: TcpStream,
    protocol: ClientSide,
    input: BytesMut,
    output: Output,
    submissions: UnboundedReceiver<Submission>,
    outbox: Outbox,
}

impl Carrier {
    /// Succeeds when the link is dropped.
    async fn run(&mut self, silence: Duration) -> io::Result<()> {
        let (mut reader, mut writer) = self.socket.split();
        let mut beats = interval(silence / BEATS);
        // A runtime that was blocked must not take its own absence for the broker's.
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut silent_beats = 0;
        loop {
            if self.input.capacity() - self.input.len() < READ_BYTES / 16 {
                self.input.reserve(READ_BYTES);
            }
            let is_writing = self.output.has_remaining();
            tokio::select! {
                submission = self.submissions.recv(), if !is_writing => {
                    let Some(Submission { requests, .. }) = submission else { return Ok(()) };
                    requests.into_iter().for_each(|one| self.protocol.encode(one, &mut self.output));
                }
                written = writer.write_buf(&mut self.output), if is_writing => drop(written?),
                read = reader.read_buf(&mut self.input) => {
                    if read? == 0 {
                        return Err(io::Error::other("the broker hung up"));
                    }
                    silent_beats = 0;
                    let mut events = Vec::new();
                    while let Some(event) = self.protocol.decode(&mut self.input).map_err(io::Error::other)? {
                        events.push(event);
                    }
                    self.outbox.extend(events, None);
                }
                _ = beats.tick() => {
                    silent_beats += 1;
                    if silent_beats > BEATS {
                        return Err(io::Error::other(format!("the broker was silent for {silence:?}")));
                    }
                    self.protocol.heartbeat(&mut self.output);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(url: &str) -> Result<Vec<String>> {
        Remote::new(url, Duration::ZERO, Duration::ZERO).map(|remote| remote.addresses)
    }

    #[test]
    fn a_url_is_one_address_or_a_list() {
        assert_eq!(addresses("tcp://a").unwrap(), ["a:61616"]);
        assert_eq!(
            addresses("a:1, tcp://[::1]:2/,[::1]").unwrap(),
            ["a:1", "[::1]:2", "[::1]:61616"]
        );
        assert_eq!(addresses("failover:(tcp://a:1,tcp://b:2)").unwrap(), ["a:1", "b:2"]);
    }

    #[test]
    fn other_schemes_and_options_are_refused() {
        for url in ["", "ssl://a:1", "amqp://a", "a:port", "a:1,", "a:1?x=1", "failover:(a:1)?x=1"]
        {
            assert_eq!(addresses(url), Err(Error::InvalidUrl(url.into())));
        }
    }
}
