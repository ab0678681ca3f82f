//! Logs a connection in and out.

use super::{Connection, DONE, Reply};
use crate::{
    broker::{access::Identity, duplicates, journal::Notice},
    command::{Cause, Login, Password, Refusal, Seen},
    message::Text,
};

impl Connection {
    /// For one who has logged in elsewhere. The registry does not list it.
    #[cfg(feature = "admin")]
    pub fn acting_for(mut self, login: Login, identity: Identity) -> Self {
        (self.login, self.is_client) = (Some((login, identity)), false);
        self
    }

    pub(super) fn login(&self) -> &Login {
        &self.logged_in().0
    }

    pub(super) fn identity(&self) -> &Identity {
        &self.logged_in().1
    }

    fn logged_in(&self) -> &(Login, Identity) {
        self.login.as_ref().expect("`handle` lets nothing through before the login")
    }

    pub(super) async fn log_in(&mut self, mut login: Login) -> Result<Reply, Refusal> {
        match &self.login {
            Some((own, _)) if own.name == login.name => return DONE,
            Some(_) => return Err(Cause::OutOfOrder.because("this socket is already connected")),
            None if login.name.is_empty() => {
                return Err(Cause::InvalidClientId.because("a connection needs a name"));
            }
            None => {}
        }
        let (origin, password) = (self.peer.origin.as_ref(), login.password.take());
        let attempt = self.hub.guard.log_in(
            login.user.as_deref(),
            password.as_ref().map(Password::reveal),
            origin.and_then(|it| it.certificate.as_deref()),
            origin.map(|it| it.address.ip()),
        );
        let identity = attempt.await?;
        // Copies, since the frame that they came in holds the password too.
        login.name = (*login.name).into();
        login.client_id = identity.client_id(login.client_id.as_ref())?.as_deref().map(Into::into);
        login.user = identity.user().cloned();
        loop {
            let in_the_way = self.hub.registry().log_in(&self.peer, &login, &identity)?;
            let Some(in_the_way) = in_the_way else { break };
            in_the_way.gone().await;
        }
        let address = origin.map(|it| tracing::field::display(it.address));
        tracing::debug!(connection = self.peer.id, user = identity.name(), address, "logged in");
        self.login = Some((login, identity));
        DONE
    }

    pub(super) async fn identify(&mut self, asked: Text, sole: bool) -> Result<Reply, Refusal> {
        let (login, identity) = self.logged_in().clone();
        // A user's fixed id stands in for one that the client did not insist on.
        if login.client_id.is_some() && !sole {
            return DONE;
        }
        let client_id = identity.client_id(Some(&asked))?;
        if client_id == login.client_id {
            return DONE;
        }
        if login.client_id.is_some() || !self.consumers.is_empty() {
            return Err(Cause::OutOfOrder.because("a client id is set once, before all else"));
        }
        let login = Login { client_id, ..login };
        loop {
            let in_the_way = self.hub.registry().identify(&self.peer, &login, &identity, sole)?;
            let Some(in_the_way) = in_the_way else { break };
            in_the_way.gone().await;
        }
        self.login = Some((login, identity));
        DONE
    }

    /// Gives back all that the connection holds. `seen` is `None` if the client said no goodbye.
    pub(super) async fn log_out(&mut self, seen: Option<Seen>) {
        self.abandon_transactions().await;
        self.close_consumers(|_| true, seen).await;
        self.sessions.clear();
        let Some((login, _)) = self.login.take() else { return };
        let (mut registry, had_temporaries) = (self.hub.registry(), !self.temporary.is_empty());
        for name in self.temporary.drain() {
            let _ = registry.delete(&name, self.peer.id);
        }
        registry.log_out(&self.peer, &login, login.resends && seen.is_none(), had_temporaries);
        if login.resends && seen.is_some() {
            let name = duplicates::scoped_name(login.user.as_ref(), &login.name);
            self.hub.journal.do_send(Notice::Forget(name.unwrap_or(login.name)));
        }
    }
}
