//! Carries OpenWire over a socket, in a task of its own, so that heartbeats go on whatever the
//! import waits for.

use std::{io, time::Duration};

use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split},
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{MissedTickBehavior, interval},
};

use crate::{
    message::Text,
    protocol::{
        Liveness, Output,
        openwire::client::{Ask, ClientSide, Heard},
    },
};

const SILENCE: Duration = Duration::from_secs(30);
const READ_BYTES: usize = 256 << 10;

/// Dropping it closes the socket. A consumer's prefetch bounds what waits in it.
pub struct Line {
    pub asks: UnboundedSender<(Option<i32>, Ask)>,
    pub heard: UnboundedReceiver<io::Result<Heard>>,
}

pub async fn open(
    mut socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    connection: &Text,
) -> io::Result<Line> {
    let (mut input, mut output) = (BytesMut::new(), Output::default());
    ClientSide::greet(SILENCE, &mut output);
    socket.write_all_buf(&mut output).await?;
    socket.flush().await?;
    let protocol = loop {
        if socket.read_buf(&mut input).await? == 0 {
            return Err(io::Error::other("it hung up without a greeting"));
        }
        match ClientSide::greeted(connection, &mut input).map_err(io::Error::other)? {
            Some(protocol) if protocol.is_postino() => {
                return Err(io::Error::other("that is a postino broker"));
            }
            Some(protocol) => break protocol,
            None => {}
        }
    };
    let ((asks, asked), (hear, heard)) = (unbounded_channel(), unbounded_channel());
    tokio::spawn(async move {
        if let Err(error) = carry(socket, &protocol, input, asked, &hear).await {
            let _ = hear.send(Err(error));
        }
    });
    Ok(Line { asks, heard })
}

async fn carry(
    socket: impl AsyncRead + AsyncWrite,
    protocol: &ClientSide,
    mut input: BytesMut,
    mut asked: UnboundedReceiver<(Option<i32>, Ask)>,
    hear: &UnboundedSender<io::Result<Heard>>,
) -> io::Result<()> {
    let ((mut reader, mut writer), mut output) = (split(socket), Output::default());
    // A broker that watches for no silence sends no heartbeats, and may take long over a commit.
    let (beat, patience) = match protocol.liveness() {
        Liveness::Within(silence) => (silence.min(SILENCE) / 3, 2 * SILENCE),
        _ => (SILENCE, 10 * SILENCE),
    };
    let mut beats = interval(beat);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut silent, mut is_flushed) = (Duration::ZERO, true);
    loop {
        while let Some(heard) = protocol.decode(&mut input).map_err(io::Error::other)? {
            let _ = hear.send(Ok(heard));
        }
        if input.len() == input.capacity() {
            input.reserve(READ_BYTES);
        }
        let is_writing = output.has_remaining();
        let write = async {
            if is_writing {
                writer.write_buf(&mut output).await.map(drop)
            } else {
                writer.flush().await
            }
        };
        tokio::select! {
            ask = asked.recv() => {
                let Some((number, ask)) = ask else { return Ok(()) };
                protocol.encode(number, &ask, &mut output);
            }
            written = write, if is_writing || !is_flushed => {
                written?;
                is_flushed = !is_writing;
            }
            read = reader.read_buf(&mut input) => {
                if read? == 0 {
                    return Err(io::Error::other("it hung up"));
                }
                silent = Duration::ZERO;
            }
            _ = beats.tick() => {
                silent += beat;
                if silent > patience {
                    return Err(io::Error::other(format!("it was silent for {patience:?}")));
                }
                protocol.heartbeat(&mut output);
            }
        }
    }
}
