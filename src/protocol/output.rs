//! Bytes on their way to a socket.

use std::{collections::VecDeque, io::IoSlice};

use bytes::{Buf, Bytes};

/// From this size on, a vectored write is cheaper than a copy.
const SHARED_BYTES: usize = 8 << 10;

/// A buffer that grew past this is given back once it is empty.
const KEPT_BYTES: usize = 1 << 20;

/// Small writes are gathered in one buffer; large bodies are spliced in by reference.
#[derive(Default)]
pub struct Output {
    /// Append freely. Patch only what the current frame appended.
    pub bytes: Vec<u8>,
    sent: usize,
    /// Each goes in front of the byte at its offset.
    splices: VecDeque<(usize, Bytes)>,
    spliced: usize,
}

impl Output {
    pub fn share(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARED_BYTES {
            self.bytes.extend_from_slice(bytes);
        } else {
            self.spliced += bytes.len();
            self.splices.push_back((self.bytes.len(), bytes.clone()));
        }
    }

    /// Writes a frame behind its length, a big-endian `u32`.
    pub fn frame(&mut self, write: impl FnOnce(&mut Self)) {
        let prefix = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 4]);
        let before = self.remaining();
        write(self);
        let length = (self.remaining() - before) as u32;
        self.bytes[prefix..prefix + 4].copy_from_slice(&length.to_be_bytes());
    }

    fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let mut from = self.sent;
        let splices = self.splices.iter().map(|(offset, bytes)| (*offset, &bytes[..]));
        splices
            .chain([(self.bytes.len(), &[][..])])
            .flat_map(move |(to, splice)| {
                [&self.bytes[std::mem::replace(&mut from, to)..to], splice]
            })
            .filter(|chunk| !chunk.is_empty())
    }
}

impl Buf for Output {
    fn remaining(&self) -> usize {
        self.bytes.len() - self.sent + self.spliced
    }

    fn chunk(&self) -> &[u8] {
        self.chunks().next().unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        slices
            .iter_mut()
            .zip(self.chunks())
            .map(|(slice, chunk)| *slice = IoSlice::new(chunk))
            .count()
    }

    fn advance(&mut self, mut count: usize) {
        while let Some((offset, splice)) = self.splices.front_mut()
            && count > *offset - self.sent
        {
            count -= *offset - self.sent;
            self.sent = *offset;
            let step = count.min(splice.len());
            splice.advance(step);
            self.spliced -= step;
            count -= step;
            if splice.is_empty() {
                self.splices.pop_front();
            }
        }
        self.sent += count;
        if self.remaining() == 0 {
            self.sent = 0;
            self.bytes.clear();
            self.bytes.shrink_to(KEPT_BYTES);
        } else if self.sent >= KEPT_BYTES.max(self.bytes.len() / 2) {
            // A slow peer may never let the buffer run empty.
            self.bytes.drain(..self.sent);
            self.splices.iter_mut().for_each(|(offset, _)| *offset -= self.sent);
            self.sent = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_writes_of_any_size_keep_the_order() {
        let body = Bytes::from_iter((0..SHARED_BYTES).map(|n| n as u8));
        let length = (2 * SHARED_BYTES as u32 + 1).to_be_bytes();
        let expected = [&length[..], &body, &body, b"!"].concat().repeat(2);
        for step in [1, 4, 5, SHARED_BYTES, SHARED_BYTES + 4, usize::MAX] {
            let mut output = Output::default();
            for _ in 0..2 {
                output.frame(|output| {
                    output.share(&body);
                    output.share(&body);
                    output.bytes.push(b'!');
                });
            }
            let mut written = Vec::new();
            while output.has_remaining() {
                let mut slices = [IoSlice::new(&[]); 3];
                output.chunks_vectored(&mut slices);
                let before = written.len();
                written.extend(slices.iter().flat_map(|slice| slice.iter().copied()).take(step));
                output.advance(written.len() - before);
            }
            assert!(written == expected, "in steps of {step}");
        }
    }

    #[test]
    fn a_buffer_that_never_runs_empty_stays_small() {
        let mut output = Output::default();
        let part = |round: u8| [vec![round; 100_000], vec![!round; SHARED_BYTES]];
        for round in 0..100 {
            let [copied, shared] = part(round);
            output.bytes.extend(copied);
            output.share(&shared.into());
            if round > 0 {
                let expected = part(round - 1).concat();
                assert!(output.copy_to_bytes(expected.len()) == expected, "in round {round}");
            }
            assert!(output.bytes.len() < 2 * KEPT_BYTES);
        }
    }
}
