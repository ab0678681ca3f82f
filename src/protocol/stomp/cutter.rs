//! Finds where frames end. It looks at each byte once, however slowly they come.

use bytes::{Buf, Bytes, BytesMut};
use memchr::{memchr, memchr2};

use super::Mistake;
use crate::protocol::{LOGIN_FRAME_BYTES, take_frame};

/// No command is longer, with its line end.
const COMMAND_BYTES: usize = 16;
const HEAD_BYTES: usize = 1 << 20;
const HEADERS: usize = 1000;

/// A head of up to this size is not worth a copy of the body.
const PINNED_HEAD_BYTES: usize = 512;

pub struct Frame {
    bytes: Bytes,
    body_start: usize,
    pub has_length: bool,
}

impl Frame {
    pub fn head(&self) -> &[u8] {
        &self.bytes[..self.body_start]
    }

    pub fn body(&self) -> &[u8] {
        &self.bytes[self.body_start..self.bytes.len() - 1]
    }

    /// The body, which keeps little more than itself in memory.
    pub fn kept_body(&self) -> Bytes {
        match self.body_start <= PINNED_HEAD_BYTES {
            true => self.bytes.slice_ref(self.body()),
            false => Bytes::copy_from_slice(self.body()),
        }
    }
}

/// What is known of the frame at the front of the input.
#[derive(Default)]
pub struct Cutter {
    searched: usize,
    /// Where the line that has not ended begins, or else the body.
    next: usize,
    lines: usize,
    length: Option<usize>,
    has_head: bool,
}

impl Cutter {
    /// `body_limit` is `None` before the login.
    pub fn next(
        &mut self,
        input: &mut BytesMut,
        body_limit: Option<usize>,
    ) -> Result<Option<Frame>, Mistake> {
        if self.searched == 0 {
            // Heart-beats.
            input.advance(input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
        }
        while !self.has_head {
            if !self.find_line(input, body_limit.map_or(LOGIN_FRAME_BYTES, |_| HEAD_BYTES))? {
                return Ok(None);
            }
        }
        let limit = body_limit.unwrap_or_else(|| LOGIN_FRAME_BYTES - self.next);
        let Some(end) = self.find_end(input, limit)? else { return Ok(None) };
        if input.get(end).is_some_and(|&byte| byte != 0) {
            return Err("no NUL follows the body: content-length must count its bytes".into());
        }
        let Some(bytes) = take_frame(input, end + 1) else { return Ok(None) };
        let Self { next, length, .. } = std::mem::take(self);
        Ok(Some(Frame { bytes, body_start: next, has_length: length.is_some() }))
    }

    /// What there is of the head of a frame that could not be cut.
    pub fn whole_lines<'a>(&self, input: &'a [u8]) -> &'a [u8] {
        &input[..self.next]
    }

    fn find_line(&mut self, input: &[u8], head_limit: usize) -> Result<bool, Mistake> {
        let limit = if self.lines == 0 { COMMAND_BYTES } else { head_limit };
        let allowed = &input[..input.len().min(limit)];
        let Some(found) = memchr2(b'\n', 0, &allowed[self.searched..]) else {
            self.searched = allowed.len();
            return match self.lines {
                _ if allowed.len() < limit => Ok(false),
                0 => Err(format!("no STOMP command starts with {}", allowed.escape_ascii())),
                _ => Err(format!("a frame's headers are limited to {limit} bytes")),
            };
        };
        let end = self.searched + found;
        if input[end] == 0 {
            return Err("a NUL came before the blank line that ends a frame's headers".into());
        }
        match &input[self.next..end] {
            b"" | b"\r" => self.has_head = true,
            _ if self.lines > HEADERS => {
                return Err(format!("a frame is limited to {HEADERS} headers"));
            }
            line => {
                if let (None, Some(digits)) = (self.length, line.strip_prefix(b"content-length:")) {
                    let length = str::from_utf8(digits).ok().and_then(|it| it.trim().parse().ok());
                    self.length = Some(length.ok_or("content-length must be a number of bytes")?);
                }
            }
        }
        (self.searched, self.next, self.lines) = (end + 1, end + 1, self.lines + 1);
        Ok(true)
    }

    /// The place of the NUL.
    fn find_end(&mut self, input: &[u8], limit: usize) -> Result<Option<usize>, Mistake> {
        let too_long = || format!("the body is over the limit of {limit} bytes: split it");
        if let Some(length) = self.length {
            return if length > limit { Err(too_long()) } else { Ok(Some(self.next + length)) };
        }
        let allowed = &input[..input.len().min(self.next + limit + 1)];
        match memchr(0, &allowed[self.searched..]) {
            Some(found) => Ok(Some(self.searched + found)),
            None if allowed.len() > self.next + limit => Err(too_long()),
            None => {
                self.searched = allowed.len();
                Ok(None)
            }
        }
    }
}
