//! The protocol alone, between a client's bytes and a broker's events.

mod connecting;
mod consuming;
mod frames;
mod hostile;
mod producing;

use std::{mem, sync::Arc};

use bytes::{Buf, BytesMut};
use fe2o3_amqp_types::{definitions::Error, messaging::DeliveryState, performatives::*};

use self::frames::*;
use super::Amqp;
use crate::{
    command::{Answer, Cause, Command, ConsumerId, Event, Refusal, Request},
    config::Limits,
    message::Message,
    protocol::{Hangup, Output, Protocol},
};

const MESSAGE_BYTES: usize = 5000;

struct Bench {
    amqp: Amqp,
    input: BytesMut,
    output: Output,
    requests: Vec<Request>,
    hangup: Option<Hangup>,
}

impl Bench {
    fn new() -> Self {
        let limits = Limits { message_bytes: MESSAGE_BYTES, ..Limits::default() };
        let amqp = Amqp::new("broker".into(), &limits, false);
        Self {
            amqp,
            input: BytesMut::new(),
            output: Output::default(),
            requests: Vec::new(),
            hangup: None,
        }
    }

    /// With a session, and these links attached.
    fn with(window: u32, links: &[Vec<u8>]) -> (Self, Vec<Command>) {
        let mut bench = Self::new();
        bench.feed(&[GREETING, &open(512), &begin(window), &links.concat()].concat());
        bench.agree();
        let commands = bench.agree();
        bench.output = Output::default();
        (bench, commands)
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
        let Self { amqp, input, output, requests, hangup } = self;
        if hangup.is_none() {
            let read = amqp.decode(input, requests, output);
            *hangup = read.and_then(|()| amqp.follow_up(requests, output)).err();
        }
    }

    fn tell(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.amqp.encode(event, &mut self.output));
        self.feed(&[]);
    }

    /// Answers all that has been asked, and returns it.
    fn answer(&mut self, result: Result<Answer, Refusal>) -> Vec<Command> {
        let requests = mem::take(&mut self.requests);
        self.tell(requests.iter().filter_map(|it| Some(Event::Reply(it.receipt?, result.clone()))));
        requests.into_iter().map(|it| it.command).collect()
    }

    fn agree(&mut self) -> Vec<Command> {
        self.answer(Ok(Answer::Done))
    }

    fn written(&mut self) -> Vec<u8> {
        self.output.copy_to_bytes(self.output.remaining()).into()
    }

    /// The frames that have been written, as another codec reads them, with their payloads.
    fn heard_with_payloads(&mut self) -> Vec<(Performative, Vec<u8>)> {
        let size = |bytes: &[u8]| u32::from_be_bytes(*bytes.first_chunk().unwrap()) as usize;
        let written = self.written();
        let (mut rest, mut frames) =
            (written.strip_prefix(GREETING).unwrap_or(&written), Vec::new());
        while !rest.is_empty() {
            let frame = rest.split_off(..size(rest)).unwrap();
            assert!(frame.len() <= 512);
            let performative = serde_amqp::from_slice(&frame[8..]).unwrap();
            let is_transfer = matches!(performative, Performative::Transfer(_));
            let payload = if is_transfer { &frame[16 + size(&frame[12..])..] } else { &[] };
            frames.push((performative, payload.to_vec()));
        }
        frames
    }

    /// The same in short words.
    fn heard(&mut self) -> Vec<String> {
        self.heard_with_payloads().iter().map(|(performative, _)| brief(performative)).collect()
    }
}

fn brief(performative: &Performative) -> String {
    let why = |error: &Option<Error>| {
        let name = |error: &Error| serde_amqp::to_vec(&error.condition).unwrap().split_off(2);
        error.as_ref().map_or(String::new(), |error| format!(" {}", name(error).escape_ascii()))
    };
    match performative {
        Performative::Open(_) => "open".into(),
        Performative::Begin(_) => "begin".into(),
        Performative::Attach(it) => format!("attach {}", it.name),
        Performative::Flow(Flow {
            delivery_count: Some(count),
            link_credit: Some(credit),
            drain,
            ..
        }) => {
            format!("{} {count} + {credit}", if *drain { "drained" } else { "flow" })
        }
        Performative::Flow(_) => "flow".into(),
        Performative::Transfer(it) => {
            format!("transfer {}{}", it.delivery_id.unwrap(), if it.more { "..." } else { "" })
        }
        Performative::Disposition(it) => match &it.state {
            Some(DeliveryState::Accepted(_)) => {
                format!("accepted {} to {}", it.first, it.last.unwrap())
            }
            Some(DeliveryState::Rejected(state)) => {
                format!("rejected {}{}", it.first, why(&state.error))
            }
            other => format!("{other:?}"),
        },
        Performative::Detach(it) => format!("detach{}", why(&it.error)),
        Performative::End(it) => format!("end{}", why(&it.error)),
        Performative::Close(it) => format!("close{}", why(&it.error)),
    }
}
