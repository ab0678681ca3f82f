//! Who the operator is to a broker, and which certificates are trusted.

use std::{
    env, fs,
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::failure::{Exit, Result, cannot};
use crate::{ConnectOptions, client::Trust};

pub const PASSWORD: &str = "POSTINO_PASSWORD";

#[derive(clap::Args)]
pub struct Login {
    /// Who logs in to postino. The password is taken from POSTINO_PASSWORD, or asked for.
    #[arg(long, env = "POSTINO_USER", value_name = "NAME")]
    user: Option<String>,

    /// A PEM file of the certificates to trust for postino, in place of the system's.
    #[arg(long, env = "POSTINO_CA", value_name = "FILE")]
    ca: Option<PathBuf>,

    /// A PEM file of the certificate to show, for a postino that asks for one.
    #[arg(long, env = "POSTINO_CERTIFICATE", value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,

    /// A PEM file of that certificate's key.
    #[arg(long, env = "POSTINO_KEY", value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
}

pub struct Credentials {
    /// With the password.
    pub user: Option<(String, String)>,
    pub trust: Trust,
}

impl Login {
    pub fn read(self) -> Result<Credentials> {
        let certificate_and_key = read_pem(self.certificate)?.zip(read_pem(self.key)?);
        let trust = Trust { authorities: read_pem(self.ca)?, certificate_and_key };
        Ok(Credentials { user: with_password(self.user, PASSWORD)?, trust })
    }
}

impl Credentials {
    pub fn connect_options(&self) -> ConnectOptions {
        let mut options = ConnectOptions::new();
        if let Some((user, password)) = &self.user {
            options = options.user(user, password);
        }
        if let Some(authorities) = &self.trust.authorities {
            options = options.trust(&authorities[..]);
        }
        if let Some((chain, key)) = &self.trust.certificate_and_key {
            options = options.certificate(&chain[..], &key[..]);
        }
        options
    }
}

pub fn read_pem(path: Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    path.map(|it| fs::read(&it).map_err(cannot("read", &it))).transpose()
}

/// A flag would show the password to everyone who lists processes.
pub fn with_password(user: Option<String>, variable: &str) -> Result<Option<(String, String)>> {
    let Some(user) = user.filter(|user| !user.is_empty()) else { return Ok(None) };
    let password = match env::var(variable) {
        Ok(password) => Some(password),
        Err(_) if io::stderr().is_terminal() => {
            rpassword::prompt_password(format!("Password for {user} ({variable}): ")).ok()
        }
        Err(_) => None,
    };
    let missing = || Exit::Usage.because(format!("set {variable} to the password of {user}"));
    let password = password.ok_or_else(missing)?;
    Ok(Some((user, password)))
}
