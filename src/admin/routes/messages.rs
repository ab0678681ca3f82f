//! Operations on messages.

use std::time::Duration;

use actix_web::{
    HttpRequest, HttpResponse,
    http::header::ContentType,
    web::{self, Data, Json, JsonBody as Incoming, Payload, Query},
};

use super::{Answer, Asker, audit};
use crate::{
    admin::{
        REQUEST_BYTES, Site,
        api::*,
        error::{Failure, bad_request, unreadable},
    },
    broker::{Action, Browsed, Pick, Shown},
};

const PAGE_MESSAGES: usize = 50;
const MOST_PAGE_MESSAGES: usize = 10_000;

type Paged = Result<HttpResponse, Failure>;

/// A page of a queue or a subscription: what waits, and what is in flight.
#[utoipa::path(get, path = "/api/messages", params(Browsing), responses((status = OK, body = Page)))]
pub async fn browse(operator: Asker, browsing: Query<Browsing>) -> Paged {
    browsing.page(operator.browse(browsing.pick(), browsing.limit()).await?).await
}

/// Sends all the messages or none, and gives their ids once they are stored.
#[utoipa::path(post, path = "/api/messages", request_body = [JsonMessage], responses((status = OK, body = [String])))]
pub async fn send(
    operator: Asker,
    site: Data<Site>,
    request: HttpRequest,
    body: Payload,
) -> Answer<Vec<String>> {
    // The largest message fits, in base64 or with a few escapes.
    let limit = REQUEST_BYTES + 2 * site.message_bytes;
    let body = Incoming::<Sending>::new(&request, &mut body.into_inner(), None, true);
    let (now, mut messages) = (operator.now(), Vec::new());
    for (json, id) in
        body.limit(limit).await.map_err(unreadable)?.0.into_iter().zip(operator.message_ids())
    {
        let blame = |problem| bad_request(format!("message {}: {problem}", messages.len()));
        let message = json.into_message(id, now).map_err(blame)?;
        messages.push(message);
    }
    let ids: Vec<_> = messages.iter().map(|message| message.id.to_string()).collect();
    let first = messages.first().map(|message| message.destination.to_string()).unwrap_or_default();
    let sent = operator.send(messages).await.map_err(|(index, refusal)| {
        let Failure(status, reason) = refusal.into();
        Failure(status, index.map_or(reason.clone(), |index| format!("message {index}: {reason}")))
    });
    audit(&operator, "send", &first, sent.map(|()| ids.len())).map(|_| Json(ids))
}

/// How many waiting messages a purge, a move or a retry would pick.
#[utoipa::path(post, path = "/api/count", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn count(operator: Asker, picking: Json<Picking>) -> Answer<Progress> {
    Ok(Json(operator.pick(picking.pick(), Action::Count).await?))
}

/// Removes waiting messages.
#[utoipa::path(post, path = "/api/purge", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn purge(operator: Asker, Json(it): Json<Picking>) -> Answer<Progress> {
    audit(&operator, "purge", &it, operator.pick(it.pick(), Action::Purge).await).map(Json)
}

/// Moves waiting messages to the end of another queue.
#[utoipa::path(post, path = "/api/move", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn move_messages(operator: Asker, Json(it): Json<Picking>) -> Answer<Progress> {
    let to = it.to.as_deref().ok_or_else(|| bad_request("a move needs `to`"))?;
    audit(&operator, "move", &it, operator.pick(it.pick(), Action::Move(to)).await).map(Json)
}

/// Moves dead letters back to the queue or the durable subscription that they came from.
#[utoipa::path(post, path = "/api/retry", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn retry(operator: Asker, Json(it): Json<Picking>) -> Answer<Progress> {
    audit(&operator, "retry", &it, operator.pick(it.pick(), Action::Retry).await).map(Json)
}

/// A page of the scheduled messages.
#[utoipa::path(get, path = "/api/schedules", params(Browsing), responses((status = OK, body = Page)))]
pub async fn schedules(operator: Asker, browsing: Query<Browsing>) -> Paged {
    browsing.page(operator.schedules(browsing.pick(), browsing.limit()).await?).await
}

/// How many scheduled messages a cancellation would pick.
#[utoipa::path(post, path = "/api/schedules/count", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn count_schedules(operator: Asker, picking: Json<Picking>) -> Answer<Progress> {
    Ok(Json(operator.pick_schedules(picking.pick(), false).await?))
}

/// Removes scheduled messages.
#[utoipa::path(post, path = "/api/schedules/cancel", request_body = Picking, responses((status = OK, body = Progress)))]
pub async fn cancel_schedules(operator: Asker, Json(it): Json<Picking>) -> Answer<Progress> {
    audit(&operator, "cancel", &it, operator.pick_schedules(it.pick(), true).await).map(Json)
}

impl Picking {
    fn pick(&self) -> Pick<'_> {
        let (selector, cursor) = (self.selector.as_deref(), self.cursor.as_deref());
        Pick {
            target: &self.target,
            selector,
            cursor,
            slice: self.slice_millis.map(Duration::from_millis),
        }
    }
}

impl Browsing {
    fn pick(&self) -> Pick<'_> {
        let (selector, cursor) = (self.selector.as_deref(), self.cursor.as_deref());
        Pick { target: &self.target, selector, cursor, slice: None }
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(PAGE_MESSAGES).clamp(1, MOST_PAGE_MESSAGES)
    }

    /// On another thread, so that a large body does not hold the health checks up.
    async fn page(&self, Browsed { messages, next }: Browsed) -> Paged {
        let cut_to = self.body_bytes;
        let json = move |Shown { message, place, state, redeliveries, due }| {
            let (arrival, body_bytes) = (message.arrival, message.body.encoded_len() as u64);
            let stored =
                Stored { place, state: state.into(), arrival, redeliveries, due, body_bytes };
            JsonMessage { stored: Some(stored), ..JsonMessage::of(&message, cut_to) }
        };
        let text = web::block(move || {
            serde_json::to_vec(&Page { messages: messages.into_iter().map(json).collect(), next })
        });
        let text = text.await.map_err(unreadable)?.expect("it is plain data");
        Ok(HttpResponse::Ok().content_type(ContentType::json()).body(text))
    }
}
