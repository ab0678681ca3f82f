//! Destinations as STOMP writes them, and one connection's names for its temporary ones.

use std::fmt::{self, Display};

use foldhash::HashMap;

use super::{Mistake, head::ID_BYTES};
use crate::{
    command::{Command, Request},
    message::{Destination, DestinationKind, Text},
};

/// A destination of each kind by its real name.
const PREFIXES: [(DestinationKind, &str); 4] = [
    (DestinationKind::Queue, "/queue/"),
    (DestinationKind::Topic, "/topic/"),
    (DestinationKind::TempQueue, "/remote-temp-queue/"),
    (DestinationKind::TempTopic, "/remote-temp-topic/"),
];

/// A temporary destination by a name of the client's own.
const ALIASES: [(DestinationKind, &str); 2] =
    [(DestinationKind::TempQueue, "/temp-queue/"), (DestinationKind::TempTopic, "/temp-topic/")];

/// The broker's limit on a list, so that no longer one is taken apart.
const LIST_BYTES: usize = 64 << 10;

pub struct Names {
    connection: Text,
    by_alias: HashMap<Text, Destination>,
    aliases: HashMap<Destination, Text>,
}

impl Names {
    pub fn new(connection: Text) -> Self {
        Self { connection, by_alias: HashMap::default(), aliases: HashMap::default() }
    }

    /// An alias that is new makes its destination, through `requests`.
    pub fn read(
        &mut self,
        text: &str,
        requests: &mut Vec<Request>,
    ) -> Result<Destination, Mistake> {
        if text.len() > LIST_BYTES {
            return Err(format!("a list of destinations is limited to {LIST_BYTES} bytes"));
        }
        // ActiveMQ takes these for options of its Java client, and no part of the name.
        let text = text.split_once('?').map_or(text, |(name, _)| name);
        let Some((first, others)) = text.split_once(',') else {
            return self.read_one(text, DestinationKind::Queue, requests);
        };
        let first = self.read_one(first, DestinationKind::Queue, requests)?;
        let mut list = first.name().to_owned();
        for member in others.split(',').filter(|member| !member.trim().is_empty()) {
            let member = self.read_one(member, first.kind(), requests)?;
            list += ",";
            match member.kind() == first.kind() {
                true => list += member.name(),
                false => list += &member.to_string(),
            }
        }
        Ok(Destination::new(first.kind(), list))
    }

    fn read_one(
        &mut self,
        text: &str,
        bare: DestinationKind,
        requests: &mut Vec<Request>,
    ) -> Result<Destination, Mistake> {
        let text = text.trim();
        let named = |(kind, prefix)| Some(Destination::new(kind, text.strip_prefix(prefix)?));
        if let Some(destination) = PREFIXES.into_iter().find_map(named) {
            return Ok(destination);
        }
        let Some((kind, _)) = ALIASES.into_iter().find(|(_, prefix)| text.starts_with(prefix))
        else {
            return Ok(Destination::parse(text, bare));
        };
        if let Some(known) = self.by_alias.get(text) {
            return Ok(known.clone());
        }
        if text.len() > ID_BYTES {
            return Err(format!("a temporary destination's name is limited to {ID_BYTES} bytes"));
        }
        let name = format!("{}:{}", self.connection, self.by_alias.len() + 1);
        let (alias, destination) = (Text::from(text), Destination::new(kind, name));
        self.by_alias.insert(alias.clone(), destination.clone());
        self.aliases.insert(destination.clone(), alias);
        let command = Command::CreateDestination(destination.clone());
        requests.push(Request { receipt: None, command });
        Ok(destination)
    }

    pub fn show(&self, destination: &Destination) -> impl Display {
        fmt::from_fn(move |f| {
            if destination.is_temporary()
                && let Some(alias) = self.aliases.get(destination)
            {
                return f.write_str(alias);
            }
            let prefix = PREFIXES.iter().find(|(kind, _)| *kind == destination.kind());
            f.write_str(prefix.map_or("", |(_, prefix)| prefix))?;
            f.write_str(destination.name())
        })
    }
}
