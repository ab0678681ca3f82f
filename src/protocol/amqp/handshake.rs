//! From the first bytes to an open connection, and the end of one that fails.

use std::time::Duration;

use fe2o3_amqp_types::{
    definitions::Fields,
    performatives::{Close, Open},
    primitives::Value,
    sasl::{SaslChallenge, SaslCode, SaslMechanisms, SaslOutcome},
};

use super::{
    Amqp,
    desk::Owed,
    fault::{FRAMING, Fault, ILLEGAL_STATE, INVALID_FIELD, UNAUTHORIZED, required},
    frames::{FRAME_BYTES, Frame, HEADER_BYTES, LEAST_FRAME_BYTES, symbols, write, write_sasl},
};
use crate::{
    command::{Answer, Cause, Command, Login, Refusal},
    message::{
        Text,
        amqp::{Item, codes},
    },
    protocol::{Hangup, Output},
};

pub const PLAIN_GREETING: [u8; HEADER_BYTES] = *b"AMQP\0\x01\0\0";
pub const SASL_GREETING: [u8; HEADER_BYTES] = *b"AMQP\x03\x01\0\0";

/// We give up on a peer after this long, and ask to hear from it twice as often.
pub const SILENCE: Duration = Duration::from_secs(60);

/// The shortest silence that a peer can hold us to.
const LEAST_PATIENCE_MILLIS: u64 = 100;

const SOLE_CONNECTION: &str = "sole-connection-for-container";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Greeting,
    /// The peer is to choose a SASL mechanism.
    Choosing,
    /// It has chosen PLAIN, and has yet to send its password.
    Challenged,
    Authenticating,
    /// It is to greet again.
    Authenticated,
    /// It is to send its `open`.
    Greeted,
    Opening,
    Open,
    /// It has sent its `close`.
    Closing,
    /// The broker has stored all that came before that.
    Closed,
}

