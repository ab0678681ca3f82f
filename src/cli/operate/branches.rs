//! `branches` and `resolve`.

use serde_json::json;

use super::{
    Task,
    api::Api,
    failure::{Exit, Result},
    table,
    terminal::{Consent, Out},
    text::counted,
};
use crate::admin::api::{BranchRow, Resolution};

fn in_doubt(api: &Api) -> Result<Vec<BranchRow>> {
    api.get("branches", &())?.json()
}

#[derive(clap::Args)]
pub struct Branches {}

impl Task for Branches {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let branches = in_doubt(api)?;
        if out.wants_json {
            return out.json(&branches);
        }
        let cells = |it: BranchRow| {
            vec![it.xid, it.sends.to_string(), it.acks.to_string(), it.destinations.join(" ")]
        };
        table::print(
            out,
            &["XID", "SENDS", "ACKS", "DESTINATIONS"],
            branches.into_iter().map(cells),
        )
    }
}

#[derive(clap::Args)]
pub struct Resolve {
    /// As `postino branches` shows it.
    #[arg(allow_hyphen_values = true)]
    xid: String,

    /// Its sends are delivered, and what it received is consumed.
    #[arg(long, required_unless_present = "rollback", conflicts_with = "rollback")]
    commit: bool,

    /// Its sends are discarded, and what it received comes again.
    #[arg(long)]
    rollback: bool,

    #[command(flatten)]
    consent: Consent,
}

impl Task for Resolve {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let Self { xid, commit, consent, .. } = self;
        let (verb, done) =
            if commit { ("commit", "Committed") } else { ("roll back", "Rolled back") };
        if !consent.yes {
            let branch = in_doubt(api)?.into_iter().find(|it| it.xid.eq_ignore_ascii_case(&xid));
            let unknown = format!("no branch {xid} is in doubt: `postino branches` lists them");
            let branch = branch.ok_or_else(|| Exit::NotFound.because(unknown))?;
            let (sends, acks) = (counted(branch.sends, "send"), counted(branch.acks, "ack"));
            consent.ask(&format!("{verb} {sends} and {acks}, whatever the other branches did"))?;
        }
        api.post("branches/resolve", &Resolution { xid: xid.clone(), commit })?;
        out.result(format!("{done} {xid}."), json!({"xid": xid, "committed": commit}))
    }
}
