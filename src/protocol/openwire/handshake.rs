//! The exchange of WireFormatInfo.
//!
//! Each option is on only if both sides offer it, so every client accepts loose encoding with no
//! cache and no stack traces, and that is the only encoding that this module needs.

use std::time::Duration;

use super::{codes, exceptions::Package, fault::Fault, fields::Fields, writer::Writer};
use crate::{
    message::{Properties, Value},
    protocol::{Liveness, Output},
};

const MAGIC: &[u8] = b"ActiveMQ";
const NAME: &str = env!("CARGO_PKG_NAME");
const LONGEST_SILENCE_MILLIS: i64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(i32);

impl Version {
    const OLDEST: Self = Self(9);
    pub const NEWEST: Self = Self(12);

    /// Version 10 added three fields. Later ones changed nothing that clients use.
    pub fn has_v10_fields(self) -> bool {
        self.0 >= 10
    }
}

/// What both sides have worked out from the two offers.
#[derive(Clone, Copy)]
pub struct Terms {
    pub version: Version,
    pub package: Package,
    #[cfg(any(feature = "cli", test, fuzzing))]
    pub is_postino: bool,
    /// The longest that the peer may stay silent; 0 if neither side watches.
    silence_millis: i64,
    /// The longest that we may. The peer goes by the lower of the two offers.
    own_silence_millis: i64,
}

impl Terms {
    /// What we offer as a client.
    #[cfg(any(feature = "cli", test, fuzzing))]
    pub fn of_client(silence: Duration) -> Self {
        let silence_millis = silence.as_millis() as i64;
        Self {
            version: Version::NEWEST,
            package: Package::Javax,
            is_postino: true,
            silence_millis,
            own_silence_millis: silence_millis,
        }
    }

    /// Reads the peer's offer, from its type on.
    pub fn read(fields: &mut Fields) -> Result<Self, Fault> {
        if fields.u8() != Ok(codes::WIRE_FORMAT_INFO) || fields.take(MAGIC.len()) != Ok(MAGIC) {
            return Err(Fault::NoHandshake);
        }
        let version = match fields.i32()? {
            ..=0 => Version::NEWEST,
            offered => Version(offered).min(Version::NEWEST),
        };
        let options = Properties::OpenWire(fields.bytes()?.unwrap_or_default());
        options.check()?;
        let client_version = options.get("ProviderVersion");
        let silence_millis = options.get("MaxInactivityDuration").and_then(|value| value.as_i64());
        let silence_millis = silence_millis.unwrap_or(0).clamp(0, LONGEST_SILENCE_MILLIS);
        Ok(Self {
            version,
            package: Package::of_client(client_version.as_ref().and_then(Value::as_str)),
            #[cfg(any(feature = "cli", test, fuzzing))]
            is_postino: options.get("ProviderName") == Some(NAME.into()),
            silence_millis,
            own_silence_millis: silence_millis,
        })
    }

    pub fn watched(self, own_silence: Option<Duration>) -> Self {
        let most = own_silence.map_or(i64::MAX, |it| it.as_millis() as i64);
        Self { own_silence_millis: self.silence_millis.min(most), ..self }
    }

    pub fn offer(&self, output: &mut Output) {
        let options = self.options();
        output.frame(|output| {
            let mut writer = Writer::new(output, self.version);
            writer
                .u8(codes::WIRE_FORMAT_INFO)
                .raw(MAGIC)
                .i32(self.version.0)
                .bytes(Some(options.encoded()));
        });
    }

    /// Writes our offer and, if the client's will do, the BrokerInfo that it then waits for.
    pub fn answer(&self, broker_id: &str, output: &mut Output) -> Result<(), Fault> {
        self.offer(output);
        if self.version < Version::OLDEST {
            return Err(Fault::OldVersion(self.version.0));
        }
        Writer::new(output, self.version).command(codes::BROKER_INFO, |writer| {
            writer.object(codes::BROKER_ID).string(broker_id);
            writer.null().null().string(NAME); // URL, peers, name
            writer.raw(&[0; 5]); // five roles in a cluster, none of them ours
            writer.i64(0).null().null(); // connection, upload URL, network properties
        });
        Ok(())
    }

    pub fn liveness(&self) -> Liveness {
        match [self.own_silence_millis, self.silence_millis]
            .map(|it| Duration::from_millis(it as u64))
        {
            [Duration::ZERO, _] => Liveness::Unwatched,
            [ours, theirs] => Liveness::between(ours, theirs),
        }
    }

    /// No MaxFrameSize is offered: clients would hang up on a delivery a little over it.
    fn options(&self) -> Properties {
        // A client sends no keep-alive during the initial delay, so it must end well in time.
        let initial_delay = Value::Long(self.own_silence_millis / 3);
        let options = [
            ("TightEncodingEnabled", false.into()),
            ("CacheEnabled", false.into()),
            ("SizePrefixDisabled", false.into()),
            ("StackTraceEnabled", false.into()),
            ("TcpNoDelayEnabled", true.into()),
            ("MaxInactivityDuration", Value::Long(self.own_silence_millis)),
            // Java and C++ spell it the first way, .NET the second.
            ("MaxInactivityDurationInitalDelay", initial_delay.clone()),
            ("MaxInactivityDurationInitialDelay", initial_delay),
            ("ProviderName", NAME.into()),
            ("ProviderVersion", env!("CARGO_PKG_VERSION").into()),
        ];
        Properties::new(&options.map(|(name, value)| (name.into(), value)))
    }
}
