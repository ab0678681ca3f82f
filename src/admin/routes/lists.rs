//! Operations that only look.

use std::cmp::Reverse;

use actix_web::{
    HttpResponse,
    http::StatusCode,
    web::{Data, Json, Query},
};
use serde::Serialize;

use super::{Answer, Asker};
use crate::{
    admin::{
        Site,
        api::*,
        error::{Failure, bad_request},
        metrics::scrape,
    },
    command::Counters,
};

/// The broker as a whole.
#[utoipa::path(get, path = "/api/status", responses((status = OK, body = Status)))]
pub async fn status(operator: Asker, site: Data<Site>) -> Answer<Status> {
    Ok(Json(operator.status(site.broker()?.1.clone())))
}

/// Queues and topics, with their counters.
#[utoipa::path(get, path = "/api/destinations", params(Listing), responses((status = OK, body = [DestinationRow])))]
pub async fn destinations(
    operator: Asker,
    listing: Query<Listing>,
) -> Result<HttpResponse, Failure> {
    let (mut all, is_found, order) = (operator.destinations(), listing.search(), listing.order()?);
    let queues = match listing.kind.as_deref() {
        None => None,
        Some(kind @ ("queue" | "topic")) => Some(kind == "queue"),
        Some(_) => return Err(bad_request("kind is queue or topic")),
    };
    all.retain(|(it, _)| {
        queues.is_none_or(|queues| queues == it.is_queue()) && is_found(it.name())
    });
    let all = all.into_iter().map(|(name, counters)| ((order(&counters), name), counters));
    Ok(listing.page(all.collect(), |(_, name), counters| DestinationRow {
        kind: name.kind().name().into(),
        name: name.name().into(),
        counters,
    }))
}

/// One queue, topic or subscription, with its consumers.
#[utoipa::path(get, path = "/api/details", params(Named), responses((status = OK, body = Details)))]
pub async fn details(operator: Asker, named: Query<Named>) -> Answer<Details> {
    Ok(Json(operator.details(&named.target).await?))
}

/// Durable and shared subscriptions, or all of one topic's.
#[utoipa::path(get, path = "/api/subscriptions", params(Listing), responses((status = OK, body = [SubscriptionRow])))]
pub async fn subscriptions(
    operator: Asker,
    listing: Query<Listing>,
) -> Result<HttpResponse, Failure> {
    let (is_found, order) = (listing.search(), listing.order()?);
    let mut all = operator.subscriptions(listing.topic.as_deref())?;
    all.retain(|it| it.name.iter().chain(&it.client_id).chain([&it.topic]).any(|it| is_found(it)));
    let key = |it: &SubscriptionRow| (order(&it.counters), it.name.clone(), it.target.clone());
    Ok(listing.page(all.into_iter().map(|it| (key(&it), it)).collect(), |_, row| row))
}

/// The clients that are logged in, the oldest first.
#[utoipa::path(get, path = "/api/connections", params(Listing), responses((status = OK, body = [ConnectionRow])))]
pub async fn connections(
    operator: Asker,
    listing: Query<Listing>,
) -> Result<HttpResponse, Failure> {
    let (mut all, is_found) = (operator.connections()?, listing.search());
    all.retain(|it| {
        [&it.client_id, &it.user, &it.address]
            .into_iter()
            .flatten()
            .chain([&it.name])
            .any(|it| is_found(it))
    });
    Ok(listing
        .page(all.into_iter().map(|it| ((it.since, it.name.clone()), it)).collect(), |_, row| row))
}

/// The XA branches that are in doubt.
#[utoipa::path(get, path = "/api/branches", responses((status = OK, body = [BranchRow])))]
pub async fn branches(operator: Asker) -> Result<HttpResponse, Failure> {
    let all = operator.branches()?.into_iter().map(|it| (it.xid.clone(), it));
    Ok(Listing::default().page(all.collect(), |_, row| row))
}

/// Why messages are not moving.
#[utoipa::path(get, path = "/api/why", params(Question), responses((status = OK, body = [Finding])))]
pub async fn why(operator: Asker, question: Query<Question>) -> Answer<Vec<Finding>> {
    Ok(Json(operator.why(&question.target, question.message.as_deref()).await?))
}

/// For Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn metrics(operator: Asker) -> Result<HttpResponse, Failure> {
    let text = scrape(&operator).await;
    let text =
        text.map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text))
}

impl Listing {
    fn search(&self) -> impl Fn(&str) -> bool + use<> {
        let wanted = self.search.as_deref().unwrap_or_default().to_lowercase();
        move |name| wanted.is_empty() || name.to_lowercase().contains(&wanted)
    }

    fn order(&self) -> Result<impl Fn(&Counters) -> Reverse<u64> + use<>, Failure> {
        let read: fn(&Counters) -> u64 = match self.sort.as_deref().unwrap_or("name") {
            "name" => |_| 0,
            "enqueued" => |it| it.enqueued,
            "dequeued" => |it| it.dequeued,
            "waiting" => |it| it.waiting,
            "in_flight" => |it| it.in_flight,
            "expired" => |it| it.expired,
            "dropped" => |it| it.dropped,
            "consumers" => |it| it.consumers,
            "paused" => |it| it.paused,
            _ => return Err(bad_request("sort by name, or by a counter such as waiting")),
        };
        Ok(move |counters: &Counters| Reverse(read(counters)))
    }

    /// Sorts by the keys, but only as far as the page reaches.
    fn page<K: Ord, T, Row: Serialize>(
        &self,
        mut all: Vec<(K, T)>,
        row: impl Fn(K, T) -> Row,
    ) -> HttpResponse {
        let (total, offset) = (all.len(), self.offset.unwrap_or(0));
        let end = offset.saturating_add(self.limit.unwrap_or(total));
        if end < total {
            all.select_nth_unstable_by(end, |one, other| one.0.cmp(&other.0));
            all.truncate(end);
        }
        all.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let rows: Vec<_> = all.into_iter().skip(offset).map(|(key, it)| row(key, it)).collect();
        HttpResponse::Ok().insert_header(("x-total-count", total)).json(rows)
    }
}
