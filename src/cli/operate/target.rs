//! How the command line names a queue, a topic or a subscription, and some of its messages.

use super::{
    api::Api,
    failure::{Exit, Result},
};
use crate::{
    admin::api::{Listing, Named, SubscriptionRow},
    message::Destination,
};

pub const SUBSCRIPTION: &str = "subscription://";

/// An unset shell variable must not come to mean everything.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.into()) }
}

/// With its prefix. A bare name is a queue's.
pub fn in_full(name: &str) -> String {
    Destination::parse_typed(name).map_or_else(|_| name.into(), |it| it.to_string())
}

#[derive(clap::Args)]
pub struct Target {
    /// A queue's name, topic://NAME, or with --subscription a subscription's name.
    #[arg(value_name = "DESTINATION", value_parser = not_blank)]
    pub name: String,

    /// The name is a subscription's.
    #[arg(long)]
    pub subscription: bool,

    /// The subscription's client id.
    #[arg(long, value_name = "ID", requires = "subscription")]
    pub client_id: Option<String>,
}

/// A target as the API knows it, and as people do.
pub struct Resolved {
    pub target: String,
    pub label: String,
}

impl Resolved {
    pub fn named(name: &str) -> Self {
        Self { target: in_full(name), label: in_full(name) }
    }

    pub fn query(&self) -> Named {
        Named { target: self.target.clone() }
    }
}

impl From<&SubscriptionRow> for Resolved {
    fn from(row: &SubscriptionRow) -> Self {
        let name = row.name.as_ref().unwrap_or(&row.target);
        let owner = row.client_id.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
        Self { target: row.target.clone(), label: format!("subscription {name}{owner}") }
    }
}

impl Target {
    pub fn resolve(&self, api: &Api) -> Result<Resolved> {
        let Self { name, client_id, .. } = self;
        if !self.subscription {
            return Ok(Resolved::named(name));
        }
        let search = Listing { search: Some(name.clone()), ..Listing::default() };
        let mut rows: Vec<SubscriptionRow> = api.get("subscriptions", &search)?.json()?;
        rows.retain(|row| {
            row.name.as_ref() == Some(name) && (client_id.is_none() || row.client_id == *client_id)
        });
        match &rows[..] {
            [row] => Ok(row.into()),
            [] => {
                let owner = client_id.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
                Err(Exit::NotFound.because(format!(
                    "there is no subscription {name}{owner}: `postino subscriptions` lists them"
                )))
            }
            [first, ..] => Err(Exit::Usage.because(format!(
                "{} subscriptions are called {name}: add --client-id, or give a target from \
                 `postino subscriptions`, such as {}",
                rows.len(),
                first.target
            ))),
        }
    }
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only the messages that this JMS selector matches.
    #[arg(long, short, value_parser = not_blank)]
    selector: Option<String>,

    /// Only the message with this JMSMessageID.
    #[arg(long, value_parser = not_blank, conflicts_with = "selector")]
    pub id: Option<String>,
}

impl Filter {
    pub fn selector(&self) -> Option<String> {
        let by_id = |id: &String| format!("JMSMessageID = '{}'", id.replace('\'', "''"));
        self.id.as_ref().map(by_id).or_else(|| self.selector.clone())
    }
}
