//! The API's operations. Each is described once, and is routed by that description.

mod lists;
mod managing;
mod messages;
mod streams;

use std::fmt::Debug;

use actix_web::{HttpResponse, Route, http::Method, middleware::from_fn, web};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, RefOr, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::{api::Problem, error::Failure, gate};
use crate::broker::Operator;

type Asker = web::ReqData<Operator>;
type Answer<T> = Result<web::Json<T>, Failure>;

macro_rules! operations {
    ($($module:ident: $($name:ident)+;)+) => {
        #[derive(OpenApi)]
        #[openapi(paths($($($module::$name),+),+), components(schemas(Problem)))]
        struct Operations;

        fn handled(route: Route, operation: &str) -> Route {
            match operation {
                $($(stringify!($name) => route.to($module::$name),)+)+
                _ => route,
            }
        }
    };
}

operations! {
    lists: status destinations details subscriptions connections branches why metrics;
    managing: create delete subscribe disconnect pause resume resolve;
    messages: browse send count purge move_messages retry schedules count_schedules cancel_schedules;
    streams: tail backup;
}

pub fn configure(config: &mut web::ServiceConfig) {
    let description = description();
    for (path, item) in &description.paths.paths {
        let methods =
            [(Method::GET, &item.get), (Method::POST, &item.post), (Method::DELETE, &item.delete)];
        for (method, operation) in methods {
            let Some(name) = operation.as_ref().and_then(|it| it.operation_id.as_ref()) else {
                continue;
            };
            config.route(path, handled(web::method(method), name).wrap(from_fn(gate::log_in)));
        }
    }
    config.route("/api/openapi.json", web::get().to(async || web::Json(self::description())));
}

fn description() -> openapi::OpenApi {
    let mut description = Operations::openapi();
    description.info.license = None;
    let basic = SecurityScheme::Http(Http::new(HttpAuthScheme::Basic));
    description.components.get_or_insert_default().add_security_scheme("basic", basic);
    description.security =
        Some(vec![SecurityRequirement::new("basic", [""; 0]), SecurityRequirement::default()]);
    let problem = ResponseBuilder::new()
        .description("401: log in; 403: not granted; 404; 409: in use or full; 429: wait to log in; 503: standing by")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for item in description.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            for response in operation.responses.responses.values_mut() {
                if let RefOr::T(response) = response {
                    response.description = "Done".into();
                }
            }
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    description
}

/// Logs who changed what, or tried to.
fn audit<T: Debug>(
    operator: &Operator,
    action: &str,
    what: &dyn Debug,
    outcome: Result<T, impl Into<Failure>>,
) -> Result<T, Failure> {
    let (user, outcome) = (operator.identity().name(), outcome.map_err(Into::into));
    match &outcome {
        Ok(result) => tracing::info!(?user, action, ?what, ?result, "an operator acted"),
        Err(Failure(_, reason)) => {
            tracing::warn!(?user, action, ?what, ?reason, "an operator was refused")
        }
    }
    outcome
}

fn done<T>(_: T) -> HttpResponse {
    HttpResponse::NoContent().finish()
}
