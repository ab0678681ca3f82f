//! Where a database is, and how to reach it. Nothing here ever shows the password.

use std::{env, error::Error, fmt, net::IpAddr, path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Config, Host, SslMode, TargetSessionAttrs};

const DEFAULT_LEASE: Duration = Duration::from_secs(5);
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(3600);

/// After this much silence the kernel asks whether the server is still there.
const KEEPALIVE: Duration = Duration::from_secs(5);

/// `postgres://user:password@host:port,host:port/database?name=value`, not checked yet.
#[derive(Clone, PartialEq)]
pub struct Url(String);

#[derive(Debug)]
pub(super) struct Settings {
    /// One for each host, so that a silent one holds up no other.
    pub servers: Vec<Config>,
    /// Takes the place of the system's certificate authorities.
    pub roots: Option<PathBuf>,
    pub lease: Duration,
    /// The URL without its password and parameters.
    pub shown: String,
}

impl Url {
    pub fn check(&self) -> Result<(), String> {
        self.settings().map(drop)
    }

    /// How long a silence of this broker's its clients should bear. The Java client takes two or
    /// three times that to notice, and so comes to the standby soon after it has taken over.
    pub fn silence(&self) -> Option<Duration> {
        self.settings().ok().map(|settings| settings.lease.max(DEFAULT_LEASE) * 3 / 5)
    }

