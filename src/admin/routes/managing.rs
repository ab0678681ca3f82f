//! Operations on destinations, subscriptions, connections and branches.

use actix_web::{
    HttpResponse,
    web::{Json, Query},
};

use super::{Answer, Asker, audit, done};
use crate::{
    admin::{api::*, error::Failure},
    config::DurableSubscription,
    message::{Destination, DestinationKind, Text},
};

type Done = Result<HttpResponse, Failure>;

/// Creates a queue or a topic, unless it exists.
#[utoipa::path(post, path = "/api/destinations", request_body = Named, responses((status = NO_CONTENT)))]
pub async fn create(operator: Asker, named: Json<Named>) -> Done {
    audit(&operator, "create", &named.target, operator.create(&named.target).await).map(done)
}

/// Deletes a queue, a topic or a subscription that is not in use, with its messages.
#[utoipa::path(delete, path = "/api/destinations", params(Named), responses((status = NO_CONTENT)))]
pub async fn delete(operator: Asker, named: Query<Named>) -> Done {
    audit(&operator, "delete", &named.target, operator.delete(&named.target).await).map(done)
}

/// Creates a durable subscription, unless it exists.
#[utoipa::path(post, path = "/api/subscriptions", request_body = NewSubscription, responses((status = OK, body = SubscriptionRow)))]
pub async fn subscribe(
    operator: Asker,
    Json(new): Json<NewSubscription>,
) -> Answer<SubscriptionRow> {
    let subscription = DurableSubscription {
        name: new.name.as_str().into(),
        topic: Destination::parse(&new.topic, DestinationKind::Topic),
        client_id: new.client_id.as_deref().filter(|it| !it.is_empty()).map(Text::from),
        selector: new.selector.as_deref().map(Text::from),
        shared: new.shared,
        user: None,
    };
    audit(&operator, "subscribe", &new, operator.subscribe(subscription).await).map(Json)
}

/// Closes the connection whose name is `target`.
#[utoipa::path(delete, path = "/api/connections", params(Named), responses((status = NO_CONTENT)))]
pub async fn disconnect(operator: Asker, named: Query<Named>) -> Done {
    audit(&operator, "disconnect", &named.target, operator.disconnect(&named.target)).map(done)
}

/// Stops deliveries, but not sends, from a queue, a subscription or all of a topic's.
#[utoipa::path(post, path = "/api/pause", request_body = Named, responses((status = NO_CONTENT)))]
pub async fn pause(operator: Asker, named: Json<Named>) -> Done {
    audit(&operator, "pause", &named.target, operator.pause(&named.target, true).await).map(done)
}

/// Ends a pause.
#[utoipa::path(post, path = "/api/resume", request_body = Named, responses((status = NO_CONTENT)))]
pub async fn resume(operator: Asker, named: Json<Named>) -> Done {
    audit(&operator, "resume", &named.target, operator.pause(&named.target, false).await).map(done)
}

/// Commits or rolls back a branch that is in doubt.
#[utoipa::path(post, path = "/api/branches/resolve", request_body = Resolution, responses((status = NO_CONTENT)))]
pub async fn resolve(operator: Asker, Json(it): Json<Resolution>) -> Done {
    audit(&operator, "resolve", &it, operator.resolve(&it.xid, it.commit).await).map(done)
}
