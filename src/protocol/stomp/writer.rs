//! Writes frames.

use std::fmt::{self, Display, Write};

use bytes::Bytes;

use super::head::Version;
use crate::protocol::{Envelope, Output};

/// A buffer that grew past this is given back.
const KEPT_BYTES: usize = 4 << 10;

pub struct Writer {
    pub version: Version,
    envelope: Envelope,
    /// Gathered apart, since an envelope starts with the frame's length.
    head: Vec<u8>,
}

impl Writer {
    pub fn new(envelope: Envelope) -> Self {
        Self { version: Version::V10, envelope, head: Vec::new() }
    }

    pub fn start(&mut self, command: &str) -> &mut Self {
        self.head.extend_from_slice(command.as_bytes());
        self
    }

    pub fn header(&mut self, name: &str, value: &str) -> &mut Self {
        let version = self.version;
        self.name(name).escape(value, version)
    }

    pub fn optional(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub fn shown(&mut self, name: &str, value: impl Display) -> &mut Self {
        write!(self.name(name), "{value}").expect("a buffer takes any text");
        self
    }

    pub fn number(&mut self, name: &str, value: impl itoa::Integer) -> &mut Self {
        self.name(name).start(itoa::Buffer::new().format(value))
    }

    /// For CONNECTED, which has no escapes.
    pub fn plain(&mut self, name: &str, value: &str) -> &mut Self {
        self.name(name).start(value)
    }

    /// `is_text` says that the body is UTF-8.
    pub fn finish(&mut self, body: &Bytes, is_text: bool, output: &mut Output) {
        self.head.extend_from_slice(b"\n\n");
        (self.envelope)(self.head.len() + body.len() + 1, is_text, output);
        output.bytes.append(&mut self.head);
        output.share(body);
        output.bytes.push(0);
        self.head.shrink_to(KEPT_BYTES);
    }

    pub fn heart_beat(&self, output: &mut Output) {
        (self.envelope)(1, true, output);
        output.bytes.push(b'\n');
    }

    pub fn receipt(&mut self, id: &str, output: &mut Output) {
        self.start("RECEIPT").header("receipt-id", id).finish(&Bytes::new(), true, output);
    }

    pub fn error(&mut self, reason: &str, receipt: Option<&str>, output: &mut Output) {
        let body = Bytes::from(format!("{reason}\n"));
        self.start("ERROR").header("message", reason).optional("receipt-id", receipt);
        self.header("version", &Version::ALL.map(Version::name).join(","));
        self.header("content-type", "text/plain").number("content-length", body.len());
        self.finish(&body, true, output);
    }

    fn name(&mut self, name: &str) -> &mut Self {
        self.head.push(b'\n');
        // Even in 1.0 a colon would end the name.
        self.escape(name, self.version.max(Version::V11)).head.push(b':');
        self
    }

    /// No text can end its line or its frame: what the version has no escape for is replaced.
    fn escape(&mut self, text: &str, version: Version) -> &mut Self {
        let mut rest = text.as_bytes();
        while let Some(at) =
            rest.iter().position(|it| matches!(it, 0 | b'\n' | b'\r' | b':' | b'\\'))
        {
            self.head.extend_from_slice(&rest[..at]);
            self.head.extend_from_slice(match (rest[at], version) {
                (0, _) => "\u{FFFD}".as_bytes(),
                (b'\n', _) => br"\n",
                (b'\r', Version::V12) => br"\r",
                (b':', Version::V11 | Version::V12) => br"\c",
                (b'\\', Version::V11 | Version::V12) => br"\\",
                _ => &rest[at..=at],
            });
            rest = &rest[at + 1..];
        }
        self.head.extend_from_slice(rest);
        self
    }
}

impl Write for Writer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.escape(text, self.version);
        Ok(())
    }
}
