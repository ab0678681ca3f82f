//! What an advisory is about, for protocols that have no form for it.

use serde_json::json;

use crate::command::Advisory;

pub fn json(advisory: &Advisory) -> String {
    let json = match advisory {
        Advisory::DestinationAdded(it) => json!({"event": "added", "destination": it.to_string()}),
        Advisory::DestinationRemoved(it) => {
            json!({"event": "removed", "destination": it.to_string()})
        }
        Advisory::Connected { connection, client_id } => {
            json!({"event": "connected", "connection": connection, "client_id": client_id})
        }
        Advisory::Disconnected { connection } => {
            json!({"event": "disconnected", "connection": connection})
        }
        Advisory::ConsumerOpened { connection, consume, .. } => {
            let destination = consume.destination.to_string();
            json!({"event": "subscribed", "connection": connection, "destination": destination})
        }
        Advisory::ConsumerClosed { connection, .. } => {
            json!({"event": "unsubscribed", "connection": connection})
        }
        Advisory::Discarded(message) => {
            json!({"event": "discarded", "message_id": message.id.to_string()})
        }
    };
    json.to_string()
}
