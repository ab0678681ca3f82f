//! Takes in messages from another broker.

use std::sync::Arc;

use super::{Connection, DONE, Reply, STORED, consumers::parse_selector, sizes};
use crate::{
    broker::{
        journal::{Job, Provenance},
        routing::Parcel,
    },
    command::{Cause, Import, Imported, Refusal},
};

impl Connection {
    pub(super) async fn import(&mut self, import: Import) -> Result<Reply, Refusal> {
        let Import { source, into, messages, gone, trial } = import;
        // They keep their senders' user names, and can go into anybody's subscription.
        if !self.identity().is_admin() {
            return Err(Cause::Denied.because("an import needs admin on every queue and topic"));
        }
        for Imported { message, .. } in &messages {
            sizes::check_message(message, &self.hub.settings.limits)?;
            message.properties.check().map_err(|malformed| {
                Cause::InvalidMessage.because(format!("its properties are malformed: {malformed}"))
            })?;
        }
        let selector = into.subscriber.as_ref().and_then(|it| it.selector.clone());
        let selector = parse_selector(selector.unwrap_or_default()).await?;
        let Some(backlog) = self.hub.registry().holder(&into, selector, trial)? else {
            return DONE;
        };
        let (now, redelivered) = (self.hub.now(), messages.iter().map(|it| it.redelivered));
        let import = Provenance { backlog, source, gone, redelivered: redelivered.collect() };
        let parcels = messages.into_iter().map(|Imported { mut message, .. }| {
            Arc::make_mut(&mut message).arrival = now;
            Parcel::to(backlog, message)
        });
        let (parcels, import) = (parcels.collect(), Some(Box::new(import)));
        // The reply is no part of the job, so a full queue refuses it rather than holding it back.
        self.log_within_limits(Job { parcels, import, ..Job::default() }, false).await.and(STORED)
    }
}
