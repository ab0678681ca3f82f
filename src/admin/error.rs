//! Refusals as HTTP answers.

use std::fmt::Display;

use actix_web::{HttpResponse, ResponseError, http::StatusCode};

use super::api::Problem;
use crate::command::{Cause, Refusal};

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Failure(pub StatusCode, pub String);

impl ResponseError for Failure {
    fn status_code(&self) -> StatusCode {
        self.0
    }

    fn error_response(&self) -> HttpResponse {
        HttpResponse::build(self.0).json(Problem { error: self.1.clone() })
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { cause, reason }: Refusal) -> Self {
        let status = match cause {
            Cause::BadLogin => StatusCode::UNAUTHORIZED,
            Cause::Denied => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::InUse | Cause::Full | Cause::RolledBack => StatusCode::CONFLICT,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            // Not 503, which says that nothing was done.
            Cause::Closed => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, reason)
    }
}

pub fn bad_request(reason: impl Display) -> Failure {
    Failure(StatusCode::BAD_REQUEST, reason.to_string())
}

pub fn unreadable(error: impl ResponseError) -> Failure {
    Failure(error.status_code(), error.to_string())
}

pub fn standing_by() -> Failure {
    Failure(
        StatusCode::SERVICE_UNAVAILABLE,
        "this broker is starting, or stands by while another serves".into(),
    )
}

pub async fn no_such_path() -> Result<HttpResponse, Failure> {
    Err(Failure(StatusCode::NOT_FOUND, "no such path or method: see /api/openapi.json".into()))
}
