//! Keeps one server's stored login ready for its requests.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Context;
use hyper::{
    HeaderMap, StatusCode,
    header::{HeaderValue, WWW_AUTHENTICATE},
};
use jiff::Timestamp;
use mcpreel_cassettes::{
    Frame,
    text::{excerpt, shell_word},
};
use tokio::sync::Mutex;

use super::{Login, Store, command, token::Revoked};
use crate::{Remote, lock};

#[derive(Default)]
pub(crate) struct Keeper {
    /// `None` until the store has been read. The lock is held through a renewal, so calls share one.
    cached: Arc<Mutex<Option<Option<Login>>>>,
    pub(crate) used: UsedTokens,
}

/// The latest tokens that have gone to the server, which may repeat them on any stream.
#[derive(Clone, Default)]
pub(crate) struct UsedTokens(Arc<std::sync::Mutex<VecDeque<String>>>);

impl UsedTokens {
    pub(crate) fn add(&self, authorization: &HeaderValue) {
        const MOST: usize = 4;
        let mut used = lock(&self.0);
        if let Some(new) = authorization.to_str().ok().filter(|new| !used.iter().any(|old| old == new)) {
            used.truncate(MOST - 1);
            used.push_front(new.into());
        }
    }

    /// Puts them where redaction learns the secrets of a frame.
    pub(crate) fn mark(&self, frame: &mut Frame) {
        for token in lock(&self.0).iter() {
            Arc::make_mut(frame.http.get_or_insert_default())
                .private
                .push(("authorization".into(), token.clone()));
        }
    }
}

/// What the user can do about a refusal.
#[derive(Clone)]
pub(crate) struct Advice {
    pub(crate) text: String,
    /// A stored login has failed, so the refusal is not what the user set out to record.
    pub(crate) is_failure: bool,
}

impl Keeper {
    /// The `Authorization` to send. If it is stale and cannot be renewed, the server's 401 brings that to light.
    pub(crate) async fn authorization(&self, remote: &Remote) -> Option<HeaderValue> {
        let mut cached = self.cached.lock().await;
        let login =
            cached.get_or_insert_with(|| Store::find().ok()?.load(&remote.address()).ok()?).as_ref()?;
        let (current, must_renew) = (header(login), login.is_due() && login.can_renew());
        drop(cached);
        if !must_renew {
            return current;
        }
        Box::pin(self.replace(remote, current.clone())).await.ok().or(current)
    }

    /// Another `Authorization` than the `stale` one, which may have been none.
    pub(crate) async fn replace(
        &self,
        remote: &Remote,
        stale: Option<HeaderValue>,
    ) -> Result<HeaderValue, Advice> {
        let (mut cached, server) = (self.cached.clone().lock_owned().await, remote.clone());
        // In a task of its own: a call that is cancelled must not drop a refresh token that has just rotated.
        let renewal = tokio::spawn(async move {
            let outcome = renew(&server, stale.as_ref()).await;
            if let Ok(login) = &outcome {
                *cached = Some(login.clone());
            }
            outcome
        });
        let (why, is_failure) = match renewal.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(login) => match login.as_ref().and_then(header) {
                Some(fresh) => return Ok(fresh),
                None => (format!("{remote} needs credentials; give a --header, or sign in with"), false),
            },
            Err(error) => (format!("cannot use the login for {remote}: {error:#}; sign in again with"), true),
        };
        Err(Advice { text: format!("{why} `{}`", command(remote)), is_failure })
    }

    /// Lets a renewal that is under way reach the disk, within the time that a client gives us to exit.
    pub(crate) async fn settle(&self) {
        _ = tokio::time::timeout(Duration::from_millis(900), self.cached.lock()).await;
    }
}

/// The stored login, with a token other than the `stale` one.
async fn renew(remote: &Remote, stale: Option<&HeaderValue>) -> anyhow::Result<Option<Login>> {
    let (Ok(store), server) = (Store::find(), remote.address()) else { return Ok(None) };
    let will_do = |login: &Login| header(login).as_ref() != stale && !login.is_due();
    match store.load(&server)? {
        Some(login) if !will_do(&login) => {}
        other => return Ok(other),
    }
    let lock = store.lock(&server).await?;
    // Another process may have renewed it meanwhile, and a refresh token may be good only once.
    let mut login = store.load(&server)?.context("it has been forgotten")?;
    if will_do(&login) {
        return Ok(Some(login));
    }
    tracing::debug!("renewing the login for {remote}");
    let renewed = login.renew(remote).await;
    match &renewed {
        Err(error) if error.is::<Revoked>() => {
            (login.tokens.refresh_token, login.tokens.renew_at) = (None, Some(Timestamp::now()));
            store.save(&login, &lock)?;
        }
        Err(_) => {}
        Ok(()) => store.save(&login, &lock)?,
    }
    renewed.map(|()| Some(login))
}

fn header(login: &Login) -> Option<HeaderValue> {
    format!("Bearer {}", login.tokens.access_token).try_into().ok()
}

impl Advice {
    /// For the response to a request that had the newest token.
    pub(crate) fn on(remote: &Remote, status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let command = command(remote);
        let text = match status {
            StatusCode::UNAUTHORIZED => {
                format!("{remote} refuses the stored login; sign in again with `{command}`")
            }
            StatusCode::FORBIDDEN => {
                let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter().flat_map(HeaderValue::to_str);
                let scope = scope_in(challenges.find(|challenge| challenge.contains("insufficient_scope"))?);
                let scope =
                    scope.map_or("SCOPE".into(), |scope| shell_word(&excerpt(scope, 2000)).into_owned());
                format!("the login for {remote} lacks a scope; add it with `{command} --oauth-scope {scope}`")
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
