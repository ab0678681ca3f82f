//! `postino export`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    Task,
    api::Api,
    failure::{Exit, Result},
    files::{self, Draft},
    interrupt::Interrupt,
    messages::page_through,
    target::{Filter, Resolved, Target},
    terminal::{Out, Unit, progress},
    text::counted,
};
use crate::admin::api::{Browsing, JsonBody, JsonMessage};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    target: Target,

    /// Where to write; - is stdout.
    #[arg(default_value = "-")]
    file: PathBuf,

    #[command(flatten)]
    filter: Filter,

    /// Replaces the file if it exists.
    #[arg(long)]
    force: bool,
}

impl Task for Export {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let Resolved { target, label } = self.target.resolve(api)?;
        let browsing = Browsing { target, selector: self.filter.selector(), ..Browsing::default() };
        let mut draft = None;
        if !files::is_standard(&self.file) {
            draft = Some((Interrupt::catch()?, Draft::new(&self.file, self.force)?));
        }
        let bar = draft.is_some() || !out.is_terminal;
        let bar = bar.then(|| progress("Exporting", Unit::Messages, None));
        let (mut count, mut unreadable, mut first_unreadable) = (0, 0, None);
        page_through(api, ("messages", browsing), usize::MAX, |page| {
            for message in page {
                if let JsonBody::Unreadable(why) = &message.body {
                    let id = message.id.unwrap_or_default();
                    first_unreadable.get_or_insert(format!("{id}: {why}"));
                    unreadable += 1;
                    continue;
                }
                let mut message = JsonMessage { stored: None, ..message };
                // Importing it as it is would publish it again, to every subscriber.
                if let Some(topic) = message.destination.take_if(|it| !it.starts_with("queue://")) {
                    message.original_destination.get_or_insert(topic);
                }
                match &mut draft {
                    None => out.json(&message)?,
                    Some((_, draft)) => {
                        draft.write(&serde_json::to_vec(&message).expect("it is plain data"))?;
                        draft.write(b"\n")?;
                    }
                }
                count += 1;
            }
            bar.iter().for_each(|bar| bar.set_position(count));
            draft.iter().try_for_each(|(interrupt, _)| interrupt.check())
        })?;
        drop(bar);
        if let Some((_, draft)) = draft {
            draft.finish()?;
            let (messages, file) = (counted(count, "message"), self.file.display());
            out.result(
                format!("Exported {messages} from {label} to {file}."),
                json!({"count": count}),
            )?;
        }
        first_unreadable.map_or(Ok(()), |first| {
            let messages = counted(unreadable, "message");
            Err(Exit::Failed
                .because(format!("left out {messages} with no readable body, first {first}")))
        })
    }
}
