//! Why the demo server turns a call down.

use serde::Serialize;

/// Sent as a tool error whose text is `{"error": "not_found", "message": "…"}`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case", tag = "error", content = "message")]
pub(super) enum Refusal {
    AlreadyClaimed(String),
    Conflict(String),
    NotFound(String),
    OutOfRange(String),
    WrongState(String),
}
