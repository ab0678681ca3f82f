//! The one gate for logins, and in [`Identity`] the one for permissions.

mod identity;
mod throttle;

use std::{net::IpAddr, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use argon2::{Argon2, PasswordVerifier};
use foldhash::HashMap;
use parking_lot::Mutex;
use ring::{hmac, rand::SystemRandom};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};

pub use self::identity::Identity;
use self::{
    identity::{Proof, Who},
    throttle::Throttle,
};
use crate::{
    command::{Cause, Refusal},
    config::{Access, Permission, User},
    message::{Destination, Text},
};

/// Every refusal takes this long, so that its time does not tell whether the user exists.
const REFUSAL_TIME: Duration = Duration::from_millis(250);

/// Each takes a core and 19 MiB.
const HASHES_AT_ONCE: usize = 2;

pub struct Guard {
    access: ArcSwap<Access>,
    /// For each Argon2 hash, a quick digest of the password that has been found to match it.
    proven: Mutex<HashMap<Text, hmac::Tag>>,
    digest_key: hmac::Key,
    hashing: Arc<Semaphore>,
    throttle: Mutex<Throttle>,
}

impl Guard {
    pub fn new() -> Arc<Self> {
        let digest_key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new());
        Arc::new(Self {
            access: ArcSwap::default(),
            proven: Mutex::default(),
            digest_key: digest_key.expect("the system gives random bytes"),
            hashing: Arc::new(Semaphore::new(HASHES_AT_ONCE)),
            throttle: Mutex::default(),
        })
    }

    pub fn set(&self, access: Access) {
        let mut proven = self.proven.lock();
        let hashes = access.users.values().filter_map(|user| user.password_hash.as_ref());
        *proven = hashes.filter_map(|hash| proven.remove_entry(hash)).collect();
        self.access.store(Arc::new(access));
    }

    pub fn is_open(&self) -> bool {
        self.access.load().is_open()
    }

    /// Whether this user could log in and send there now. A temporary destination may be its own.
    pub fn lets_send(&self, user: &str, destination: &Destination) -> bool {
        let access = self.access.load();
        let may = |user: &User, to: &Destination| {
            to.is_temporary() || access.grants(&user.roles, Permission::Send, to)
        };
        access.is_open()
            || access
                .users
                .get(user)
                .is_some_and(|user| destination.members().iter().all(|to| may(user, to)))
    }

    /// `address` is `None` for the program that embeds the broker, which needs no user.
    pub async fn log_in(
        self: &Arc<Self>,
        user: Option<&str>,
        password: Option<&str>,
        certificate: Option<&str>,
        address: Option<IpAddr>,
    ) -> Result<Identity, Refusal> {
        let [user, password] = [user, password].map(|it| it.filter(|it| !it.is_empty()));
        let (access, refusal_time) = (self.access.load_full(), Instant::now() + REFUSAL_TIME);
        let certified = certificate
            .filter(|name| user.is_none_or(|user| user == *name && password.is_none()))
            .and_then(|name| access.users.get_key_value(name))
            .filter(|(_, user)| user.certificate);
        let who = match (user, certified) {
            (None, _) if address.is_none() => Ok(Who::Program),
            _ if access.is_open() => Ok(Who::Anonymous),
            (_, Some((name, _))) => Ok(Who::User(name.clone(), Proof::Certificate)),
            // Programs that come from ActiveMQ often give a name that nothing has ever checked.
            (Some(user), None) if !access.users.is_empty() => {
                self.by_password(&access, user, password.unwrap_or_default(), address).await
            }
            _ if !access.anonymous.is_empty() => Ok(Who::Anonymous),
            _ => Err(Cause::BadLogin.because("log in with a user name and a password")),
        };
        if who.is_err() {
            sleep_until(refusal_time).await;
        }
        Ok(Identity::new(self.clone(), who?))
    }

    async fn by_password(
        self: &Arc<Self>,
        access: &Access,
        user: &str,
        password: &str,
        address: Option<IpAddr>,
    ) -> Result<Who, Refusal> {
        let known = access.users.get_key_value(user);
        let hash = known.and_then(|(_, user)| user.password_hash.as_ref());
        let mut turn = None;
        if hash.is_some_and(|hash| !self.proven.lock().contains_key(hash)) {
            turn = self.hashing.clone().acquire_owned().await.ok();
        }
        // After the wait, so that guesses which queued up together are throttled too.
        self.throttle.lock().check(address, user, Instant::now())?;
        let is_right = match hash {
            None => false,
            Some(hash) => match self.recall(hash, password) {
                Some(is_right) => is_right,
                None => {
                    let (guard, hash, password) = (self.clone(), hash.clone(), password.to_owned());
                    let verify = move || (guard.verify(hash, &password), turn).0;
                    actix_rt::task::spawn_blocking(verify).await.unwrap_or(false)
                }
            },
        };
        if let Some(((name, _), hash)) = known.zip(hash).filter(|_| is_right) {
            return Ok(Who::User(name.clone(), Proof::Password(hash.clone())));
        }
        self.throttle.lock().count_failure(address, user, Instant::now());
        // An unknown name may be a password that was typed into the wrong field.
        let user = known.map_or("(unknown)", |(name, _)| name);
        tracing::warn!(?user, address = address.map(tracing::field::display), "a login failed");
        Err(Cause::BadLogin.because("the user name or the password is wrong"))
    }

    fn recall(&self, hash: &Text, password: &str) -> Option<bool> {
        let digest = *self.proven.lock().get(hash)?;
        Some(hmac::verify(&self.digest_key, password.as_bytes(), digest.as_ref()).is_ok())
    }

    fn verify(&self, hash: Text, password: &str) -> bool {
        let is_right = Argon2::default().verify_password(password.as_bytes(), &*hash).is_ok();
        if is_right {
            self.proven.lock().insert(hash, hmac::sign(&self.digest_key, password.as_bytes()));
        }
        is_right
    }
}
