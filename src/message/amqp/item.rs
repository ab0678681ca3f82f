//! Reads AMQP's values from untrusted bytes, where they lie.
//!
//! Every value states its size, so passing over one takes no look inside, no recursion and no
//! memory. The libraries' decoders recurse without a limit and copy what they read.

use super::codes::*;
use crate::message::reader::Malformed;

/// How many descriptors may stand in front of one value.
const DESCRIPTORS: usize = 8;

/// How deep a message's lists and maps may nest.
const DEPTH: usize = 200;

/// One encoded value.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// The outermost, if it has any.
    pub descriptor: Option<u64>,
    pub code: u8,
    /// What follows the code and the size.
    pub data: &'a [u8],
    /// All of its bytes, unless it is part of an array.
    pub raw: &'a [u8],
}

/// The members of a list, a map or an array.
#[derive(Clone)]
pub struct Items<'a> {
    left: usize,
    rest: &'a [u8],
    /// An array states the descriptor and the code once for all.
    shared: Option<(Option<u64>, u8)>,
}

#[inline]
fn take<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], Malformed> {
    rest.split_off(..length).ok_or(Malformed::Truncated)
}

#[inline]
fn byte(rest: &mut &[u8]) -> Result<u8, Malformed> {
    rest.split_off_first().copied().ok_or(Malformed::Truncated)
}

#[inline]
fn size(code: u8, rest: &mut &[u8]) -> Result<usize, Malformed> {
    match code & WIDE {
        0 => byte(rest).map(usize::from),
        _ => take(rest, 4).map(|bytes| big_endian(bytes) as usize),
    }
}

#[inline]
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[inline]
fn data<'a>(code: u8, rest: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = match code >> 4 {
        0x4 => 0,
        width @ 0x5..=0x9 => 1 << (width - 0x5),
        0xA..=0xF => size(code, rest)?,
        _ => return Err(Malformed::UnknownTag(code)),
    };
    take(rest, length)
}

#[inline]
fn constructor(rest: &mut &[u8]) -> Result<(Option<u64>, u8), Malformed> {
    let mut outermost = None;
    for _ in 0..=DESCRIPTORS {
        match byte(rest)? {
            DESCRIBED => {}
            code => return Ok((outermost, code)),
        }
        let code = byte(rest)?;
        let data = data(code, rest)?;
        outermost.get_or_insert(match code {
            ULONG_0 | ULONG_8 | ULONG => big_endian(data),
            SYMBOL_8 | SYMBOL_32 => named(data),
            LIST_8.. => return Err(Malformed::NotA("descriptor")),
            _ => UNKNOWN,
        });
    }
    Err(Malformed::TooDeep(DESCRIPTORS))
}

impl<'a> Item<'a> {
    pub const NULL: Self = Self { descriptor: None, code: NULL, data: &[], raw: &[NULL] };

    /// Takes one value off the front.
    #[inline]
    pub fn read(rest: &mut &'a [u8]) -> Result<Self, Malformed> {
        let start = *rest;
        let (descriptor, code) = constructor(rest)?;
        let data = data(code, rest)?;
        Ok(Self { descriptor, code, data, raw: &start[..start.len() - rest.len()] })
    }

    /// Whether the members of each list, map and array in it fill the stated size. We go by sizes
    /// and clients by counts, so they would otherwise read fields that we have never seen.
    pub fn check_counts(&self, depth: usize) -> Result<(), Malformed> {
        match self.code {
            ..LIST_8 => return Ok(()),
            _ if depth == DEPTH => return Err(Malformed::TooDeep(DEPTH)),
            _ if self.is_list() || self.is_map() => {}
            code => return Err(Malformed::UnknownTag(code)),
        }
        let mut members = self.members()?;
        match members.shared {
            // Such members, as nulls, take no bytes.
            Some((_, 0x40..=0x4F)) => members.left = 0,
            None if self.code >= ARRAY_8 => _ = constructor(&mut members.rest)?,
            None if self.is_map() && members.left % 2 == 1 => return Err(Malformed::Truncated),
            _ => {}
        }
        members.try_for_each(|member| member?.check_counts(depth + 1))?;
        members.rest.is_empty().then_some(()).ok_or(Malformed::NotA("list or map of its size"))
    }

    /// The value behind its outermost descriptor.
    pub fn inner(&self) -> Result<Self, Malformed> {
        let [DESCRIBED, rest @ ..] = self.raw else { return Ok(*self) };
        let mut rest = rest;
        Self::read(&mut rest)?;
        Self::read(&mut rest)
    }

    pub fn is_null(&self) -> bool {
        self.code == NULL
    }

