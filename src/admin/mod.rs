//! The HTTP port for operators: the API, the console, metrics and health checks.

pub mod api;
mod console;
mod error;
mod gate;
mod metrics;
mod routes;

use std::{
    io,
    net::TcpListener,
    sync::{Arc, OnceLock},
    time::Duration,
};

use actix_web::{
    App, HttpServer,
    dev::Server,
    http::{KeepAlive, header},
    middleware::{DefaultHeaders, from_fn},
    web,
};

use self::error::{Failure, unreadable};
use crate::broker::Core;

/// How long a connection has to send its request's headers.
const REQUEST_TIME: Duration = Duration::from_secs(2);

/// How long a stop waits for open connections.
const STOP_SECONDS: u64 = 1;

/// Enough for the longest selector, with its escapes.
const REQUEST_BYTES: usize = 4 << 20;

/// What the port serves.
pub struct Site {
    /// The broker, and the URLs that clients connect to. Empty while it starts or stands by.
    pub serving: Arc<OnceLock<(Core, Vec<String>)>>,
    /// The names that the port answers to, beside `localhost` and addresses.
    pub hosts: Vec<String>,
    pub connections: usize,
    pub message_bytes: usize,
}

/// The server runs while it is polled.
pub fn serve(
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
    site: Site,
) -> io::Result<Server> {
    let (connections, site) = (site.connections, web::Data::new(site));
    let app = move || {
        let headers = DefaultHeaders::new()
            .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .add((header::CACHE_CONTROL, "no-store"));
        let json = web::JsonConfig::default().limit(REQUEST_BYTES);
        // For a send: the largest message fits, in base64 or with a few escapes.
        let send_bytes = site.message_bytes.saturating_mul(2).saturating_add(REQUEST_BYTES);
        App::new()
            .app_data(web::PayloadConfig::new(send_bytes))
            .app_data(site.clone())
            .app_data(json.error_handler(|error, _| unreadable(error).into()))
            .app_data(web::QueryConfig::default().error_handler(|it, _| unreadable(it).into()))
            .wrap(from_fn(gate::only_our_own_pages))
            .wrap(headers)
            .service(web::resource("/healthz").get(async || "ok\n"))
            .service(web::resource("/readyz").get(ready))
            .configure(routes::configure)
            .configure(console::routes)
            .default_service(web::to(error::no_such_path))
    };
    let server = HttpServer::new(app).workers(1).disable_signals().shutdown_timeout(STOP_SECONDS);
    // One request a connection, so that none can hold its place for longer than the request's time.
    let server = server.keep_alive(KeepAlive::Disabled).client_request_timeout(REQUEST_TIME);
    let server = server.max_connections(connections).on_connect(gate::note_certificate);
    let server = match tls {
        Some(tls) => server.listen_rustls_0_23(listener, tls)?,
        None => server.listen(listener)?,
    };
    Ok(server.run())
}

async fn ready(site: web::Data<Site>) -> Result<&'static str, Failure> {
    site.broker().map(|_| "ready\n")
}

impl Site {
    fn broker(&self) -> Result<&(Core, Vec<String>), Failure> {
        self.serving.get().ok_or_else(error::standing_by)
    }
}
