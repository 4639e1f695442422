//! Keeps one server's stored login ready for its requests.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Context;
use hyper::header::HeaderValue;
use jiff::Timestamp;
use mcpreel_cassettes::Frame;
use tokio::sync::Mutex;

use super::{Advice, Login, Store, token::Revoked};
use crate::{Remote, lock};

#[derive(Default)]
pub(crate) struct LoginCache {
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

impl LoginCache {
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
        match renewal.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(login) => login.as_ref().and_then(header).ok_or_else(|| Advice::no_login(remote)),
            Err(error) => Err(Advice::cannot_renew(remote, &error)),
        }
    }

    /// Lets a renewal that is under way reach the disk, within the time that a client gives us to exit.
    pub(crate) async fn finish_renewal(&self) {
        _ = tokio::time::timeout(Duration::from_millis(900), self.cached.lock()).await;
    }
}

/// The stored login, with a token other than the `stale` one.
async fn renew(remote: &Remote, stale: Option<&HeaderValue>) -> anyhow::Result<Option<Login>> {
    let (Ok(store), server) = (Store::find(), remote.address()) else { return Ok(None) };
    let will_do = |login: &Login| header(login).as_ref() != stale && !login.is_due();
    let stored = store.load(&server)?;
    if stored.as_ref().is_none_or(will_do) {
        return Ok(stored);
    }
    let lock = store.lock(&server).await?;
    // Another process may have renewed it meanwhile, and a refresh token may be good only once.
    let mut login = store.load(&server)?.context("it has been forgotten")?;
    if will_do(&login) {
        return Ok(Some(login));
    }
    tracing::debug!("renewing the login for {remote}");
    if let Err(error) = login.renew(remote).await {
        // So that no process tries the refresh token again, and `login --list` says that it has expired.
        if error.is::<Revoked>() {
            (login.tokens.refresh_token, login.tokens.renew_at) = (None, Some(Timestamp::now()));
            store.save(&login, &lock)?;
        }
        return Err(error);
    }
    store.save(&login, &lock)?;
    Ok(Some(login))
}

fn header(login: &Login) -> Option<HeaderValue> {
    format!("Bearer {}", login.tokens.access_token).try_into().ok()
}