    pub fn is_list(&self) -> bool {
        matches!(self.code, LIST_0 | LIST_8 | LIST_32 | ARRAY_8 | ARRAY_32)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.code, MAP_8 | MAP_32)
    }

    pub fn is_binary(&self) -> bool {
        matches!(self.code, BINARY_8 | BINARY_32)
    }

    /// Whether it is a string or a symbol.
    pub fn is_text(&self) -> bool {
        matches!(self.code, STRING_8 | STRING_32 | SYMBOL_8 | SYMBOL_32)
    }

    pub fn is(&self, text: &str) -> bool {
        self.is_text() && self.data == text.as_bytes()
    }

    /// Null is false.
    #[inline]
    pub fn flag(&self) -> Result<bool, Malformed> {
        match self.code {
            NULL | FALSE => Ok(false),
            TRUE => Ok(true),
            BOOLEAN => Ok(self.data != [0]),
            _ => Err(Malformed::NotA("boolean")),
        }
    }

    /// An integer of any width and sign, or a timestamp.
    #[inline]
    pub fn integer(&self) -> Option<i128> {
        match self.code {
            UINT_0 | ULONG_0 | UBYTE | UINT_8 | ULONG_8 | USHORT | UINT | ULONG => {
                Some(big_endian(self.data).into())
            }
            BYTE | INT_8 | LONG_8 | SHORT | INT | LONG | TIMESTAMP => {
                let spare = 64 - 8 * self.data.len();
                Some(((big_endian(self.data) << spare).cast_signed() >> spare).into())
            }
            _ => None,
        }
    }

    #[inline]
    pub fn number<T: TryFrom<i128>>(&self) -> Result<Option<T>, Malformed> {
        let number = || self.integer()?.try_into().ok();
        self.unless_null(|| number().ok_or(Malformed::NotA("number in its range")))
    }

    pub fn text(&self) -> Result<Option<&'a str>, Malformed> {
        let text = || str::from_utf8(self.data).ok().filter(|_| self.is_text());
        self.unless_null(|| text().ok_or(Malformed::NotA("string in UTF-8")))
    }

    pub fn binary(&self) -> Result<Option<&'a [u8]>, Malformed> {
        self.unless_null(|| self.is_binary().then_some(self.data).ok_or(Malformed::NotA("binary")))
    }

    #[inline]
    fn unless_null<T>(
        &self,
        read: impl FnOnce() -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        if self.is_null() { Ok(None) } else { read().map(Some) }
    }

    #[inline]
    fn members(&self) -> Result<Items<'a>, Malformed> {
        let mut rest = self.data;
        let left = if self.code >= LIST_8 { size(self.code, &mut rest)? } else { 0 };
        let is_array = self.code >= ARRAY_8 && left > 0;
        let shared = if is_array { Some(constructor(&mut rest)?) } else { None };
        Ok(Items { left, rest, shared })
    }

    /// The members of a list or an array. Null has none.
    #[inline]
    pub fn list(&self) -> Result<Items<'a>, Malformed> {
        if self.is_list() || self.is_null() { self.members() } else { Err(Malformed::NotA("list")) }
    }

    /// The keys and values of a map. Null has none.
    pub fn entries(
        &self,
    ) -> Result<impl Iterator<Item = Result<(Self, Self), Malformed>> + use<'a>, Malformed> {
        if !self.is_map() && !self.is_null() {
            return Err(Malformed::NotA("map"));
        }
        let mut items = self.members()?;
        Ok(std::iter::from_fn(move || {
            let key = items.next()?;
            let value = items.next().unwrap_or(Err(Malformed::Truncated));
            Some(key.and_then(|key| Ok((key, value?))))
        }))
    }

    /// The value of this key in a map.
    pub fn get(&self, name: &str) -> Result<Self, Malformed> {
        for entry in self.entries()? {
            let (key, value) = entry?;
            if key.is(name) {
                return Ok(value);
            }
        }
        Ok(Self::NULL)
    }

    /// The first fields of a composite. Those that it leaves out are null.
    #[inline]
    pub fn fields<const N: usize>(&self) -> Result<[Self; N], Malformed> {
        if self.code >= ARRAY_8 {
            return Err(Malformed::NotA("list"));
        }
        let mut fields = [Self::NULL; N];
        for (field, item) in fields.iter_mut().zip(self.list()?) {
            *field = item?;
        }
        Ok(fields)
    }

    /// Whether a field that holds one symbol or several has this one.
    pub fn has(&self, symbol: &str) -> bool {
        let texts = self.list().into_iter().flatten().map_while(Result::ok);
        self.is(symbol) || texts.take_while(Item::is_text).any(|item| item.is(symbol))
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Result<Item<'a>, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let item = match self.shared {
            None => Item::read(&mut self.rest),
            Some((descriptor, code)) => {
                data(code, &mut self.rest).map(|data| Item { descriptor, code, data, raw: &[] })
            }
        };
        if item.is_err() {
            self.left = 0;
        }
        Some(item)
    }
}
