//! Writes AMQP's values, for the frames and messages that are too many to build as structs.

use bytes::BufMut;

use super::codes::*;

pub trait Put {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    /// A list or a map, whose members `write` puts and counts.
    fn compound(&mut self, wide_code: u8, write: impl FnOnce(&mut Self) -> usize) -> &mut Self;

    fn null(&mut self) -> &mut Self {
        self.raw(&[NULL])
    }

    fn flag(&mut self, flag: bool) -> &mut Self {
        self.raw(&[if flag { TRUE } else { FALSE }])
    }

    fn uint(&mut self, number: u32) -> &mut Self {
        match u8::try_from(number) {
            Ok(0) => self.raw(&[UINT_0]),
            Ok(small) => self.raw(&[UINT_8, small]),
            Err(_) => self.raw(&[UINT]).raw(&number.to_be_bytes()),
        }
    }

    /// Null for 0.
    fn time(&mut self, millis: u64) -> &mut Self {
        match millis.min(i64::MAX as u64) {
            0 => self.null(),
            millis => self.raw(&[TIMESTAMP]).raw(&millis.to_be_bytes()),
        }
    }

    /// What goes in front of a binary, a string or a symbol of this length.
    fn sized(&mut self, short_code: u8, length: usize) -> &mut Self {
        match u8::try_from(length) {
            Ok(short) => self.raw(&[short_code, short]),
            Err(_) => self.raw(&[short_code | WIDE]).raw(&(length as u32).to_be_bytes()),
        }
    }

    fn binary(&mut self, bytes: &[u8]) -> &mut Self {
        self.sized(BINARY_8, bytes.len()).raw(bytes)
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.sized(STRING_8, text.len()).raw(text.as_bytes())
    }

    fn optional_string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.string(text),
            None => self.null(),
        }
    }

    fn symbol(&mut self, text: &str) -> &mut Self {
        self.sized(SYMBOL_8, text.len()).raw(text.as_bytes())
    }

    /// For the specification's own types, whose descriptors fit in a byte.
    fn described(&mut self, descriptor: u64) -> &mut Self {
        self.raw(&[DESCRIBED, ULONG_8, descriptor as u8])
    }

    /// A described list of `count` fields.
    fn composite(
        &mut self,
        descriptor: u64,
        count: usize,
        write: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        self.described(descriptor).compound(LIST_32, |out| {
            write(out);
            count
        })
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn compound(&mut self, wide_code: u8, write: impl FnOnce(&mut Self) -> usize) -> &mut Self {
        let start = self.len() + 1;
        self.raw(&[wide_code, 0, 0, 0, 0, 0, 0, 0, 0]);
        let count = write(self);
        let size = self.len() - start - 4;
        let mut front = &mut self[start..];
        front.put_u32(size as u32);
        front.put_u32(count as u32);
        self
    }
}
