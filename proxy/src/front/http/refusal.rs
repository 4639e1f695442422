//! Why a request is not served.

use hyper::StatusCode;
use mcpreel_cassettes::TooLong;

use crate::{http::Response, tell};

pub(super) enum Refusal {
    Status(StatusCode, String),
    /// No response at all, as from a server that has died.
    Reset,
}

pub(super) type Outcome = Result<Response, Refusal>;

impl From<(StatusCode, &str)> for Refusal {
    fn from((status, why): (StatusCode, &str)) -> Self {
        Self::Status(status, why.to_owned())
    }
}

/// Trouble between us and the server, which whoever runs us should hear of too.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        tell(format_args!("{error:#}"));
        Self::Status(StatusCode::BAD_GATEWAY, format!("{error:#}"))
    }
}

pub(super) fn unreadable(error: anyhow::Error) -> Refusal {
    let status = if error.is::<TooLong>() { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
    Refusal::Status(status, format!("{error:#}"))
}
