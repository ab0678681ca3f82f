//! Who a client says it is, and what its socket shows of that.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    net::SocketAddr,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::message::Text;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Login {
    /// Unique to the client's connection, and kept when it reconnects: a connection of the same
    /// name that still looks alive is closed. Its messages' ids carry this name.
    pub name: Text,
    pub client_id: Option<Text>,
    /// Without one, the client is the user that its certificate names, or else anonymous.
    pub user: Option<Text>,
    pub password: Option<Password>,
    /// The client sends again what was not confirmed, so the broker must remember what it stored.
    /// Such a client numbers each producer's messages consecutively.
    pub resends: bool,
    /// After a break the client also sends its unprepared branches again. No native client does.
    #[serde(skip)]
    pub replays: bool,
    /// The first refusal ends the connection, so no request behind it takes effect.
    #[serde(skip)]
    pub halts: bool,
}

impl Login {
    /// A name that no connection has had.
    pub fn new_name() -> Text {
        // Not `fastrand`, which a program may have seeded.
        let [high, low] = [(); 2].map(|()| RandomState::new().hash_one(SystemTime::now()));
        format!("ID:{high:016x}{:08x}:1", low as u32).into()
    }
}

/// Never shown, so that it reaches no log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Password(Text);

impl Password {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<Text> for Password {
    fn from(text: Text) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// Where a connection comes from. The listener says so, never the client.
#[derive(Clone, Debug)]
pub struct Origin {
    pub address: SocketAddr,
    /// The common name in the client's certificate, which TLS has verified.
    pub certificate: Option<Text>,
}
