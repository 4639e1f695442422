//! What the user can do when a server refuses a request for its credentials.

use hyper::{HeaderMap, StatusCode};
use mcpreel_cassettes::text::{excerpt, shell_word};

use super::token::IssuerUnavailable;
use crate::{Remote, http};

/// The command that signs in to a server, for a message.
pub fn command(remote: &Remote) -> String {
    format!("mcpreel login {}", shell_word(&remote.address()))
}

#[derive(Clone)]
pub(crate) struct Advice {
    pub(crate) text: String,
    /// A stored login has failed, so the refusal is not what the user set out to record.
    pub(crate) is_failure: bool,
}

impl Advice {
    pub(super) fn no_login(remote: &Remote) -> Self {
        let text = format!(
            "{remote} needs credentials; unless the client has its own, sign in with `{}`",
            command(remote)
        );
        Self { text, is_failure: false }
    }

    pub(super) fn cannot_renew(remote: &Remote, error: &anyhow::Error) -> Self {
        let remedy = match error.is::<IssuerUnavailable>() {
            true => "try again later".into(),
            false => format!("sign in again with `{}`", command(remote)),
        };
        Self { text: format!("cannot use the login for {remote}: {error:#}; {remedy}"), is_failure: true }
    }

    /// For the response to a request that had the newest token.
    pub(crate) fn on_response(remote: &Remote, status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let text = match status {
            StatusCode::UNAUTHORIZED => {
                format!("{remote} refuses the stored login; sign in again with `{}`", command(remote))
            }
            StatusCode::FORBIDDEN => {
                let challenges = http::challenges(headers);
                if !challenges.contains("insufficient_scope") {
                    return None;
                }
                let scope = excerpt(scope_in(&challenges).unwrap_or("SCOPE"), 2000);
                format!(
                    "the login for {remote} lacks a scope; add it with `{} --oauth-scope {}`",
                    command(remote),
                    shell_word(&scope)
                )
            }
            _ => return None,
        };
        Some(Self { text, is_failure: true })
    }
}

/// The `scope` parameter of a challenge, quoted or not.
fn scope_in(challenge: &str) -> Option<&str> {
    let is_whole_name = |(at, _): &(usize, &str)| challenge[..*at].ends_with([' ', ',']);
    let (at, name) = challenge.match_indices("scope=").find(is_whole_name)?;
    let value = &challenge[at + name.len()..];
    value.strip_prefix('"').map_or_else(|| value.split([',', ' ']).next(), |quoted| quoted.split('"').next())
}
