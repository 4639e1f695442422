//! The cookies of one session, such as a load balancer's. They are for one endpoint, so paths and domains do not count.

use std::collections::BTreeMap;

use hyper::{
    HeaderMap,
    header::{COOKIE, HeaderValue, SET_COOKIE},
};
use jiff::{Timestamp, fmt::rfc2822};

use crate::http;

#[derive(Default)]
pub(super) struct Cookies(BTreeMap<String, String>);

impl Cookies {
    pub(super) fn learn(&mut self, response: &HeaderMap) {
        const MOST: usize = 50;
        for cookie in response.get_all(SET_COOKIE).iter().flat_map(HeaderValue::to_str) {
            let (pair, attributes) = cookie.split_once(';').unwrap_or((cookie, ""));
            let Some((name, value)) = pair.split_once('=') else { continue };
            self.0.remove(name.trim());
            if self.0.len() < MOST && !has_expired(attributes) {
                self.0.insert(name.trim().into(), value.trim().into());
            }
        }
    }

    /// They join those that the request has, which win.
    pub(super) fn add_to(&self, request: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        let given =
            request.get_all(COOKIE).iter().flat_map(HeaderValue::to_str).flat_map(|line| line.split(';'));
        let mut pairs: Vec<_> = given.map(|pair| pair.trim().to_owned()).collect();
        for (name, value) in &self.0 {
            if !pairs.iter().any(|pair| pair.split('=').next() == Some(name)) {
                pairs.push(format!("{name}={value}"));
            }
        }
        http::set(request, COOKIE, &pairs.join("; "));
    }
}

fn has_expired(attributes: &str) -> bool {
    let get = |wanted: &str| {
        let mut all = attributes.split(';').filter_map(|attribute| attribute.split_once('='));
        Some(all.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?.1.trim())
    };
    match get("max-age").and_then(|seconds| seconds.parse::<i64>().ok()) {
        Some(seconds) => seconds <= 0,
        None => get("expires")
            .and_then(|date| rfc2822::parse(&date.replace('-', " ")).ok())
            .is_some_and(|date| date.timestamp() <= Timestamp::now()),
    }
}
