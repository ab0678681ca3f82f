//! `create`, `delete`, `pause`, `resume` and `disconnect`.

use serde_json::json;

use super::{
    Task,
    api::Api,
    failure::Result,
    target::{Resolved, Target, not_blank},
    terminal::{Consent, Out},
    text::counted,
};
use crate::admin::api::{Details, Named, NewSubscription, SubscriptionRow};

fn done(out: &mut Out, verb: &str, Resolved { target, label }: Resolved) -> Result {
    out.result(format!("{verb} {label}."), json!({"target": target}))
}

#[derive(clap::Args)]
#[command(mut_arg("subscription", |it| it.requires("topic")))]
pub struct Create {
    #[command(flatten)]
    target: Target,

    /// The topic, or the pattern, that feeds the subscription.
    #[arg(long, value_name = "NAME", requires = "subscription")]
    topic: Option<String>,

    /// The subscription collects only what this JMS selector matches.
    #[arg(long, short, requires = "subscription", value_parser = not_blank)]
    selector: Option<String>,

    /// Several consumers can share the subscription, and it needs no client id.
    #[arg(long, requires = "subscription")]
    shared: bool,
}

impl Task for Create {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let Self { target: Target { name, client_id, .. }, topic, selector, shared } = self;
        let Some(topic) = topic else {
            let destination = Resolved::named(&name);
            api.post("destinations", &destination.query())?;
            return done(out, "Created", destination);
        };
        let new = NewSubscription { topic, name, client_id, selector, shared };
        let row: SubscriptionRow = api.post("subscriptions", &new)?.json()?;
        done(out, "Created", (&row).into())
    }
}

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    consent: Consent,
}

impl Task for Delete {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let doomed = self.target.resolve(api)?;
        if !self.consent.yes {
            let Details { counters, .. } = api.get("details", &doomed.query())?.json()?;
            let messages = counted(counters.waiting + counters.in_flight, "message");
            self.consent.ask(&format!("delete {}, with {messages}", doomed.label))?;
        }
        api.delete("destinations", &doomed.query())?;
        done(out, "Deleted", doomed)
    }
}

#[derive(clap::Args)]
pub struct Pause {
    #[command(flatten)]
    target: Target,
}

impl Task for Pause {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = self.target.resolve(api)?;
        api.post("pause", &target.query())?;
        done(out, "Paused", target)
    }
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    target: Target,
}

impl Task for Resume {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = self.target.resolve(api)?;
        api.post("resume", &target.query())?;
        done(out, "Resumed", target)
    }
}

#[derive(clap::Args)]
pub struct Disconnect {
    /// Its name in `postino connections`.
    connection: String,

    #[command(flatten)]
    consent: Consent,
}

impl Task for Disconnect {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = self.connection;
        self.consent.ask(&format!("close {target}, and roll back its open transactions"))?;
        api.delete("connections", &Named { target: target.clone() })?;
        done(out, "Closed", Resolved { label: target.clone(), target })
    }
}
