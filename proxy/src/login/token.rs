//! Gets a token without the user: by a refresh token, or by client credentials.
//!
//! rmcp could too, but it would discover the issuer again first, and the library would have to link it.

use anyhow::{Context, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{
    Request,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use jiff::{SignedDuration, Timestamp};
use mcpreel_cassettes::text::excerpt;
use serde_json::Value;

use super::{
    Login, request,
    store::{ClientKind, Tokens},
};
use crate::{Remote, http::JSON};

/// The issuer will never take this grant again, as opposed to being unavailable for now.
#[derive(Debug, thiserror::Error)]
#[error("the login has expired or was revoked ({0})")]
pub(super) struct Revoked(String);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct IssuerUnavailable(String);

impl Login {
    pub(super) async fn renew(&mut self, server: &Remote) -> anyhow::Result<()> {
        let response = request::send(server, self.token_request()?).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let status = response.status();
        let is_revoked = answer["error"] == "invalid_grant";
        ensure!(
            is_revoked || !status.is_server_error(),
            IssuerUnavailable(format!("{} answered {status}", self.issuer))
        );
        let Some(error) = answer["error"].as_str() else {
            return self.set_tokens(&answer).with_context(|| format!("{} answered {status}", self.issuer));
        };
        let mut why = error.to_owned();
        if let Some(description) = answer["error_description"].as_str() {
            why = format!("{why}: {description}");
        }
        for secret in [&self.tokens.refresh_token, &self.client.secret].into_iter().flatten() {
            why = why.replace(secret, "…");
        }
        if is_revoked {
            bail!(Revoked(excerpt(&why, 200)));
        }
        bail!("{} gave no token ({})", self.issuer, excerpt(&why, 200))
    }

    fn token_request(&self) -> anyhow::Result<Request<Vec<u8>>> {
        request::check_endpoint(&self.token_endpoint)?;
        let scope = self.scopes.join(" ");
        let mut form = match (&self.client.kind, &self.tokens.refresh_token) {
            (ClientKind::Machine, _) => vec![("grant_type", "client_credentials"), ("scope", &scope)],
            (_, Some(token)) => vec![("grant_type", "refresh_token"), ("refresh_token", token)],
            (_, None) => bail!("the login has expired or was revoked"),
        };
        form.push(("resource", &self.resource));
        let mut request = Request::post(&self.token_endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, JSON);
        match &self.client.secret {
            Some(secret) if !self.client.posts_secret => {
                let encode =
                    |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let pair = format!("{}:{}", encode(&self.client.id), encode(secret));
                request = request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)));
            }
            secret => {
                form.extend([
                    ("client_id", &*self.client.id),
                    ("client_secret", secret.as_deref().unwrap_or("")),
                ]);
            }
        }
        form.retain(|(_, value)| !value.is_empty());
        Ok(request
            .body(form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish().into())?)
    }

    /// Takes the tokens from an issuer's answer.
    pub(super) fn set_tokens(&mut self, answer: &Value) -> anyhow::Result<()> {
        const MARGIN: f64 = 30.0;
        let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
        let token = text("access_token").filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let access_token = token.context("there is no token in its answer")?.to_owned();
        let renew_at = lifetime_in(answer).and_then(|seconds| {
            let fresh_for = SignedDuration::try_from_secs_f64(seconds - MARGIN.min(seconds / 2.0)).ok()?;
            Timestamp::now().checked_add(fresh_for).ok()
        });
        // An issuer that does not rotate refresh tokens sends none with a renewal.
        let refresh_token = text("refresh_token").map(Into::into).or(self.tokens.refresh_token.take());
        self.tokens = Tokens { access_token, refresh_token, renew_at };
        Ok(())
    }
}

/// The seconds that the token in an answer lasts. Some issuers give them as text, or with a fraction.
pub(super) fn lifetime_in(answer: &Value) -> Option<f64> {
    let given = &answer["expires_in"];
    given.as_f64().or_else(|| given.as_str()?.parse().ok()).filter(|seconds| *seconds > 0.0)
}
