//! Who is connected, under which name and client id.

use std::sync::Arc;

use foldhash::HashMap;

use super::Registry;
use crate::{
    broker::peer::Peer,
    command::{Cause, Login, Refusal},
    message::Text,
};

#[derive(Default)]
pub struct Connections {
    peers: HashMap<u64, Arc<Peer>>,
    by_name: HashMap<Text, (Arc<Peer>, Login)>,
    by_client_id: HashMap<Text, Arc<Peer>>,
}

impl Connections {
    pub fn logins(&self) -> impl Iterator<Item = &Login> {
        self.by_name.values().map(|(_, login)| login)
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
    ) -> Result<Option<Arc<Peer>>, Refusal> {
        let Connections { by_name, by_client_id, .. } = &mut self.connections;
        if let Some((earlier, its_login)) = by_name.get(&login.name) {
            if its_login.client_id != login.client_id {
                let reason = format!("the connection {:?} has another client id", login.name);
                return Err(Cause::InvalidClientId.because(reason));
            }
            earlier.close(Cause::Closed.because("the client has connected anew"));
            return Ok(Some(earlier.clone()));
        }
        if let Some(id) = &login.client_id {
            match by_client_id.get(id) {
                Some(holder) if holder.is_closing() => return Ok(Some(holder.clone())),
                Some(_) => {
                    let reason = format!("the client id {id:?} is in use by another connection");
                    return Err(Cause::InvalidClientId.because(reason));
                }
                None => by_client_id.insert(id.clone(), peer.clone()),
            };
        }
        by_name.insert(login.name.clone(), (peer.clone(), login.clone()));
        self.advise_connection(login, true);
        Ok(None)
    }

    pub fn log_out(&mut self, login: &Login) {
        self.connections.by_name.remove(&login.name);
        login.client_id.as_ref().map(|id| self.connections.by_client_id.remove(id));
        self.advise_connection(login, false);
    }
}
