//! No RECEIPT leaves before its sync has returned, or if that fails.

use nix::errno::Errno;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::{
    server::{Server, Volume, label, soon},
    shim::{Dial, Shim, events},
    syncs::assert_synced_before_reply,
};

struct Client(BufReader<TcpStream>);

impl Client {
    async fn connect(server: &Server) -> Self {
        let mut client = Self(BufReader::new(TcpStream::connect(server.address()).await.unwrap()));
        let answer = client.ask("CONNECT\naccept-version:1.2\nclient-id:anna", "").await;
        assert!(answer.starts_with("CONNECTED\n"), "{answer}");
        client
    }

    async fn ask(&mut self, head: &str, body: &str) -> String {
        self.0.write_all(format!("{head}\nreceipt:r\n\n{body}\0").as_bytes()).await.unwrap();
        self.next().await
    }

    async fn confirm(&mut self, head: &str, body: &str) {
        assert_eq!(self.ask(head, body).await, "RECEIPT\nreceipt-id:r\n\n\0", "{head}");
    }

    /// Nothing, once the connection has ended.
    async fn next(&mut self) -> String {
        let mut frame = Vec::new();
        let _ = soon(self.0.read_until(0, &mut frame)).await;
        String::from_utf8(frame).unwrap()
    }
}

#[tokio::test]
async fn no_receipt_leaves_before_its_sync_has_returned() {
    let (volume, shim) = (Volume::new(), Shim::tracing());
    let server = Server::start(&volume, Some(&shim)).await;
    let mut client = Client::connect(&server).await;

    // The broker is asked one thing at a time, so the next bytes that it sends are the receipt.
    let mut requests = vec![(shim.now(), None)];
    client.confirm("SUBSCRIBE\nid:s\ndestination:/topic/t\nactivemq.subscriptionName:s", "").await;
    client.confirm("UNSUBSCRIBE\nid:s", "").await;
    for n in (0..40).step_by(4) {
        for (number, to) in (n..).zip(["q", "/topic/t", "q\nAMQ_SCHEDULED_DELAY:3600000"]) {
            requests.push((shim.now(), Some(number)));
            client.confirm(&format!("SEND\ndestination:{to}"), &label(number)).await;
        }
        client.confirm("BEGIN\ntransaction:t", "").await;
        client.confirm("SEND\ndestination:q\ntransaction:t", &label(n + 3)).await;
        requests.push((shim.now(), Some(n + 3)));
        client.confirm("COMMIT\ntransaction:t", "").await;
    }
    client.confirm("SUBSCRIBE\nid:s\ndestination:q\nack:client-individual", "").await;
    let mut acks = Vec::new();
    for _ in 0..20 {
        let message = client.next().await;
        let id = message.lines().find_map(|line| line.strip_prefix("ack:")).unwrap();
        acks.push(format!("ACK\nid:{id}"));
    }
    for ack in acks {
        requests.push((shim.now(), None));
        client.confirm(&ack, "").await;
    }
    // The receipt of a DISCONNECT stands for sends that asked for none.
    requests.push((shim.now(), Some(40)));
    client.confirm(&format!("SEND\ndestination:other\n\n{}\0DISCONNECT", label(40)), "").await;

    server.stop().await;
    let trace = shim.trace();
    let events = events(&trace);
    for (before, holds) in requests {
        assert_synced_before_reply(&events, before, holds);
    }
}

#[tokio::test]
async fn a_failed_sync_stops_the_broker_with_no_word_on_the_outcome() {
    for (head, body) in [("SEND\ndestination:q", "second"), ("COMMIT\ntransaction:t", "")] {
        let (volume, shim) = (Volume::new(), Shim::new());
        let mut server = Server::start(&volume, Some(&shim)).await;
        let mut client = Client::connect(&server).await;
        client.confirm("SEND\ndestination:q", "first").await;
        client.confirm("BEGIN\ntransaction:t", "").await;
        client.confirm("SEND\ndestination:q\ntransaction:t", "second").await;

        shim.set(Dial::FailingSyncs, Errno::EIO as i64);
        let answer = client.ask(head, body).await + &client.next().await;
        assert!(!answer.contains("receipt-id"), "{answer}");
        assert_eq!(server.exit().await.code(), Some(1));
    }
}
