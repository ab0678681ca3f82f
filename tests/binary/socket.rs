//! A peer that writes whatever it is told to.

use std::net::SocketAddr;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    frames::{Wire, connection_info, response, wire_format_info},
    process::{Server, assert_says, soon},
};

pub struct Socket(TcpStream);

impl Socket {
    pub async fn to(address: SocketAddr) -> Self {
        Self(soon(TcpStream::connect(address)).await.unwrap())
    }

    /// Past OpenWire's handshake.
    pub async fn greeted(server: &Server) -> Self {
        let mut socket = Self::to(server.addresses[0]).await;
        socket.ask(wire_format_info(12, &[0; 4])).await;
        socket.hear().await;
        socket
    }

    pub async fn logged_in(server: &Server) -> Self {
        let mut socket = Self::greeted(server).await;
        assert_eq!(socket.ask(connection_info(1, false)).await, response(1));
        socket
    }

    /// Returns false once the broker has hung up.
    pub async fn write(&mut self, bytes: &[u8]) -> bool {
        soon(self.0.write_all(bytes)).await.is_ok()
    }

    pub async fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        soon(self.0.read_exact(&mut bytes)).await.unwrap();
        bytes
    }

    pub async fn hear(&mut self) -> Wire {
        let length = soon(self.0.read_u32()).await.unwrap();
        Wire(self.read(length as usize).await)
    }

    pub async fn ask(&mut self, frame: Wire) -> Wire {
        assert!(self.write(&frame.framed()).await);
        self.hear().await
    }

    /// Sends an OpenWire command, and expects an ExceptionResponse with these words.
    pub async fn expect_refusal(&mut self, frame: Wire, words: &str) {
        let Wire(answer) = self.ask(frame).await;
        assert_says(&String::from_utf8_lossy(&answer), words);
        assert_eq!(answer[0], 31);
    }

    pub async fn stop_writing(&mut self) {
        self.0.shutdown().await.unwrap();
    }

    pub fn reset(self) {
        self.0.set_zero_linger().unwrap();
    }

    /// All that comes until the broker closes the socket, or resets it.
    pub async fn last_words(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = soon(self.0.read_to_end(&mut bytes)).await;
        String::from_utf8_lossy(&bytes).into()
    }

    /// Expects the broker to hang up and to log this reason. Returns what it told the peer.
    pub async fn expect_drop(mut self, server: &Server, reason: &str) -> String {
        let (peer, told) = (self.0.local_addr().unwrap(), self.last_words().await);
        drop(self);
        assert_says(&server.logged_about(peer).await, reason);
        told
    }
}