fn fields<const N: usize>(entries: [(&str, Value); N]) -> Fields {
    entries.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

impl Amqp {
    pub(super) fn greet(
        &mut self,
        greeting: [u8; HEADER_BYTES],
        output: &mut Output,
    ) -> Result<(), Fault> {
        let with_sasl = greeting != PLAIN_GREETING && !self.logged_in;
        let ours = if with_sasl { SASL_GREETING } else { PLAIN_GREETING };
        output.bytes.extend(ours);
        if greeting != ours {
            let theirs = greeting.escape_ascii();
            return Err(FRAMING.because(format!("{theirs} does not start AMQP 1.0")));
        }
        self.phase = if with_sasl { Phase::Choosing } else { Phase::Greeted };
        if with_sasl {
            // Some clients take EXTERNAL whenever it is offered.
            let external = self.has_certificate.then_some("EXTERNAL");
            let names = external.into_iter().chain(["PLAIN", "ANONYMOUS"]).map(Into::into);
            write_sasl(&SaslMechanisms { sasl_server_mechanisms: names.collect() }, output);
        }
        Ok(())
    }

    pub(super) fn shake_hands(&mut self, frame: &Frame, output: &mut Output) -> Result<(), Fault> {
        let item = frame.performative.unwrap_or(Item::NULL);
        match (self.phase, frame.is_sasl, item.descriptor) {
            (Phase::Choosing, true, Some(codes::SASL_INIT)) => {
                let [mechanism, response] = item.fields()?;
                match (required(mechanism.text(), "mechanism")?, response.binary()?) {
                    ("PLAIN", Some(response)) => return self.log_in_plainly(response),
                    ("PLAIN", None) => {
                        self.phase = Phase::Challenged;
                        write_sasl(&SaslChallenge { challenge: Default::default() }, output);
                    }
                    ("ANONYMOUS", _) => self.authenticate(Login::default()),
                    ("EXTERNAL", _) if self.has_certificate => self.authenticate(Login::default()),
                    _ => return Err(UNAUTHORIZED.because("that SASL mechanism was not offered")),
                }
                Ok(())
            }
            (Phase::Challenged, true, Some(codes::SASL_RESPONSE)) => {
                let [response] = item.fields()?;
                self.log_in_plainly(required(response.binary(), "response")?)
            }
            (Phase::Greeted, false, Some(codes::OPEN)) => self.open(item),
            (Phase::Greeted, ..) => Err(ILLEGAL_STATE.because("the first frame must be `open`")),
            _ => Err(ILLEGAL_STATE.because("a frame is out of its place in SASL")),
        }
    }

    fn log_in_plainly(&mut self, response: &[u8]) -> Result<(), Fault> {
        let parts: Vec<_> = str::from_utf8(response).unwrap_or_default().splitn(4, '\0').collect();
        match parts[..] {
            [acting_as, user, password] if acting_as.is_empty() || acting_as == user => {
                let user = (!user.is_empty()).then(|| user.into());
                let password = Some(Text::from(password).into());
                self.authenticate(Login { user, password, ..Login::default() });
                Ok(())
            }
            _ => Err(UNAUTHORIZED.because("SASL PLAIN takes one user and a password, in UTF-8")),
        }
    }

    fn authenticate(&mut self, login: Login) {
        self.phase = Phase::Authenticating;
        self.connect(login);
    }

    fn connect(&mut self, login: Login) {
        let login = Login { name: self.desk.name.clone(), ..login };
        self.desk.ask(Command::Connect(Box::new(login)), Owed::Login);
    }

    pub(super) fn login_answered(&mut self, result: Result<Answer, Refusal>, output: &mut Output) {
        if let Err(refusal) = result {
            return self.give_up(refusal.into(), output);
        }
        self.logged_in = true;
        if self.phase == Phase::Authenticating {
            self.phase = Phase::Authenticated;
            write_sasl(&SaslOutcome { code: SaslCode::Ok, additional_data: None }, output);
        }
    }

    fn open(&mut self, item: Item) -> Result<(), Fault> {
        let [container, _, frame_bytes, channel_max, patience, _, _, _, desired, properties] =
            item.fields()?;
        let client_id = required(container.text(), "container-id")?;
        let frame_bytes = frame_bytes.number()?.unwrap_or(u32::MAX) as usize;
        let patience = patience.number::<u64>()?.filter(|&millis| millis > 0);
        if frame_bytes < LEAST_FRAME_BYTES {
            return Err(INVALID_FIELD.because("max-frame-size must be at least 512"));
        }
        if patience.is_some_and(|millis| millis < LEAST_PATIENCE_MILLIS) {
            let reason = format!("idle-time-out must be at least {LEAST_PATIENCE_MILLIS} ms");
            return Err(INVALID_FIELD.because(reason));
        }
        self.desk.frame_bytes = frame_bytes;
        self.desk.reports_seen = properties.get("product")?.is("QpidJMS");
        self.channel_max = self.channel_max.min(channel_max.number()?.unwrap_or(u16::MAX));
        self.patience = patience.map(Duration::from_millis);
        self.phase = Phase::Opening;
        if !self.logged_in {
            self.connect(Login::default());
        }
        let sole = desired.has(SOLE_CONNECTION);
        self.desk.ask(Command::Identify { client_id: client_id.into(), sole }, Owed::ClientId);
        Ok(())
    }

    pub(super) fn client_id_answered(&mut self, result: Result<Answer, Refusal>, out: &mut Output) {
        match result {
            Ok(_) => {
                self.phase = Phase::Open;
                let properties = [
                    ("product", "postino".into()),
                    ("version", env!("CARGO_PKG_VERSION").into()),
                    ("queue-prefix", "queue://".into()),
                    ("topic-prefix", "topic://".into()),
                ];
                self.write_open(fields(properties), out);
            }
            Err(refusal) => {
                let field = fields([("invalid-field", Value::Symbol("container-id".into()))]);
                let info = (refusal.cause == Cause::InvalidClientId).then_some(field);
                self.close_with(refusal.into(), info, out);
            }
        }
    }

    fn write_open(&self, properties: Fields, output: &mut Output) {
        let offered = [SOLE_CONNECTION, "ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS"];
        let open = Open {
            container_id: self.broker_id.to_string(),
            hostname: None,
            max_frame_size: (FRAME_BYTES as u32).into(),
            channel_max: self.channel_max.into(),
            idle_time_out: Some(SILENCE.as_millis() as u32 / 2),
            outgoing_locales: None,
            incoming_locales: None,
            offered_capabilities: symbols(offered),
            desired_capabilities: None,
            properties: Some(properties),
        };
        write(0, &open, output);
    }

    /// Ends the connection, and tells the peer why as far as its phase has words for that.
    pub(super) fn give_up(&mut self, fault: Fault, output: &mut Output) {
        self.close_with(fault, None, output);
    }

    fn close_with(&mut self, fault: Fault, info: Option<Fields>, output: &mut Output) {
        match self.phase {
            Phase::Greeting | Phase::Authenticated => {}
            Phase::Choosing | Phase::Challenged | Phase::Authenticating => {
                let is_theirs = fault.condition == UNAUTHORIZED;
                let code = if is_theirs { SaslCode::Auth } else { SaslCode::Sys };
                write_sasl(&SaslOutcome { code, additional_data: None }, output);
            }
            Phase::Greeted | Phase::Opening | Phase::Open | Phase::Closing | Phase::Closed => {
                if matches!(self.phase, Phase::Greeted | Phase::Opening) {
                    let failed = [("amqp:connection-establishment-failed", true.into())];
                    self.write_open(fields(failed), output);
                }
                let mut error = fault.error(self.desk.frame_bytes);
                error.info = info.map(Box::new);
                write(0, &Close { error: Some(error) }, output);
            }
        }
        self.hangup = Some(Hangup::Broken(fault.reason));
    }
}
