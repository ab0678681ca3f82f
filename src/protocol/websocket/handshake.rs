//! The HTTP request that opens a WebSocket, and which pages may make it.

use bytes::{Buf, BytesMut};
use tungstenite::{
    handshake::{
        machine::TryParse,
        server::{Request, Response, create_response, write_response},
    },
    http::{HeaderValue, StatusCode, header},
};

use crate::{
    config::Origins,
    protocol::{Hangup, LOGIN_FRAME_BYTES, Output},
};

type Refusal = (StatusCode, String);

pub struct Handshake {
    origins: Origins,
    names: &'static [&'static str],
    searched: usize,
}

impl Handshake {
    pub fn new(origins: Origins, names: &'static [&'static str]) -> Self {
        Self { origins, names, searched: 0 }
    }

    /// Says whether the request was whole, and has been accepted.
    pub fn answer(&mut self, input: &mut BytesMut, output: &mut Output) -> Result<bool, Hangup> {
        match self.read(input) {
            Ok(None) => Ok(false),
            Ok(Some(response)) => {
                write_response(&mut output.bytes, &response).expect("its headers are ASCII");
                Ok(true)
            }
            Err((status, reason)) => {
                let response = format!(
                    "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n\
                     X-Content-Type-Options: nosniff\r\nSec-WebSocket-Version: 13\r\n\
                     Connection: close\r\n\r\n{reason}\n"
                );
                output.bytes.extend_from_slice(response.as_bytes());
                Err(Hangup::Broken(reason))
            }
        }
    }

    fn read(&mut self, input: &mut BytesMut) -> Result<Option<Response>, Refusal> {
        let bad = |error| {
            (StatusCode::BAD_REQUEST, format!("the only HTTP on this port is WebSocket: {error}"))
        };
        let allowed = &input[..input.len().min(LOGIN_FRAME_BYTES)];
        // Parsing starts afresh each time, so it takes only whole lines.
        let searched = std::mem::replace(&mut self.searched, allowed.len());
        let parsed = match memchr::memrchr(b'\n', &allowed[searched..]) {
            Some(last) => Request::try_parse(&allowed[..=searched + last]).map_err(bad)?,
            None => None,
        };
        let Some((length, request)) = parsed else {
            let too_long = format!("the request is limited to {LOGIN_FRAME_BYTES} bytes");
            return match allowed.len() {
                LOGIN_FRAME_BYTES => Err((StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, too_long)),
                _ => Ok(None),
            };
        };
        input.advance(length);
        let mut response = create_response(&request).map_err(bad)?;
        self.check_origin(&request)?;
        if let Some(name) = self.choose_name(&request)? {
            let name = HeaderValue::from_static(name);
            response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, name);
        }
        Ok(Some(response))
    }

    /// Any page can make a browser connect here, but the browser says which page it was.
    fn check_origin(&self, request: &Request) -> Result<(), Refusal> {
        let mut origins = request.headers().get_all(header::ORIGIN).iter();
        match origins.find(|origin| !self.origins.allow(origin.as_bytes())) {
            None => Ok(()),
            Some(origin) => {
                let origin = origin.as_bytes().escape_ascii().to_string();
                let reason =
                    format!("pages from {origin:.200} may not connect: see websocket_origins");
                Err((StatusCode::FORBIDDEN, reason))
            }
        }
    }

    fn choose_name(&self, request: &Request) -> Result<Option<&'static str>, Refusal> {
        let lists = request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL);
        let offered = || lists.iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
        let is_offered = |name: &&str| offered().any(|it| it.trim_ascii() == name.as_bytes());
        match self.names.iter().copied().find(is_offered) {
            None if offered().next().is_some() => {
                let reason = format!("the subprotocol must be one of {}", self.names.join(", "));
                Err((StatusCode::BAD_REQUEST, reason))
            }
            name => Ok(name),
        }
    }
}
