//! The fixed limits on what one command carries. They keep what is stored, or repeated in a
//! refusal, small.

use crate::{
    command::{Cause, Command, PROPERTY_BYTES, Refusal, TransactionId, Xid},
    config::{Limits, PASSWORD_BYTES},
    message::{Message, Text, tagged::UTF_BYTES},
};

const NAME_BYTES: usize = 1024;
/// Of either part. XA itself allows 64.
const XID_BYTES: usize = 256;
const HEADER_BYTES: usize = 256 << 10;
const CAUSE_BYTES: usize = 8 << 10;

pub fn check_command(command: &Command) -> Result<(), Refusal> {
    let name = |what, name: Option<&Text>| check(what, name.map_or(0, |it| it.len()), NAME_BYTES);
    match command {
        Command::Connect(login) => name("a connection's name", Some(&login.name))
            .and(name("a client id", login.client_id.as_ref()))
            .and(name("a user's name", login.user.as_ref()))
            .and(check(
                "a password",
                login.password.as_ref().map_or(0, |it| it.reveal().len()),
                PASSWORD_BYTES,
            )),
        Command::Consume(_, consume) => {
            name("a subscription's name", consume.subscription.as_ref())
        }
        Command::Import(import) => import.into.subscriber.iter().try_for_each(|it| {
            name("a client id", Some(&it.client_id))
                .and(name("a subscription's name", Some(&it.name)))
        }),
        Command::Identify { client_id, .. } => name("a client id", Some(client_id)),
        Command::Unsubscribe(subscription)
        | Command::UnsubscribeGlobal(subscription)
        | Command::FindSubscription { name: subscription, .. } => {
            name("a subscription's name", Some(subscription))
        }
        Command::Begin(TransactionId::Xa(xid))
        | Command::Commit(TransactionId::Xa(xid))
        | Command::Rollback(TransactionId::Xa(xid))
        | Command::End(xid)
        | Command::Prepare(xid)
        | Command::CommitPrepared(xid)
        | Command::Forget(xid) => {
            let Xid { global, branch, .. } = xid;
            check("each part of an xid", global.len().max(branch.len()), XID_BYTES)
        }
        _ => Ok(()),
    }
}

pub fn check_message(message: &Message, limits: &Limits) -> Result<(), Refusal> {
    let (properties, limit) = (message.properties.encoded_len(), limits.message_bytes);
    let size = properties + message.body.encoded_len();
    if size > limit {
        let reason = format!("a message of {size} bytes is over the limit of {limit}: split it");
        return Err(Cause::TooLarge.because(reason));
    }
    if properties > PROPERTY_BYTES {
        let reason = format!("properties are limited to {PROPERTY_BYTES} bytes: use the body");
        return Err(Cause::TooLarge.because(reason));
    }
    check("a connection's name", message.id.producer.connection.len(), NAME_BYTES)?;
    check("a message's headers", message.size() - size, HEADER_BYTES)?;
    // Any message may come to an OpenWire consumer.
    let Some(what) = message.overlong_text() else { return Ok(()) };
    let reason = format!("{what} may have {UTF_BYTES} bytes, as Java counts them: shorten it");
    Err(Cause::TooLarge.because(reason))
}

/// The cause is copied into each message that an ack dead-letters.
pub fn shortened(cause: &str) -> Text {
    cause[..cause.floor_char_boundary(CAUSE_BYTES)].into()
}

fn check(what: &str, bytes: usize, limit: usize) -> Result<(), Refusal> {
    if bytes <= limit {
        return Ok(());
    }
    Err(Cause::TooLarge.because(format!("{what} may have {limit} bytes, not {bytes}")))
}