    pub(super) fn settings(&self) -> Result<Settings, String> {
        let rest = match self.0.trim().split_once("://") {
            Some(("postgres" | "postgresql", rest)) => rest,
            _ => return Err("write it as postgres://user@host/database".into()),
        };
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        // Or part of a password could be taken for a host, and be shown as one.
        if login.trim_end_matches('@').contains(['@', '/', '?']) || login.ends_with("@@") {
            return Err("within a name or a password, write @ as %40, / as %2F and ? as %3F".into());
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
        // Or a password among them would be shown as part of the database's name.
        if place.contains('=') {
            return Err("put ? before its parameters, and write an = in a name as %3D".into());
        }

        let (mut roots, mut lease, mut passed_on) = (None, DEFAULT_LEASE, Vec::new());
        let mut has_authority = false;
        check_parameters(query)?;
        for parameter in query.split_terminator('&') {
            let (name, value) = parameter.split_once('=').unwrap_or_default();
            match (name, &*percent_decode_str(value).decode_utf8_lossy()) {
                ("lease", time) => lease = parse_lease(time)?,
                ("sslrootcert", file) => {
                    (roots, has_authority) = ((file != "system").then(|| file.into()), true);
                }
                // Every certificate is verified in full.
                ("sslmode", "verify-ca" | "verify-full") => passed_on.push("sslmode=require"),
                _ => passed_on.push(parameter),
            }
        }
        let has = |name| passed_on.iter().any(|it| it.split('=').next() == Some(name));
        let server = |host| {
            let url = format!("postgres://{login}{host}/{database}?{}", passed_on.join("&"));
            let mut server = parse_server(&url)?;
            if !has("sslmode") {
                let is_plain = !has_authority && is_local(&server);
                server.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
            }
            if !has("keepalives_idle") {
                server.keepalives_idle(KEEPALIVE);
            }
            Ok(server)
        };
        let servers = hosts.split(',').map(server).collect::<Result<_, String>>()?;
        let user = login.split_once(':').map_or(login.into(), |(user, _)| format!("{user}@"));
        Ok(Settings { servers, roots, lease, shown: format!("postgres://{user}{place}") })
    }
}

/// Errors repeat names and values, so none of those may hold a password, or the rest of one.
fn check_parameters(query: &str) -> Result<(), String> {
    let mut follows_password = false;
    for parameter in query.split_terminator('&') {
        let is_sound = parameter.split_once('=').is_some_and(|(name, value)| match name {
            "password" => true,
            _ if value.contains("password=") => false,
            "lease" | "sslrootcert" | "sslmode" => true,
            _ => !follows_password || format!("postgres://?{parameter}").parse::<Config>().is_ok(),
        });
        if !is_sound {
            return Err("a parameter is not a known name=value: join them with &, \
                        and within a password write & as %26"
                .into());
        }
        follows_password |= parameter.starts_with("password=");
    }
    Ok(())
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let lease = humantime::parse_duration(text).ok();
    let lease = lease.filter(|lease| (SHORTEST_LEASE..=LONGEST_LEASE).contains(lease));
    lease.ok_or_else(|| "give a lease between 100ms and 1h, such as lease=5s".into())
}

fn parse_server(url: &str) -> Result<Config, String> {
    let mut server =
        url.parse::<Config>().map_err(|error| error.source().unwrap_or(&error).to_string())?;
    if server.get_hosts().is_empty() {
        return Err("it names no host".into());
    }
    if let (None, Ok(password)) = (server.get_password(), env::var("PGPASSWORD")) {
        server.password(password);
    }
    if server.get_application_name().is_none() {
        server.application_name("postino");
    }
    if server.get_tcp_user_timeout().is_none() {
        server.tcp_user_timeout(KEEPALIVE * 6);
    }
    if server.get_keepalives_interval().is_none() {
        server.keepalives_interval(KEEPALIVE);
    }
    server.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(server)
}

fn is_local(server: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    server.get_hosts().iter().all(is_local)
        && server.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

impl From<String> for Url {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<Url> for String {
    fn from(url: Url) -> Self {
        url.0
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.settings().as_ref().map_or("a bad URL", |settings| &settings.shown))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str) -> Result<Settings, String> {
        Url(url.into()).settings()
    }

    #[test]
    fn each_host_gets_the_login_and_the_parameters() {
        let url = "postgresql://u:p%40@a:1,[::1]/d?lease=2s&sslrootcert=%2Fca&application_name=x";
        let Settings { servers, roots, lease, shown } = settings(url).unwrap();
        assert_eq!((roots, lease), (Some("/ca".into()), Duration::from_secs(2)));
        assert_eq!(shown, "postgres://u@a:1,[::1]/d");
        assert_eq!(Vec::from_iter(servers.iter().map(Config::get_ports)), [[1], [5432]]);
        for server in servers {
            assert_eq!(server.get_password(), Some(&b"p@"[..]));
            assert_eq!(
                (server.get_dbname(), server.get_application_name()),
                (Some("d"), Some("x"))
            );
        }
    }

    #[test]
    fn keepalives_that_the_url_names_are_kept() {
        for (query, seconds) in [("", 5), ("keepalives_idle=9&keepalives_interval=9", 9)] {
            let server = &settings(&format!("postgres://h/d?{query}")).unwrap().servers[0];
            let time = Duration::from_secs(seconds);
            assert_eq!(server.get_keepalives_idle(), time);
            assert_eq!(server.get_keepalives_interval(), Some(time));
        }
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_that_is_asked_for() {
        for (url, mode) in [
            ("postgres://localhost/d", SslMode::Disable),
            ("postgres:///d?host=/run/postgresql", SslMode::Disable),
            ("postgres://localhost/d?sslrootcert=ca.pem", SslMode::Require),
            ("postgres://localhost/d?sslrootcert=system", SslMode::Require),
            ("postgres://127.0.0.1/d?sslmode=verify-full", SslMode::Require),
            ("postgres://db.example/d", SslMode::Require),
            ("postgres://db.example/d?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(settings(url).unwrap().servers[0].get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_url_and_no_complaint_about_one_shows_the_password() {
        for (url, words) in [
            ("postgres://u:secret@h/d", "postgres://u@h/d"),
            ("postgres://h/d?password=secret", "postgres://h/d"),
            ("postgres://u:a@secret@h/d", "%40"),
            ("postgres://u:secret/a@h/d", "%2F"),
            ("postgres://h:1/d?password=a@secret", "%40"),
            ("postgres://u:secret/d", "port"),
            ("postgres://h/d&password=secret", "put ? before"),
            ("postgres://h/d;password=secret", "put ? before"),
            ("postgres://h/d?password=a&secret=b", "%26"),
            ("postgres://h/d?password=a&secret&user=u", "%26"),
            ("postgres://h/d?password=a%26secret&connect_timeout=1", "postgres://h/d"),
            ("postgres://h/d?password:secret&user=u", "name=value"),
            ("postgres://h/d?user=u;password=secret", "join them with &"),
            ("postgres://u:secret@h/d?lease=0s", "100ms"),
            ("postgres://u:secret@h/d?leese=1s", "leese"),
            ("postgres://u:secret@/d", "no host"),
            ("mysql://u:secret@h/d", "postgres://user"),
        ] {
            let url = Url(url.into());
            let said = format!("{url} {url:?} {:?}", url.settings());
            assert!(said.contains(words) && !said.contains("secret"), "{said}");
        }
    }
}
