//! CONNECT and CONNECTED: the version, the heart-beats and who the client is.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Mistake, Phase, Stomp,
    head::{Head, Version, must_be},
    receipts::Owed,
};
use crate::{
    command::{Command, Login, Request},
    message::Text,
    protocol::{Liveness, Output},
};

const SHORTEST_BEAT_MILLIS: u32 = 100;

/// A client's beat may be late by its whole interval, and by this much more.
const GRACE: Duration = Duration::from_secs(1);

/// The agreed intervals in milliseconds; 0 for none.
#[derive(Clone, Copy, Default)]
pub struct HeartBeats {
    ours: u32,
    theirs: u32,
}

impl HeartBeats {
    fn agree(offer: &str) -> Option<Self> {
        let interval = |text: &str| match text.trim().parse().ok()? {
            0 => Some(0),
            millis => Some(SHORTEST_BEAT_MILLIS.max(millis)),
        };
        let (theirs, ours) = offer.split_once(',')?;
        Some(Self { ours: interval(ours)?, theirs: interval(theirs)? })
    }

    pub fn liveness(self) -> Liveness {
        let interval = |millis: u32| (millis > 0).then(|| Duration::from_millis(millis.into()));
        let theirs = interval(self.theirs).map(|interval| 2 * interval + GRACE);
        Liveness::Apart { ours: interval(self.ours), theirs }
    }
}

impl Stomp {
    pub(super) fn connect(&mut self, head: &[u8]) -> Result<Request, Mistake> {
        let head = Head::parse(head, None)?;
        if !matches!(head.command, "CONNECT" | "STOMP") {
            return Err(must_be("the first frame", "CONNECT or STOMP", head.command));
        }
        let offer = head.get("accept-version").unwrap_or("1.0");
        let is_offered = |version: &Version| offer.split(',').any(|it| it.trim() == version.name());
        let version = Version::ALL.into_iter().rfind(is_offered);
        let version = version.ok_or_else(|| must_be("accept-version", "1.0, 1.1 or 1.2", offer))?;
        let beats = head.get("heart-beat").unwrap_or("0,0");
        self.heart_beats = HeartBeats::agree(beats)
            .ok_or_else(|| must_be("heart-beat", "two numbers of milliseconds", beats))?;

        let text = |name| {
            let value = head.get(name)?;
            let value = if version == Version::V10 { value.trim_ascii() } else { value };
            (!value.is_empty()).then(|| Text::from(value))
        };
        let login = Login {
            name: self.name.clone(),
            client_id: text("client-id"),
            user: text("login"),
            password: text("passcode").map(Into::into),
            halts: true,
            ..Login::default()
        };
        let receipt = Some(self.receipts.owe(Owed::Connected)?);
        (self.writer.version, self.phase) = (version, Phase::Open);
        Ok(Request { receipt, command: Command::Connect(Box::new(login)) })
    }

    pub(super) fn connected(&mut self, output: &mut Output) {
        self.is_logged_in = true;
        let (HeartBeats { ours, theirs }, version) = (self.heart_beats, self.version());
        self.writer
            .start("CONNECTED")
            .plain("version", version.name())
            .plain("heart-beat", &format!("{ours},{theirs}"))
            .plain("session", &self.name)
            .plain("server", concat!("postino/", env!("CARGO_PKG_VERSION")))
            .finish(&Bytes::new(), true, output);
    }
}
