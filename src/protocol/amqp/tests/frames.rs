//! A client's frames, written by another codec than the one that reads them.

use fe2o3_amqp_types::{
    definitions::Role,
    messaging::{Accepted, DeliveryState, Source, Target, TargetArchetype},
    performatives::{Attach, Begin, Close, Detach, Disposition, Flow, Open, Transfer},
    primitives::Value,
    sasl::SaslInit,
    transaction::{Coordinator, TransactionalState},
};
use serde::Serialize;
use serde_amqp::{described::Described, descriptor::Descriptor};

pub const GREETING: &[u8] = b"AMQP\0\x01\0\0";
pub const SASL_GREETING: &[u8] = b"AMQP\x03\x01\0\0";

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes()[..], &[2, 0, 0, 0], body].concat()
}

pub fn frame(performative: &impl Serialize) -> Vec<u8> {
    framed(&serde_amqp::to_vec(performative).unwrap())
}

pub fn described(code: u64, value: Value) -> Value {
    Value::Described(Box::new(Described { descriptor: Descriptor::Code(code), value }))
}

pub fn section(code: u64, value: Value) -> Vec<u8> {
    serde_amqp::to_vec(&described(code, value)).unwrap()
}

pub fn plain_login(response: &str) -> Vec<u8> {
    let initial_response = Some(response.as_bytes().to_vec().into());
    let mut frame =
        frame(&SaslInit { mechanism: "PLAIN".into(), initial_response, hostname: None });
    frame[5] = 1;
    frame
}

pub fn open(frame_bytes: u32) -> Vec<u8> {
    frame(&Open {
        container_id: "anna".into(),
        hostname: None,
        max_frame_size: frame_bytes.into(),
        channel_max: Default::default(),
        idle_time_out: None,
        outgoing_locales: None,
        incoming_locales: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    })
}

pub fn begin(window: u32) -> Vec<u8> {
    frame(&Begin {
        remote_channel: None,
        next_outgoing_id: 0,
        incoming_window: window,
        outgoing_window: window,
        handle_max: Default::default(),
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    })
}

pub fn attach(handle: u32, source: Option<Source>, target: Option<TargetArchetype>) -> Vec<u8> {
    frame(&Attach {
        name: format!("link {handle}"),
        handle: handle.into(),
        role: if target.is_some() { Role::Sender } else { Role::Receiver },
        snd_settle_mode: Default::default(),
        rcv_settle_mode: Default::default(),
        source: source.map(Box::new),
        initial_delivery_count: target.is_some().then_some(0),
        target: target.map(Box::new),
        unsettled: None,
        incomplete_unsettled: false,
        max_message_size: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    })
}

pub fn sender(handle: u32, address: &str) -> Vec<u8> {
    attach(handle, None, Some(Target { address: Some(address.into()), ..Target::default() }.into()))
}

pub fn coordinator(handle: u32) -> Vec<u8> {
    attach(handle, None, Some(TargetArchetype::Coordinator(Coordinator { capabilities: None })))
}

pub fn source(address: &str) -> Source {
    Source { address: Some(address.into()), ..Source::default() }
}

pub fn receiver(handle: u32, address: &str) -> Vec<u8> {
    attach(handle, Some(source(address)), None)
}

/// The client has had `frames` transfers, and takes `window` more.
pub fn window(frames: u32, window: u32) -> Flow {
    Flow {
        next_incoming_id: Some(frames),
        incoming_window: window,
        next_outgoing_id: 0,
        outgoing_window: window,
        handle: None,
        delivery_count: None,
        link_credit: None,
        available: None,
        drain: false,
        echo: false,
        properties: None,
    }
}

/// The link has had `count` deliveries, and takes `credit` more.
pub fn credit(handle: u32, count: u32, credit: u32) -> Flow {
    let (handle, delivery_count, link_credit) = (Some(handle.into()), Some(count), Some(credit));
    Flow { handle, delivery_count, link_credit, ..window(0, u32::MAX) }
}

pub fn transfer(handle: u32, id: u32) -> Transfer {
    Transfer {
        handle: handle.into(),
        delivery_id: Some(id),
        delivery_tag: Some(id.to_be_bytes().to_vec().into()),
        message_format: Some(0),
        settled: None,
        more: false,
        rcv_settle_mode: None,
        state: None,
        resume: false,
        aborted: false,
        batchable: false,
    }
}

pub fn carrying(transfer: Transfer, payload: &[u8]) -> Vec<u8> {
    framed(&[&serde_amqp::to_vec(&transfer).unwrap(), payload].concat())
}

/// A durable message.
pub fn text(text: &str) -> Vec<u8> {
    [section(0x70, Value::List(vec![true.into()])), section(0x77, text.into())].concat()
}

pub fn declare() -> Vec<u8> {
    section(0x77, described(0x31, Value::List(Vec::new())))
}

pub fn commit(transaction: &[u8]) -> Vec<u8> {
    section(0x77, described(0x32, Value::List(vec![Value::Binary(transaction.to_vec().into())])))
}

pub fn within(transaction: &[u8]) -> Option<DeliveryState> {
    let txn_id = transaction.to_vec().into();
    Some(DeliveryState::TransactionalState(TransactionalState { txn_id, outcome: None }))
}

pub fn accept(id: u32, settled: bool) -> Vec<u8> {
    let state = Some(DeliveryState::Accepted(Accepted {}));
    frame(&Disposition {
        role: Role::Receiver,
        first: id,
        last: None,
        settled,
        state,
        batchable: false,
    })
}

pub fn detach(handle: u32) -> Vec<u8> {
    frame(&Detach { handle: handle.into(), closed: true, error: None })
}

pub fn close() -> Vec<u8> {
    frame(&Close { error: None })
}
