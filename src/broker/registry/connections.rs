//! Who is connected, under which name and client id.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;

use super::Registry;
use crate::{
    broker::{access::Identity, peer::Peer},
    command::{Cause, Login, Refusal},
    message::{Text, Timestamp},
};

/// How long the names of a user's connection are kept for that user after it has gone.
const RESERVED_MILLIS: u64 = 10 * 60 * 1000;
const RESERVATIONS: usize = 100_000;

#[derive(Default)]
pub struct Connections {
    peers: HashMap<u64, Arc<Peer>>,
    pub by_name: HashMap<Text, (Arc<Peer>, Login)>,
    by_client_id: HashMap<Text, Arc<Peer>>,
    /// Connections' names and client ids, with for whom and until when each is kept.
    reserved: HashMap<Text, (Text, Timestamp)>,
    reserved_in_order: VecDeque<(Text, Timestamp)>,
}

impl Connections {
    pub fn logins(&self) -> impl Iterator<Item = &Login> {
        self.by_name.values().map(|(_, login)| login)
    }

    fn reserve(&mut self, name: &Text, user: &Text, now: Timestamp) {
        let (name, until) = (Text::from(&**name), now + RESERVED_MILLIS);
        self.reserved.insert(name.clone(), (user.clone(), until));
        self.reserved_in_order.push_back((name, until));
        let mut surplus = self.reserved_in_order.len() > RESERVATIONS;
        while let Some((name, until)) =
            self.reserved_in_order.pop_front_if(|(_, until)| surplus || *until <= now)
        {
            if self.reserved.get(&name).is_some_and(|latest| latest.1 == until) {
                self.reserved.remove(&name);
            }
            surplus = false;
        }
    }
}

impl Registry {
    pub fn add_peer(&mut self, peer: &Arc<Peer>) {
        self.connections.peers.insert(peer.id, peer.clone());
    }

    pub fn remove_peer(&mut self, peer: &Peer) {
        self.connections.peers.remove(&peer.id);
    }

    pub fn peers(&self) -> Vec<Arc<Peer>> {
        self.connections.peers.values().cloned().collect()
    }

    /// Returns a closing connection that is in the way, if any: try again once it has gone.
    pub fn log_in(
        &mut self,
        peer: &Arc<Peer>,
        login: &Login,
        identity: &Identity,
    ) -> Result<Option<Arc<Peer>>, Refusal> {
        check_login(login, identity)?;
        self.check_not_anothers(&login.name, identity)?;
        if let Some((earlier, its_login)) = self.connections.by_name.get(&login.name) {
            if its_login.client_id != login.client_id {
                let reason = format!("the connection {:?} has another client id", login.name);
                return Err(Cause::InvalidClientId.because(reason));
            }
            earlier.close(Cause::Closed.because("the client has connected anew"));
            return Ok(Some(earlier.clone()));
        }
        let in_the_way = self.identify(peer, login, identity, true)?;
        if in_the_way.is_none() {
            self.advise_connection(login, true);
        }
        Ok(in_the_way)
    }

    /// Records a login with its client id, which no `sole` connection may have. It returns what
    /// [`log_in`](Self::log_in) does.
    pub fn identify(
        &mut self,
        peer: &Arc<Peer>,
        login: &Login,
        identity: &Identity,
        sole: bool,
    ) -> Result<Option<Arc<Peer>>, Refusal> {
        // A fixed id is its user's, whatever another has called a connection.
        if identity.client_id(None)?.is_none() {
            login.client_id.iter().try_for_each(|id| self.check_not_anothers(id, identity))?;
        }
        let Connections { by_name, by_client_id, .. } = &mut self.connections;
        if let Some(id) = &login.client_id {
            match by_client_id.get(id) {
                Some(holder) if holder.is_closing() => return Ok(Some(holder.clone())),
                Some(_) => {
                    let reason = format!("the client id {id:?} is in use by another connection");
                    return Err(Cause::InvalidClientId.because(reason));
                }
                None => by_client_id.extend(sole.then(|| (id.clone(), peer.clone()))),
            }
        }
        by_name.insert(login.name.clone(), (peer.clone(), login.clone()));
        *peer.identity.lock() = Some(identity.clone());
        Ok(None)
    }

    /// Refuses the name of another user's connection, or one that is being kept for another user.
    pub(super) fn check_not_anothers(&self, name: &str, asker: &Identity) -> Result<(), Refusal> {
        let Connections { by_name, reserved, .. } = &self.connections;
        let is_anothers = match (by_name.get(name), reserved.get(name)) {
            (Some((_, login)), _) => login.user.as_ref() != asker.user(),
            (None, Some((user, until))) => *until > self.hub().now() && !asker.owns(Some(user)),
            (None, None) => false,
        };
        match is_anothers {
            true => Err(Cause::Denied.because(format!("{name:?} belongs to another user"))),
            false => Ok(()),
        }
    }

    /// The name is kept for its user if the client `may_return`, and also if replies to its
    /// temporary destinations may still be on their way.
    pub fn log_out(&mut self, peer: &Peer, login: &Login, may_return: bool, had_temporaries: bool) {
        // An operator's own connection is not listed, and a client may have taken its name.
        if self.connections.by_name.get(&login.name).is_none_or(|(it, _)| it.id != peer.id) {
            return;
        }
        self.connections.by_name.remove(&login.name);
        let holders = &mut self.connections.by_client_id;
        if let Some(id) = &login.client_id
            && holders.get(id).is_some_and(|holder| holder.id == peer.id)
        {
            holders.remove(id);
        }
        if let Some(user) = login.user.as_ref().filter(|_| may_return || had_temporaries) {
            let now = self.hub().now();
            for name in login.client_id.iter().filter(|_| may_return).chain([&login.name]) {
                self.connections.reserve(name, user, now);
            }
        }
        self.advise_connection(login, false);
    }

    /// Closes the connections that could not log in now.
    pub(super) fn review_connections(&self) {
        for (peer, login) in self.connections.by_name.values() {
            let identity = peer.identity.lock().clone();
            if let Some(Err(refusal)) = identity.map(|it| check_login(login, &it)) {
                peer.close(refusal);
            }
        }
    }
}

fn check_login(login: &Login, identity: &Identity) -> Result<(), Refusal> {
    identity.check_standing()?;
    match identity.client_id(login.client_id.as_ref())? == login.client_id {
        true => Ok(()),
        false => Err(Cause::Denied.because(format!("{identity} has a fixed client id now"))),
    }
}
