//! The web console: static files, compiled in, that call the HTTP API from the browser.

use actix_web::{HttpResponse, http::header, web};

/// Only the console's own files run, nothing can frame it, and the browser refuses to parse a
/// string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The path, media type and content of each file.
macro_rules! files {
    ($($kind:literal: [$($name:literal),* $(,)?],)*) => {
        [$($((concat!("/console/", $name), $kind, include_str!($name)),)*)*]
    };
}

const FILES: &[(&str, &str, &str)] = &files! {
    "image/svg+xml": ["logo.svg"],
    "text/css; charset=utf-8": [
        "styles/base.css",
        "styles/controls.css",
        "styles/data.css",
        "styles/dialogs.css",
        "styles/layout.css",
    ],
    "text/javascript; charset=utf-8": [
        "main.js",
        "shell.js",
        "core/api.js",
        "core/dom.js",
        "core/download.js",
        "core/format.js",
        "core/history.js",
        "core/live.js",
        "core/route.js",
        "core/status.js",
        "core/theme.js",
        "messages/browser.js",
        "messages/content.js",
        "messages/drawer.js",
        "messages/picking.js",
        "messages/rows.js",
        "messages/send.js",
        "messages/tail.js",
        "messages/values.js",
        "messages/why.js",
        "pages/branches.js",
        "pages/connections.js",
        "pages/consumers.js",
        "pages/destination.js",
        "pages/destinations.js",
        "pages/login.js",
        "pages/overview.js",
        "pages/schedules.js",
        "pages/subscriptions.js",
        "widgets/chart.js",
        "widgets/controls.js",
        "widgets/dialog.js",
        "widgets/icons.js",
        "widgets/listing.js",
        "widgets/parts.js",
        "widgets/table.js",
        "widgets/toast.js",
    ],
};

/// Serves the console at `/`. Its files hold nothing of the broker's, so they need no login.
pub fn routes(config: &mut web::ServiceConfig) {
    let page = ("/", "text/html; charset=utf-8", include_str!("index.html"));
    for &(path, kind, content) in FILES.iter().chain([&page]) {
        config.service(web::resource(path).get(move || async move { file(kind, content) }));
    }
}

fn file(kind: &'static str, content: &'static str) -> HttpResponse {
    HttpResponse::Ok()
        .content_type(kind)
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .body(content)
}
