//! The Rust client's protocol: requests and events as they are, in postcard.
//!
//! Each side opens with a greeting. Then come frames, each a big-endian `u32` length and one
//! request or event. An empty frame is a heartbeat.

mod client;
mod server;
#[cfg(test)]
mod tests;

use std::mem;

use bytes::{Buf, BufMut, BytesMut};
use serde::{Serialize, de::DeserializeOwned};

pub use client::ClientSide;
pub use server::{LONGEST_SILENCE, Native, SHORTEST_SILENCE};

use super::{
    Output,
    framing::{drop_frame, has_frame},
};

/// A connection's first bytes. No OpenWire length, STOMP verb or AMQP header starts like this.
pub const MAGIC: &[u8; 8] = b"\xF0postino";

/// postcard is positional: any change to a request or an event, but for a new last variant that
/// old peers are never sent, is a new version.
const VERSION: u16 = 1;

/// Laid out the same in every version, so that peers can tell that they differ.
struct Greeting {
    version: u16,
    /// From the client, the silence in milliseconds after which either side may give up.
    /// From the broker, the bytes in the largest frame that it takes. Its greeting is followed by
    /// the longest silence of its own, in milliseconds, that a client should bear.
    limit: u32,
}

impl Greeting {
    fn write(limit: u32, output: &mut Output) {
        output.bytes.put_slice(MAGIC);
        output.bytes.put_u16(VERSION);
        output.bytes.put_u32(limit);
    }

    fn read(input: &mut BytesMut) -> Result<Option<Self>, String> {
        if !MAGIC.starts_with(&input[..input.len().min(MAGIC.len())]) {
            return Err("the peer does not speak postino's native protocol".into());
        }
        if input.len() < MAGIC.len() + size_of::<u16>() + size_of::<u32>() {
            return Ok(None);
        }
        input.advance(MAGIC.len());
        Ok(Some(Self { version: input.get_u16(), limit: input.get_u32() }))
    }

    fn agreed_limit(&self) -> Result<u32, String> {
        if self.version == VERSION {
            return Ok(self.limit);
        }
        Err(format!(
            "the peer speaks version {} of the native protocol and this side {VERSION}: \
             use the same release of postino on both",
            self.version
        ))
    }
}

fn write_frame(value: &impl Serialize, output: &mut Output) {
    output.frame(|output| {
        let written = postcard::to_io(value, &mut output.bytes);
        written.expect("commands are plain data, and a vector takes any number of bytes");
    });
}

fn write_heartbeat(output: &mut Output) {
    output.frame(|_| ());
}

#[derive(Default)]
struct Frames {
    /// The length of the frame that is arriving, or 0 between frames.
    length: usize,
}

impl Frames {
    fn read<T: DeserializeOwned>(
        &mut self,
        input: &mut BytesMut,
        limit: usize,
    ) -> Result<Option<T>, String> {
        while self.length == 0 {
            let Ok(length) = input.try_get_u32() else { return Ok(None) };
            self.length = length as usize;
        }
        if self.length > limit {
            return Err(format!("a frame of {} bytes is over the limit of {limit}", self.length));
        }
        if !has_frame(input, self.length) {
            return Ok(None);
        }
        let length = mem::take(&mut self.length);
        // Decoding copies what it keeps, so the frame needs no memory of its own.
        let value = match postcard::take_from_bytes(&input[..length]) {
            Ok((value, [])) => value,
            Ok(_) => return Err(format!("a frame of {length} bytes has bytes to spare")),
            Err(error) => return Err(format!("a frame of {length} bytes is malformed: {error}")),
        };
        drop_frame(input, length);
        Ok(Some(value))
    }
}
