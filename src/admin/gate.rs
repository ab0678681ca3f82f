//! Who gets in: no other site's web page, and only those who can log in.

use std::{any::Any, net::IpAddr};

use actix_tls::accept::rustls_0_23::TlsStream;
use actix_web::{
    Error, HttpMessage, HttpRequest, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{Extensions, ServiceRequest, ServiceResponse},
    error::ErrorInternalServerError,
    http::{
        StatusCode, Uri,
        header::{self, Header, HeaderValue},
        uri::Authority,
    },
    middleware::Next,
    rt::{self, net::TcpStream},
    web,
};
use actix_web_httpauth::headers::authorization::{Authorization, Basic};

use super::{Site, error::Failure};
use crate::{
    broker::Operator,
    command::{Cause, Refusal},
    config::is_loopback,
    message::Text,
    server::tls,
};

/// The common name in a client's certificate.
struct Certificate(Text);

pub fn note_certificate(socket: &dyn Any, notes: &mut Extensions) {
    let tls = socket.downcast_ref::<TlsStream<TcpStream>>();
    tls.and_then(|it| tls::common_name(it.get_ref().1)).map(|name| notes.insert(Certificate(name)));
}

/// A web page can make the operator's browser call this port, and can even point its own host name
/// at it. But the browser then sends that name, or that page's origin.
pub async fn only_our_own_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    // HTTP/2 has it in the URI.
    let named = request.uri().authority().map(|it| it.as_str().as_bytes());
    let host = named.or(header(header::HOST));
    let is_local = request.app_config().local_addr().ip().is_loopback();
    if host.is_some_and(|host| !is_ours(host, &site(request.request()).hosts, is_local)) {
        let reason = "this port does not answer to that host name: add it to admin_hosts";
        return Err(Failure(StatusCode::FORBIDDEN, reason.into()).into());
    }
    if header(header::ORIGIN).is_some_and(|origin| !is_origin_of(origin, host)) {
        return Err(foreign_page().into());
    }
    next.call(request).await
}

fn foreign_page() -> Failure {
    Failure(StatusCode::FORBIDDEN, "this port answers no page of another origin".into())
}

fn is_ours(host: &[u8], names: &[String], is_local: bool) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        is_loopback(name)
            || names.iter().any(|it| it.eq_ignore_ascii_case(name))
            || (!is_local && name.parse::<IpAddr>().is_ok())
    })
}

fn is_origin_of(origin: &[u8], host: Option<&[u8]>) -> bool {
    let origin = Uri::try_from(origin).ok().filter(|it| it.scheme().is_some());
    let authority = origin.as_ref().and_then(Uri::authority);
    authority.zip(host).is_some_and(|(it, host)| it.as_str().as_bytes().eq_ignore_ascii_case(host))
}

/// It comes before a body is read. Handlers find the [`Operator`] in the request's data.
pub async fn log_in(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse<BoxBody>, Error> {
    match operator(request.request()).await {
        Ok(operator) => {
            request.extensions_mut().insert(operator);
            if request.method().is_safe() {
                return next.call(request).await;
            }
            // A task of its own, so that a change is finished and logged though its caller hangs up.
            let change = rt::spawn(async move { next.call(request).await });
            change.await.map_err(ErrorInternalServerError)?
        }
        Err(failure) => {
            let mut response = failure.error_response();
            // The console asks for the password itself, so the browser must not.
            if failure.0 == StatusCode::UNAUTHORIZED
                && !request.headers().contains_key("x-requested-with")
            {
                let challenge =
                    HeaderValue::from_static(r#"Basic realm="postino", charset="UTF-8""#);
                response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
            }
            Ok(request.into_response(response))
        }
    }
}

async fn operator(request: &HttpRequest) -> Result<Operator, Failure> {
    // An image or a link has no origin, but can start a backup, or tell which queues exist.
    let site_of_page = request.headers().get("sec-fetch-site");
    if site_of_page.is_some_and(|it| it != "same-origin" && it != "none") {
        return Err(foreign_page());
    }
    let (core, _) = site(request).broker()?;
    let basic = Authorization::<Basic>::parse(request).ok().map(Authorization::into_scheme);
    let (user, password) =
        (basic.as_ref().map(Basic::user_id), basic.as_ref().and_then(Basic::password));
    let certificate = request.conn_data::<Certificate>().map(|it| &*it.0);
    let address = request.peer_addr().map_or(IpAddr::from([0; 4]), |it| it.ip());
    match core.log_in(user, password, certificate, address).await {
        Err(Refusal { cause: Cause::Full, reason }) => {
            Err(Failure(StatusCode::TOO_MANY_REQUESTS, reason))
        }
        identity => Ok(core.operator(identity?)),
    }
}

fn site(request: &HttpRequest) -> &Site {
    request.app_data::<web::Data<Site>>().expect("the app is made with it")
}
