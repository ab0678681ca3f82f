//! `postino user`: edits the users in the configuration file, and leaves the rest of it as it is.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, IsTerminal, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use tempfile::NamedTempFile;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::{
    Failure,
    config::{self, Config, ConfigError, DEFAULT_FILE},
    operate::as_text,
};
use crate::config::{PASSWORD_BYTES, hash_password};

/// Adds and removes users in the configuration file. A running broker follows by itself.
///
/// A password is asked for on the terminal, or else read from the first line of stdin.
#[derive(clap::Args)]
pub struct User {
    /// The TOML file of settings
    #[arg(long, global = true, env = "POSTINO_CONFIG", value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,

    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Adds a user, and makes the file if need be
    Add {
        name: String,
        /// A role in the file, or `admin`, which may do everything; repeatable
        #[arg(long = "role", value_name = "ROLE", required = true, value_delimiter = ',')]
        roles: Vec<String>,
        /// The one client id that this user has, and nobody else
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// No password: the user shows a client certificate with NAME as its common name
        #[arg(long)]
        certificate: bool,
    },
    /// Sets a new password, which closes the user's connections
    Password { name: String },
    /// Removes a user, which closes the user's connections
    Remove { name: String },
    /// Lists the users with their roles
    List,
    /// Prints the hash of a password, for a file that something else writes
    Hash,
}

impl User {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let (file, shown) = (&self.config, self.config.display());
        let said = match self.action {
            Action::Add { name, roles, client_id, certificate } => {
                // So that a mistake shows before the password is asked for.
                let access = Config::parse(&read_if_there(file)?, file)?.access;
                roles.iter().try_for_each(|role| access.check_role(role))?;
                let mut user = Table::new();
                match certificate {
                    true => user["certificate"] = value(true),
                    false => user["password_hash"] = value(ask_for_hash()?),
                }
                user["roles"] = value(Array::from_iter(roles));
                user.extend(client_id.map(|id| ("client_id", id)));
                edit(file, |users| match users.insert(&name, user.into()) {
                    Some(_) => Err(format!("{name:?} exists: see `postino user password`")),
                    None => Ok(()),
                })?;
                format!("Added {name:?} to {shown}.\n")
            }
            Action::Password { name } => {
                let hash = value(ask_for_hash()?);
                edit(file, |users| {
                    users
                        .get_mut(&name)
                        .map(|it| it["password_hash"] = hash)
                        .ok_or_else(|| unknown(&name))
                })?;
                format!("Set the password of {name:?} in {shown}.\n")
            }
            Action::Remove { name } => {
                edit(file, |users| users.remove(&name).map(drop).ok_or_else(|| unknown(&name)))?;
                format!("Removed {name:?} from {shown}.\n")
            }
            Action::List => {
                let users = Config::read(file)?.access.users;
                users
                    .iter()
                    .map(|(name, user)| format!("{name}\t{}\n", user.roles.join(", ")))
                    .collect()
            }
            Action::Hash => ask_for_hash()? + "\n",
        };
        io::stdout().write_all(said.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn unknown(name: &str) -> String {
    format!("there is no user {name:?}: see `postino user list`")
}

fn ask_for_hash() -> Result<String, Failure> {
    let password = if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        if rpassword::prompt_password("The same again: ")? != password {
            return Err("the two passwords differ".into());
        }
        password
    } else {
        BufReader::new(as_text(io::stdin())).lines().next().transpose()?.unwrap_or_default()
    };
    if !(1..=PASSWORD_BYTES).contains(&password.len()) {
        return Err(format!("a password needs from 1 to {PASSWORD_BYTES} bytes").into());
    }
    Ok(hash_password(&password))
}

fn read_if_there(file: &Path) -> Result<String, ConfigError> {
    if file.exists() { config::read_text(file) } else { Ok(String::new()) }
}

/// The file changes in one step, and only to what a broker would accept.
fn edit(
    file: &Path,
    change: impl FnOnce(&mut dyn TableLike) -> Result<(), String>,
) -> Result<(), Failure> {
    let unwritable = |error: io::Error| format!("cannot write {file:?}: {error}");
    let real = file.canonicalize().or_else(|_| path::absolute(file)).map_err(unwritable)?;
    let folder = real.parent().unwrap_or(&real);
    let _turn = File::open(folder).and_then(|it| it.lock().and(Ok(it))).map_err(unwritable)?;

    let text = read_if_there(file)?;
    Config::parse(&text, file)?;
    let mut document: DocumentMut = text.parse()?;
    let mut none = Table::new();
    none.set_implicit(true);
    let users = document.entry("user").or_insert(Item::Table(none));
    change(users.as_table_like_mut().ok_or("`user` is not a table")?)?;
    let mut edited = document.to_string();
    if text.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    match Config::parse(&edited, file) {
        Err(ConfigError::Mistake { problem, .. }) => {
            Err(format!("nothing was changed: {problem}"))?
        }
        Ok(config) if config.access.is_open() => {
            Err("without its last user, the broker would be open to all: add another first")?
        }
        _ => Ok(save(&real, folder, &edited).map_err(unwritable)?),
    }
}

/// A new file is for its owner alone. One that is replaced keeps its owner and permissions.
fn save(file: &Path, folder: &Path, text: &str) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(folder)?;
    if let Ok(old) = fs::metadata(file) {
        fchown(&new, Some(old.uid()), Some(old.gid()))?;
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    File::open(folder)?.sync_all()
}
