//! Broken and hostile OpenWire. Whatever is sent is for the queue `orders`.

use crate::{frames::*, process::*, socket::Socket};

fn send() -> Parcel {
    Parcel { start: ask(24, 2), ..Parcel::default() }
}

/// Nothing has been stored so far, although the same send undamaged is.
async fn assert_nothing_stored(server: &Server) {
    assert_eq!(server.count("orders", "enqueued").await, 0);
    assert_eq!(Socket::logged_in(server).await.ask(send().wire()).await, response(2));
    assert_eq!(server.count("orders", "enqueued").await, 1);
}

#[tokio::test]
async fn a_broken_frame_ends_its_connection_with_the_reason() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let Wire(whole) = send().wire();
    let nested = Wire(object(12).zeros(5).0.repeat(10_000));
    // A producer, with a path of brokers.
    let countless = object(6).zeros(7).raw(&[1, 0x7F, 0xFF]).zeros(0x7FFF + 5);
    let cases = [
        (Wire(whole[..whole.len() - 9].to_vec()).framed(), "runs past the end"),
        (send().wire().zeros(3).framed(), "3 bytes follow"),
        (Wire(vec![200]).zeros(20).framed(), "type 200 is unknown"),
        (vec![0; 4], "has no type"),
        (vec![0xFF, 0xFF, 0xFF, 0xFF, 24], "over the limit"),
        (vec![0x10, 0, 0, 0, 5], "over the limit"),
        (transaction_info(object(112).i32(7).raw(&[1]).i32(-1), 0).framed(), "length is negative"),
        (transaction_info(object(112).i32(7).raw(&[1]).i32(i32::MAX), 0).framed(), "runs past"),
        (Parcel { subject: nested, ..send() }.wire().framed(), "nested more than 8"),
        (Parcel { subject: countless, ..send() }.wire().framed(), "more than 4096 values"),
        (wire_format_info(12, &[0; 4]).framed(), "type 1 is unknown, or not a client's"),
    ];
    for (bytes, reason) in cases {
        let mut socket = Socket::logged_in(&server).await;
        socket.write(&[bytes, send().wire().framed()].concat()).await;
        assert_says(&socket.expect_drop(&server, reason).await, reason);
        bystander.is_served().await;
    }
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_frame_that_is_cut_off_is_logged_and_not_stored() {
    let server = Server::start();
    let mut socket = Socket::logged_in(&server).await;
    socket.write(send().wire().framed().split_last().unwrap().1).await;
    socket.stop_writing().await;
    socket.expect_drop(&server, "in the middle of a frame").await;
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_socket_with_a_bad_opening_is_dropped() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let endless_options = [0, 0, 0, 1, 0, 0, 11].repeat(5000);
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "the only HTTP on this port is WebSocket"),
        (vec![0xFF; 4096], "no protocol that this port speaks"),
        (send().wire().framed(), "first frame is not"),
        (wire_format_info(3, &[0; 4]).framed(), "version 3 is not supported"),
        (wire_format_info(12, &endless_options).framed(), "nested more than 32"),
        (wire_format_info(12, &[0x7F, 0xFF, 0xFF, 0xFF]).framed(), "runs past the end"),
    ];
    for (bytes, reason) in cases {
        let mut socket = Socket::to(server.addresses[0]).await;
        socket.write(&bytes).await;
        socket.expect_drop(&server, reason).await;
        bystander.is_served().await;
    }
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn nothing_is_done_before_the_login() {
    let server = Server::start();
    let mut socket = Socket::greeted(&server).await;
    socket.expect_refusal(send().wire(), "connect first").await;
    socket.expect_refusal(consumer_info(ask(5, 2), 12), "connect first").await;
    socket.expect_refusal(transaction_info(xa_transaction(), 5), "connect first").await;
    socket.expect_refusal(producer_info(queue("orders"), 0), "log in first").await;
    assert!(server.get("/api/destinations").await.ends_with("[]"));

    socket.write(&[0, 1, 0, 1, 24]).await;
    socket.expect_drop(&server, "over the limit of 65536 before login").await;
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_command_out_of_order_is_refused_and_the_connection_goes_on() {
    let server = Server::start();
    let mut socket = Socket::logged_in(&server).await;
    let unbegun = Parcel { transaction: local_transaction(1), ..send() };
    socket.expect_refusal(unbegun.wire(), "is not open").await;
    socket.expect_refusal(transaction_info(local_transaction(1), 2), "is not open").await;
    socket.expect_refusal(transaction_info(local_transaction(1), 1), "has one phase").await;
    socket.expect_refusal(transaction_info(xa_transaction(), 3), "is unknown").await;
    assert_eq!(socket.ask(transaction_info(xa_transaction(), 0)).await, response(9));
    socket.expect_refusal(transaction_info(xa_transaction(), 3), "has not been prepared").await;
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_bad_message_is_refused_and_the_connection_goes_on() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    let mut socket = Socket::logged_in(&server).await;
    let too_large = Parcel { content: Some(vec![0; (100 << 20) + 1]), ..send() };
    socket.expect_refusal(too_large.wire(), "is over the limit of 104857600").await;
    let lying = Parcel { properties: vec![0x7F, 0xFF, 0xFF, 0xFF], ..send() };
    socket.expect_refusal(lying.wire(), "properties are malformed").await;
    let nested = Parcel { properties: [0, 0, 0, 1, 0, 0, 11].repeat(10_000), ..send() };
    socket.expect_refusal(nested.wire(), "nested more than 32").await;
    let endless = [&[0, 0x10, 0, 0][..], &[0; 3 << 20]].concat();
    socket.expect_refusal(Parcel { properties: endless, ..send() }.wire(), "use the body").await;
    bystander.is_served().await;
    server.assert_memory_below(100);
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_declared_length_alone_takes_little_memory() {
    let (server, mut sockets) = (Server::start(), Vec::new());
    for number in 0..50 {
        let mut socket = Socket::greeted(&server).await;
        let login = ask(3, 1).then(object(120).str(&number.to_string())).zeros(10);
        assert_eq!(socket.ask(login).await, response(1));
        socket.write(&Wire::default().i32(99 << 20).then(send().wire()).0).await;
        sockets.push(socket);
    }
    server.bystander().await.is_served().await;
    server.assert_memory_below(150);
}

#[tokio::test]
async fn a_peer_that_reads_no_answers_is_dropped() {
    let server = Server::start();
    let mut bystander = server.bystander().await;
    // The refusal repeats the name.
    let topics = (0..60).map(|n| format!("{n:01000}")).collect::<Vec<_>>().join(",");
    let browse = ask(5, 2).then(consumer_id()).raw(&[1]).then(object(101).str(&topics)).zeros(22);
    // Each is more than the system's buffers hold, in both directions.
    let floods = [
        (
            Socket::greeted(&server).await,
            [tell(15).framed().repeat(400_000), browse.framed().repeat(800)].concat(),
        ),
        (Socket::logged_in(&server).await, browse.framed().repeat(3000)),
    ];
    for (mut socket, flood) in floods {
        tokio::join!(socket.write(&flood), bystander.is_served());
        socket.expect_drop(&server, "reads no answers").await;
    }
    server.assert_memory_below(250);
}
