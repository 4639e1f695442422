//! Who may use a port that we listen on.

use std::net::IpAddr;

use anyhow::ensure;
use hyper::{
    HeaderMap, StatusCode, Uri,
    header::{AUTHORIZATION, HOST, ORIGIN},
    http::uri::Authority,
};
use subtle::ConstantTimeEq;

use super::Address;
use crate::http::{query, text_of};

/// Keeps out web pages, which can reach loopback from the user's browser, and the rest of the network.
#[derive(Clone)]
pub struct Guard {
    is_loopback: bool,
    origins: Vec<String>,
    token: Option<String>,
}

impl Guard {
    /// `origins` are those of the pages that may use the port besides our own.
    pub fn new(address: Address, origins: &[String], token: Option<String>) -> anyhow::Result<Self> {
        let (is_loopback, token) = (address.0.ip().is_loopback(), token.filter(|token| !token.is_empty()));
        ensure!(
            is_loopback || token.is_some(),
            "{address} can be reached from other machines, so it needs a token; set MCPREEL_TOKEN or --token"
        );
        let origins: Vec<_> =
            origins.iter().map(|origin| origin.trim_end_matches('/').to_ascii_lowercase()).collect();
        for origin in &origins {
            let is_origin =
                origin.split_once("://").is_some_and(|(_, rest)| rest.parse::<Authority>().is_ok());
            ensure!(is_origin, "`{origin}` is no origin; give one such as http://localhost:6274");
        }
        Ok(Self { is_loopback, origins, token })
    }

    /// Both checks.
    pub fn check(&self, headers: &HeaderMap, uri: &Uri) -> Result<(), (StatusCode, &'static str)> {
        self.check_source(headers).and_then(|()| self.check_token(headers, uri))
    }

    pub(super) fn check_source(&self, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        let host = text_of(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
        // Beyond loopback the port has names that we cannot know, and the token guards it instead.
        if self.is_loopback && !host.as_ref().is_some_and(is_loopback_name) {
            return Err((StatusCode::FORBIDDEN, "this Host is not ours; dial 127.0.0.1 or localhost"));
        }
        let origin = text_of(headers, ORIGIN)
            .and_then(|origin| origin.strip_prefix("http://")?.parse::<Authority>().ok());
        let is_own = origin.zip(host).is_some_and(|(origin, host)| {
            origin == host
                || (is_loopback_name(&origin)
                    && is_loopback_name(&host)
                    && origin.port_u16() == host.port_u16())
        });
        if headers.contains_key(ORIGIN) && !is_own && !self.is_allowed_page(headers) {
            return Err((StatusCode::FORBIDDEN, "this Origin is not allowed; admit it with --allow-origin"));
        }
        Ok(())
    }

    /// Whether the request comes from a page that was admitted by name, and so needs CORS.
    pub(super) fn is_allowed_page(&self, headers: &HeaderMap) -> bool {
        text_of(headers, ORIGIN)
            .is_some_and(|origin| self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin)))
    }

    pub(super) fn check_token(
        &self,
        headers: &HeaderMap,
        uri: &Uri,
    ) -> Result<(), (StatusCode, &'static str)> {
        if self.token.is_none()
            || self.is_token_in(headers)
            || query(uri, "token").is_some_and(|token| self.is_token(&token))
        {
            return Ok(());
        }
        Err((
            StatusCode::UNAUTHORIZED,
            "this port needs its token, as `Authorization: Bearer TOKEN` or as ?token=TOKEN",
        ))
    }

    /// Whether `Authorization` is meant for us, and not for the server behind us.
    pub(super) fn is_token_in(&self, headers: &HeaderMap) -> bool {
        text_of(headers, AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .is_some_and(|token| self.is_token(token))
    }

    /// Takes as long wherever the first wrong byte is.
    pub(super) fn is_token(&self, offered: &str) -> bool {
        self.token.as_ref().is_some_and(|token| token.as_bytes().ct_eq(offered.as_bytes()).into())
    }
}

fn is_loopback_name(authority: &Authority) -> bool {
    let host = authority.host().trim_matches(['[', ']']);
    !authority.as_str().contains('@')
        && (host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}
