//! The HTTP port for operators: health checks, and each destination's counters.

pub mod api;
#[cfg(test)]
mod tests;

use std::{
    io,
    net::{IpAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use actix_web::{
    App, Error, HttpResponse, HttpServer,
    body::MessageBody,
    dev::{Server, ServiceRequest, ServiceResponse},
    error::ErrorForbidden,
    http::{KeepAlive, header, uri::Authority},
    middleware::{Next, from_fn},
    web,
};
use serde::Serialize;

use crate::{
    command::Counters,
    message::{Destination, DestinationKind},
};

/// Reads every destination's counters. It is called on the HTTP thread, once for each request.
/// There are none until the broker serves.
pub type ReadCounters = dyn Fn() -> Option<Vec<(Destination, Counters)>> + Send + Sync;

/// How long a connection has to send its request's headers.
const REQUEST_TIME: Duration = Duration::from_secs(2);

/// How long a stop waits for open connections.
const STOP_SECONDS: u64 = 1;

/// The server runs while it is polled.
pub fn serve(
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
    connections: usize,
    counters: Arc<ReadCounters>,
) -> io::Result<Server> {
    let app = move || {
        App::new()
            .app_data(web::Data::from(counters.clone()))
            .wrap(from_fn(only_loopback_hosts))
            .service(web::resource("/healthz").get(async || "ok\n"))
            .service(web::resource("/readyz").get(ready))
            .service(web::resource("/api/destinations").get(destinations))
    };
    let server = HttpServer::new(app).workers(1).disable_signals().shutdown_timeout(STOP_SECONDS);
    // One request a connection, so that none can hold its place for longer than the request's time.
    let server = server.keep_alive(KeepAlive::Disabled).client_request_timeout(REQUEST_TIME);
    let server = server.max_connections(connections);
    let server = match tls {
        Some(tls) => server.listen_rustls_0_23(listener, tls)?,
        None => server.listen(listener)?,
    };
    Ok(server.run())
}

#[derive(Serialize)]
struct Row<'a> {
    kind: DestinationKind,
    name: &'a str,
    #[serde(flatten)]
    counters: &'a Counters,
}

async fn ready(read_counters: web::Data<ReadCounters>) -> HttpResponse {
    read_counters().map_or_else(not_serving, |_| HttpResponse::Ok().body("ready\n"))
}

fn not_serving() -> HttpResponse {
    HttpResponse::ServiceUnavailable().body("not serving\n")
}

async fn destinations(read_counters: web::Data<ReadCounters>) -> HttpResponse {
    let Some(mut destinations) = read_counters() else { return not_serving() };
    destinations.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let rows = destinations.iter().map(|(destination, counters)| Row {
        kind: destination.kind(),
        name: destination.name(),
        counters,
    });
    HttpResponse::Ok().json(rows.collect::<Vec<_>>())
}

/// A web page can point its own host name at 127.0.0.1 and so reach this port through the
/// operator's browser, but the browser still sends that name.
async fn only_loopback_hosts(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    if !request.headers().get_all(header::HOST).all(|host| is_loopback(host.as_bytes())) {
        return Err(ErrorForbidden("this port answers only as localhost or a loopback address\n"));
    }
    next.call(request).await
}

fn is_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
