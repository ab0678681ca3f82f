//! Consumers, acks, destinations and transactions.

use std::time::Duration;

use super::*;
use crate::{
    command::{Ack, Cause, Consume, DeliveryRef, Outcome, Seen, TransactionId, Wait, Xid},
    message::{Destination, DestinationKind},
};

/// Commands cannot be compared, but all of their fields are printed.
#[track_caller]
fn assert_means(frame: Wire, expected: Command) {
    assert_eq!(format!("{:?}", Bench::logged_in().command(frame)), format!("{expected:?}"));
}

fn xid() -> Xid {
    Xid { format: 7, global: "global".into(), branch: "branch".into() }
}

pub fn subscriber() -> Consume {
    Consume {
        selector: Some("team = 'a'".into()),
        subscription: Some("fan".into()),
        durable: true,
        no_local: true,
        exclusive: true,
        priority: -1,
        retries_itself: true,
        ..Consume::new(Destination::topic("news"), 100)
    }
}

/// The ack that a frame comes to, once tags 100 and 101 have been delivered.
fn acked(frame: Wire) -> Ack {
    let mut bench = Bench::logged_in();
    let message = bench.message(Parcel::default().wire());
    bench.deliver(100, message.clone());
    bench.deliver(101, message);
    match bench.command(frame) {
        Command::Ack(ack) if ack.consumer == OUR_CONSUMER => ack,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_consumer_means_the_same_in_every_version() {
    let expected = Command::Consume(OUR_CONSUMER, Box::new(subscriber()));
    for version in 9..=12 {
        let mut bench = Bench::greeted(version, &[]).log_in(false);
        let command = bench.command(consumer_info(ask(5, 2), version));
        assert_eq!(format!("{command:?}"), format!("{expected:?}"));
    }
}

#[test]
fn a_pull_waits_for_ever_at_zero_and_not_at_all_below() {
    let at_most = |millis| Wait::AtMost(Duration::from_millis(millis));
    for (timeout, wait) in [(0, Wait::Forever), (-1, at_most(0)), (250, at_most(250))] {
        let pull = tell(20).then(consumer_id()).then(queue("orders")).i64(timeout).zeros(2);
        assert_means(pull, Command::Pull(OUR_CONSUMER, wait));
    }
}

#[test]
fn an_empty_pull_is_a_dispatch_of_no_message() {
    let heard = Bench::logged_in().event(Event::Empty(OUR_CONSUMER));
    assert_eq!(heard, [tell(21).then(consumer_id()).zeros(2).i32(0)]);
}

#[test]
fn consumer_control_restores_a_prefetch() {
    let control = tell(17).then(queue("orders")).zeros(1).then(consumer_id()).i32(500).zeros(3);
    assert_means(control, Command::SetPrefetch(OUR_CONSUMER, 500));
}

#[test]
fn each_removal_says_what_the_application_saw() {
    let sightings = [(-1, Seen::Nothing), (-2, Seen::Unknown), (0, Seen::Unknown)];
    for (last, seen) in sightings.into_iter().chain([(40, Seen::UpTo(Tag(40)))]) {
        let remove = |id| tell(12).then(id).i64(last);
        assert_means(remove(consumer_id()), Command::CloseConsumer(OUR_CONSUMER, seen));
        assert_means(remove(session_id()), Command::CloseSession(SessionId(SESSION), seen));
        assert_means(remove(connection_id()), Command::Disconnect(seen));
    }
}

#[test]
fn only_a_producer_with_a_destination_concerns_the_broker() {
    let open = Command::OpenProducer(Destination::queue("orders"));
    assert_means(producer_info(queue("orders"), 0), open);
    let mut bench = Bench::logged_in();
    assert_eq!(bench.own_answer(ask(4, 2).then(session_id())), [response(2)]);
    assert_eq!(bench.own_answer(producer_info(null(), 0)), [response(5)]);
    assert_eq!(bench.own_answer(tell(12).then(producer_id()).i64(-2)), []);
}

#[test]
fn destinations_and_subscriptions_come_and_go() {
    let temporary = Destination::new(DestinationKind::TempTopic, "t");
    let change =
        |how| ask(8, 2).then(connection_id()).then(object(103).str("t")).raw(&[how]).zeros(9);
    assert_means(change(0), Command::CreateDestination(temporary.clone()));
    assert_means(change(1), Command::DeleteDestination(temporary));
    let unsubscribe = ask(9, 2).then(connection_id()).str("fan").str("anna");
    assert_means(unsubscribe, Command::Unsubscribe("fan".into()));
}

#[test]
fn each_kind_of_ack_has_its_range_and_only_consumption_is_transacted() {
    let [older, newer] = [100, 101].map(|tag| DeliveryRef::Tag(Tag(tag)));
    let poison = Outcome::Poison("java.lang.Error: boom".into());
    let transacted = Some(TransactionId::Local(6));
    for (kind, first, expected) in [
        (0, message_id(1, 100), (None, Outcome::Seen, None)),
        (1, message_id(1, 100), (Some(older), poison, None)),
        (2, message_id(1, 100), (Some(older), Outcome::Consumed, transacted.clone())),
        (2, null(), (None, Outcome::Consumed, transacted.clone())),
        (3, message_id(1, 100), (Some(older), Outcome::Retrying, None)),
        (4, null(), (Some(newer), Outcome::Consumed, transacted)),
        (6, null(), (Some(newer), Outcome::Expired, None)),
    ] {
        let cause = throwable("java.lang.Error", "boom");
        let ack = acked(ack(local_transaction(6), kind, first, message_id(2, 101), cause));
        assert_eq!((ack.last, (ack.first, ack.outcome, ack.transaction)), (newer, expected));
    }
}

#[test]
fn an_ack_with_a_tag_from_another_socket_goes_by_the_message_id() {
    let fingerprint = Bench::logged_in().message(Parcel::default().wire()).id.fingerprint();
    for foreign in [99, 102, 0, -1] {
        let ack = acked(ack(null(), 2, null(), message_id(11, foreign), null()));
        assert_eq!(ack.last, DeliveryRef::Message(fingerprint));
    }
}

#[test]
fn every_transaction_operation_has_its_command() {
    let local = |operation| transaction_info(local_transaction(6), operation);
    assert_means(local(0), Command::Begin(TransactionId::Local(6)));
    assert_means(local(2), Command::Commit(TransactionId::Local(6)));
    assert_means(local(4), Command::Rollback(TransactionId::Local(6)));
    let xa = |operation| transaction_info(xa_transaction(), operation);
    assert_means(xa(0), Command::Begin(TransactionId::Xa(xid())));
    assert_means(xa(1), Command::Prepare(xid()));
    assert_means(xa(2), Command::Commit(TransactionId::Xa(xid())));
    assert_means(xa(3), Command::CommitPrepared(xid()));
    assert_means(xa(4), Command::Rollback(TransactionId::Xa(xid())));
    assert_means(xa(6), Command::Forget(xid()));
    assert_means(xa(7), Command::End(xid()));
    assert_means(transaction_info(null(), 5), Command::Recover);
}

#[test]
fn prepare_answers_with_a_vote_and_recover_with_a_list() {
    let mut bench = Bench::logged_in();
    let prepare = bench.request(transaction_info(xa_transaction(), 1));
    assert_eq!(bench.reply(&prepare, Ok(Answer::Prepared)), [tell(34).i32(9).i32(0)]);
    assert_eq!(bench.reply(&prepare, Ok(Answer::ReadOnly)), [tell(34).i32(9).i32(3)]);

    let recover = bench.request(transaction_info(null(), 5));
    let list = |count| tell(33).i32(9).raw(&[1, 0, count]);
    assert_eq!(bench.reply(&recover, Ok(Answer::InDoubt(vec![]))), [list(0)]);
    let heard = bench.reply(&recover, Ok(Answer::InDoubt(vec![xid()])));
    assert_eq!(heard, [list(1).then(xa_transaction())]);
}

#[test]
fn commands_that_share_an_id_each_get_their_own_kind_of_exception() {
    let mut bench = Bench::logged_in();
    let xa = bench.request(transaction_info(xa_transaction(), 2));
    let local = bench.request(transaction_info(local_transaction(6), 2));
    let refused = |class, message: &str| [tell(31).i32(9).then(throwable(class, message))];

    let heard = bench.reply(&local, Err(Cause::RolledBack.because("no")));
    assert_eq!(heard, refused("javax.jms.TransactionRolledBackException", "no"));
    for (cause, code) in
        [(Cause::RolledBack, 100), (Cause::UnknownTransaction, -4), (Cause::OutOfOrder, -6)]
    {
        let expected =
            refused("javax.transaction.xa.XAException", &format!("no; xaErrorCode:{code}"));
        assert_eq!(bench.reply(&xa, Err(cause.because("no"))), expected);
    }
    let endless = bench.reply(&xa, Err(Cause::RolledBack.because("no".repeat(100_000))));
    assert!(endless[0].0.ends_with(b"xaErrorCode:100"));
}
