//! Operations on messages.

use std::{sync::Arc, time::Duration};

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse,
    error::JsonPayloadError,
    http::header::ContentType,
    web::{self, Bytes, Json, Query},
};
use tokio::sync::Mutex;

use super::{Answer, Asker, audit};
use crate::{
    admin::{
        REQUEST_BYTES,
        api::*,
        error::{Failure, bad_request, unreadable},
    },
    broker::{Action, Browsed, Pick, Shown},
    message::{Message, MessageId, Timestamp},
};

const PAGE_MESSAGES: usize = 50;
const MOST_PAGE_MESSAGES: usize = 10_000;
/// A larger send of several messages is taken for a part of an import.
const BULK_BYTES: usize = 64 << 10;

/// Parsed JSON can take many times its size, so large sends are parsed one at a time.
static LARGE_SEND: Mutex<()> = Mutex::const_new(());

type Paged = Result<HttpResponse, Failure>;

/// A page of a queue or a subscription: what waits, and what is in flight.
#[utoipa::path(get, path = "/api/messages", params(Browsing), responses((status = OK, body = Page)))]
pub async fn browse(operator: Asker, browsing: Query<Browsing>) -> Paged {
    let stint = operator.begin_stint();
    let page = browsing.page(operator.browse(browsing.pick(), browsing.limit()).await?).await?;
    // The later pages of an export. Somebody is waiting to see the others.
    if browsing.cursor.is_some() && browsing.limit() > PAGE_MESSAGES {
        stint.rest().await;
    }
    Ok(page)
}

/// Sends all the messages or none, and gives their ids once they are stored.
#[utoipa::path(post, path = "/api/messages", request_body = [JsonMessage], responses((status = OK, body = [String])))]
pub async fn send(
    operator: Asker,
    request: HttpRequest,
    body: actix_web::Result<Bytes>,
) -> Answer<Vec<String>> {
    let body = body.map_err(|it| Failure(it.as_response_error().status_code(), it.to_string()))?;
    // No form on a web page can send this type.
    if !request.content_type().eq_ignore_ascii_case(mime::APPLICATION_JSON.as_ref()) {
        return Err(unreadable(JsonPayloadError::ContentType));
    }
    let turn = if body.len() > REQUEST_BYTES { Some(LARGE_SEND.lock().await) } else { None };
    let (stint, is_large) = (operator.begin_stint(), body.len() > BULK_BYTES);
    let (ids, now) = (operator.message_ids(), operator.now());
    let messages =
        web::block(move || read_messages(&body, ids, now)).await.map_err(unreadable)??;
    drop(turn);

    let ids: Vec<_> = messages.iter().map(|message| message.id.to_string()).collect();
    let first = messages.first().map(|message| message.destination.to_string()).unwrap_or_default();
    let sent = operator.send(messages).await;
    let sent = sent.map_err(|(index, refusal)| blame(refusal.into(), index, ids.len()));
    audit(&operator, "send", &first, sent.map(|()| ids.len()))?;
    if is_large && ids.len() > 1 {
        stint.rest().await;
    }
    Ok(Json(ids))
}

fn read_messages(
    json: &[u8],
    ids: impl Iterator<Item = MessageId>,
    now: Timestamp,
) -> Result<Vec<Arc<Message>>, Failure> {
    let Sending(all) = serde_json::from_slice(json).map_err(bad_request)?;
    let count = all.len();
    let read = |(index, (json, id)): (usize, (JsonMessage, _))| {
        json.into_message(id, now).map_err(|it| blame(bad_request(it), Some(index), count))
    };
    all.into_iter().zip(ids).enumerate().map(read).collect()
}

/// Names the message at fault, if it is one of several.
fn blame(Failure(status, reason): Failure, index: Option<usize>, count: usize) -> Failure {
    match index.filter(|_| count > 1) {
        Some(index) => Failure(status, format!("message {index}: {reason}")),
        None => Failure(status, reason),
    }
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
