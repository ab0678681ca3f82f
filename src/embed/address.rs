//! Where a broker listens, and whether it may.

use std::net::{SocketAddr, ToSocketAddrs};

use super::StartError;
use crate::config::Access;

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub socket: SocketAddr,
    pub is_tls: bool,
}

impl Address {
    /// Takes `host:port`, bare or after `tcp://` or `http://`, or for TLS `ssl://` or `https://`.
    pub fn parse(text: &str) -> Result<Self, StartError> {
        let bad = || StartError::BadAddress(text.into());
        let (is_tls, rest) = match text.trim().split_once("://").unwrap_or(("tcp", text.trim())) {
            ("tcp" | "http", rest) => (false, rest),
            ("ssl" | "https", rest) => (true, rest),
            _ => return Err(bad()),
        };
        // Java tries `localhost` over IPv4 first.
        let socket =
            rest.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        Ok(Self { socket: socket.ok_or_else(bad)?, is_tls })
    }

    pub fn check(self, access: &Access, has_certificate: bool) -> Result<(), StartError> {
        if access.is_open() && !self.socket.ip().is_loopback() {
            return Err(StartError::NotLoopback(self.socket));
        }
        if self.is_tls && !has_certificate {
            let problem = format!("TLS on {} needs a certificate and a key, in [tls]", self.socket);
            return Err(StartError::BadSetting(problem));
        }
        Ok(())
    }
}
