//! The handshake, logging in, and the ends of a connection.

use std::time::Duration;

use super::*;
use crate::{
    command::Cause,
    message::Properties,
    protocol::{LOGIN_FRAME_BYTES, Liveness},
};

#[test]
fn any_offer_gets_loose_encoding_and_then_the_brokers_id() {
    let switches = ["TightEncodingEnabled", "CacheEnabled", "StackTraceEnabled"];
    for (offered, agreed) in [(9, 9), (12, 12), (13, 12), (0, 12)] {
        let heard = Bench::new().own_answer(offer(offered, &switches.map(|on| (on, true.into()))));
        let (start, options) = heard[0].0.split_at(18);
        assert_eq!(start[..13], Wire(vec![1]).raw(b"ActiveMQ").i32(agreed).0);
        let options = Properties::OpenWire(options.to_vec().into());
        assert_eq!(switches.map(|name| options.get(name)), [const { Some(Value::Bool(false)) }; 3]);
        assert_eq!(options.get("TcpNoDelayEnabled"), Some(true.into()));
        let id = object(124).str("broker-1");
        assert_eq!(heard[1..], [tell(2).then(id).zeros(2).str("postino").zeros(15)]);
    }
}

#[test]
fn the_client_chooses_how_long_a_silence_may_be() {
    assert_eq!(Bench::new().protocol.liveness(), None);
    let liveness = |millis| {
        Bench::greeted(12, &[("MaxInactivityDuration", Value::Long(millis))]).protocol.liveness()
    };
    assert_eq!(liveness(45_000), Some(Liveness::Within(Duration::from_secs(45))));
    assert_eq!(liveness(0), Some(Liveness::Unwatched));
    assert_eq!(Bench::greeted(12, &[]).protocol.liveness(), Some(Liveness::Unwatched));
}

#[test]
fn a_broker_that_has_a_standby_asks_to_be_given_up_sooner_and_stays_patient_itself() {
    let mut bench = Bench::new();
    bench.protocol = bench.protocol.watched(Some(Duration::from_secs(5)));
    let (mut requests, mut output) = (Vec::new(), crate::protocol::Output::default());
    let greeting = offer(12, &[("MaxInactivityDuration", Value::Long(30_000))]).framed();
    bench.protocol.decode(&mut greeting[..].into(), &mut requests, &mut output).unwrap();
    let [ours, theirs] = [5, 30].map(|it| Some(Duration::from_secs(it)));
    assert_eq!(bench.protocol.liveness(), Some(Liveness::Apart { ours, theirs }));
    let offered = [&b"MaxInactivityDuration\x06"[..], &5000_i64.to_be_bytes()].concat();
    assert!(output.bytes.windows(offered.len()).any(|it| it == offered));
}

#[test]
fn an_old_version_is_refused_by_its_number() {
    assert!(Bench::new().fault(offer(6, &[])).contains("version 6"));
}

#[test]
fn nothing_is_said_to_a_peer_that_skips_the_handshake() {
    let mut bench = Bench::new();
    assert!(bench.fault(connection_info(1, false)).contains("WireFormatInfo"));
    assert_eq!(bench.heard(), []);
}

#[test]
fn a_login_carries_the_connection_id_and_whether_the_client_resends() {
    for resends in [false, true] {
        let command = Bench::greeted(12, &[]).command(connection_info(1, resends));
        let Command::Connect(login) = command else { panic!("{command:?}") };
        assert_eq!((&*login.name, login.client_id.as_deref()), (CONNECTION, Some("anna")));
        assert_eq!(login.resends, resends);
    }
}

#[test]
fn a_large_frame_right_behind_a_login_waits_for_its_answer() {
    let large = Parcel { content: Some(vec![0; LOGIN_FRAME_BYTES]), ..Parcel::default() }.wire();
    assert!(Bench::greeted(12, &[]).fault(large.clone()).contains("before login"));

    for answer in [Ok(Answer::Done), Err(Cause::BadLogin.because("wrong"))] {
        let (mut bench, is_accepted) = (Bench::greeted(12, &[]), answer.is_ok());
        let login = bench.request(connection_info(1, true));
        assert_eq!(bench.own_answer(large.clone()), []);
        bench.reply(&login, answer);
        assert_eq!(bench.feed(&[]).is_ok(), is_accepted);
        assert_eq!(bench.requests.len(), usize::from(is_accepted));
    }
}

#[test]
fn a_producer_before_login_is_refused() {
    let error = throwable("javax.jms.IllegalStateException", "log in first, with a ConnectionInfo");
    let heard = Bench::greeted(12, &[]).own_answer(producer_info(null(), 1024));
    assert_eq!(heard, [tell(31).i32(5).then(error)]);
}

#[test]
fn exceptions_are_named_in_the_clients_own_package() {
    for (version, package) in
        [("5.17.2".into(), "javax"), ("6.1.0".into(), "jakarta"), (Value::Null, "javax")]
    {
        let mut bench = Bench::greeted(12, &[("ProviderVersion", version)]);
        let login = bench.request(connection_info(-8, false));
        let error = throwable(&format!("{package}.jms.InvalidClientIDException"), "taken");
        let heard = bench.reply(&login, Err(Cause::InvalidClientId.because("taken")));
        assert_eq!(heard, [tell(31).i32(-8).then(error)]);
    }
}

#[test]
fn a_keep_alive_is_answered_in_kind_and_only_if_it_asks() {
    let mut bench = Bench::greeted(12, &[]);
    assert_eq!(bench.own_answer(tell(10)), []);
    assert_eq!(bench.own_answer(ask(10, 4)), [tell(10)]);
}

#[test]
fn what_a_failover_client_says_in_passing_is_ignored() {
    let mut bench = Bench::greeted(12, &[]);
    assert_eq!(bench.own_answer(tell(18).raw(&[0, 0, 1]).zeros(6)), []);
    assert_eq!(bench.own_answer(response(3)), []);
    assert_eq!(bench.own_answer(Wire(vec![0])), []);
}

#[test]
fn a_failover_client_hears_why_it_is_dropped_unless_reconnecting_cures_it() {
    let closed = |cause: Cause, fails_over| {
        Bench::greeted(12, &[]).log_in(fails_over).event(Event::Closed(cause.because("why")))
    };
    assert_eq!(closed(Cause::Closed, false), [connection_error("javax.jms.JMSException", "why")]);
    assert_eq!(closed(Cause::Closed, true), []);
    let too_slow = connection_error("javax.jms.ResourceAllocationException", "why");
    assert_eq!(closed(Cause::Full, true), [too_slow]);
}

#[test]
fn shutdown_is_a_goodbye() {
    assert_eq!(Bench::logged_in().send(tell(11)), Err(Hangup::Done));
}

#[test]
fn another_broker_and_an_unknown_type_are_refused_by_name() {
    let mut network_consumer = consumer_info(ask(5, 1), 12);
    *network_consumer.0.iter_mut().nth_back(3).unwrap() = 1;
    let links = "broker-to-broker";
    for (frame, name) in [(tell(2), links), (network_consumer, links), (tell(77), "type 77")] {
        let mut bench = Bench::logged_in();
        let reason = bench.fault(frame);
        assert!(reason.contains(name), "{reason}");
        assert_eq!(bench.heard(), [connection_error("javax.jms.JMSException", &reason)]);
    }
}
