//! Who may use a port that we listen on.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, ensure};
use hyper::{
    HeaderMap, StatusCode, Uri,
    header::{AUTHORIZATION, COOKIE, HOST, HeaderName, ORIGIN, PROXY_AUTHORIZATION},
    http::uri::Authority,
};
use mcpreel_cassettes::Caller;
use subtle::ConstantTimeEq;

use super::{Address, tokens::Tokens};
use crate::http::{query, text_of};

/// Who is let in, as the flags say.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Of the pages that may use the port besides our own.
    pub origins: Vec<String>,
    /// The names under which a gateway forwards to us.
    pub hosts: Vec<String>,
    /// One token for all. `tokens` takes its place.
    pub token: Option<String>,
    /// A file with a token for each caller.
    pub tokens: Option<PathBuf>,
    /// The header in which a gateway names the caller.
    pub caller_header: Option<String>,
    pub no_control: bool,
}

/// Keeps out web pages, which can reach loopback from the user's browser, and the rest of the network.
#[derive(Clone)]
pub struct Guard {
    is_loopback: bool,
    origins: Vec<String>,
    hosts: Vec<Authority>,
    token: Option<String>,
    tokens: Option<Arc<Tokens>>,
    caller_header: Option<HeaderName>,
    pub(super) has_control: bool,
}

/// Whom a request is from.
#[derive(Default)]
pub(super) struct Admitted {
    /// Set for every request if callers have names at all.
    pub(super) name: Option<String>,
    pub(super) may_control: bool,
}

type Refused = (StatusCode, &'static str);

impl Guard {
    pub fn new(address: Address, access: &Access) -> anyhow::Result<Self> {
        let Access { origins, hosts, token, tokens, caller_header, no_control } = access;
        let tokens = tokens.as_deref().map(Tokens::open).transpose()?.map(Arc::new);
        let token = token.clone().filter(|token| !token.is_empty() && tokens.is_none());
        let is_loopback = address.0.ip().is_loopback();
        ensure!(
            is_loopback || token.is_some() || tokens.is_some(),
            "{address} can be reached from other machines, so it needs a token; set MCPREEL_TOKEN or --token"
        );
        let host = |host: &String| {
            let parsed = host.parse::<Authority>().ok().filter(|_| !host.contains(['@', '*']));
            parsed.with_context(|| format!("`{host}` is no host; give a name such as mcp.example.com"))
        };
        let hosts = hosts.iter().map(host).collect::<Result<_, _>>()?;
        let caller_header = caller_header.as_deref().map(header_for_names).transpose()?;
        let origins: Vec<_> =
            origins.iter().map(|origin| origin.trim_end_matches('/').to_ascii_lowercase()).collect();
        for origin in &origins {
            let is_origin =
                origin.split_once("://").is_some_and(|(_, rest)| rest.parse::<Authority>().is_ok());
            ensure!(is_origin, "`{origin}` is no origin; give one such as http://localhost:6274");
        }
        Ok(Self { is_loopback, origins, hosts, token, tokens, caller_header, has_control: !no_control })
    }

    /// Both checks.
    pub fn check(&self, headers: &HeaderMap, uri: &Uri) -> Result<(), Refused> {
        self.check_source(headers).and_then(|()| self.admit(headers, uri).map(drop))
    }

    pub(super) fn check_source(&self, headers: &HeaderMap) -> Result<(), Refused> {
        let host = text_of(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
        // Beyond loopback the port has names that we cannot know, and the token guards it instead.
        let is_forwarded = host.as_ref().is_some_and(|host| self.is_allowed_host(host));
        if self.is_loopback && !is_forwarded && !host.as_ref().is_some_and(is_loopback_name) {
            let why = "this Host is not ours; dial 127.0.0.1 or localhost, or admit it with --allow-host";
            return Err((StatusCode::FORBIDDEN, why));
        }
        // Only a gateway does TLS.
        let schemes = &["http://", "https://"][..1 + usize::from(is_forwarded)];
        let origin = text_of(headers, ORIGIN).and_then(|origin| {
            schemes.iter().find_map(|scheme| origin.strip_prefix(scheme))?.parse::<Authority>().ok()
        });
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

    /// A name without a port stands for any port.
    fn is_allowed_host(&self, host: &Authority) -> bool {
        self.hosts.iter().any(|own| own == host || own.as_str().eq_ignore_ascii_case(host.host()))
    }

    pub(super) fn admit(&self, headers: &HeaderMap, uri: &Uri) -> Result<Admitted, Refused> {
        const NEEDS_TOKEN: &str =
            "this port needs its token, as `Authorization: Bearer TOKEN` or as ?token=TOKEN";
        let mut admitted = Admitted { name: None, may_control: true };
        if self.token.is_some() || self.tokens.is_some() {
            let by_header = bearer(headers).and_then(|token| self.holder(token));
            let holder = by_header.or_else(|| self.holder(&query(uri, "token")?));
            admitted = holder.ok_or((StatusCode::UNAUTHORIZED, NEEDS_TOKEN))?;
        }
        let Some(header) = &self.caller_header else { return Ok(admitted) };
        // Of two, one is the client's own, which the gateway has failed to replace.
        match headers.get_all(header).iter().map(|name| str::from_utf8(name.as_bytes())).collect::<Vec<_>>()[..]
        {
            [Ok(name)] if (1..=256).contains(&name.len()) => {
                Ok(Admitted { name: Some(name.into()), may_control: false })
            }
            _ => Err((
                StatusCode::UNAUTHORIZED,
                "the gateway must name the caller in the --caller-header, once and in UTF-8",
            )),
        }
    }

    /// What an audit trail says of a request's sender.
    pub(super) fn describe(&self, admitted: &Admitted, peer: IpAddr, headers: &HeaderMap) -> Caller {
        let has_gateway = !self.hosts.is_empty() || self.caller_header.is_some();
        // A gateway adds its peer at the end. What comes before is the client's own claim.
        let last =
            || headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?.rsplit(',').next();
        // Some gateways add the port.
        let address = |text: &str| text.parse().or_else(|_| text.parse().map(|it: SocketAddr| it.ip())).ok();
        let forwarded_for = if has_gateway { last().and_then(|it| address(it.trim())) } else { None };
        Caller {
            name: admitted.name.clone(),
            address: Some(peer.to_canonical().to_string()),
            forwarded_for: forwarded_for.map(|address| address.to_string()),
            ..Caller::default()
        }
    }

    /// Whether `Authorization` is meant for us, and not for the server behind us.
    pub(super) fn is_token_in(&self, headers: &HeaderMap) -> bool {
        bearer(headers).is_some_and(|token| self.is_token(token))
    }

    pub(super) fn is_token(&self, offered: &str) -> bool {
        self.holder(offered).is_some()
    }

    /// Takes as long wherever the first wrong byte is.
    fn holder(&self, offered: &str) -> Option<Admitted> {
        if let Some(tokens) = &self.tokens {
            return tokens.find(offered).map(|it| Admitted { name: Some(it.name), may_control: it.is_admin });
        }
        let is_right: bool = self.token.as_ref()?.as_bytes().ct_eq(offered.as_bytes()).into();
        is_right.then_some(Admitted { name: None, may_control: true })
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text_of(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn header_for_names(name: &str) -> anyhow::Result<HeaderName> {
    let header: HeaderName = name
        .parse()
        .ok()
        .with_context(|| format!("`{name}` is no header; give a name such as X-Forwarded-User"))?;
    ensure!(
        ![AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE].contains(&header),
        "{name} holds a credential, which would be recorded; have the gateway name the caller in another header"
    );
    Ok(header)
}

fn is_loopback_name(authority: &Authority) -> bool {
    let host = crate::http::bare_host(authority.host());
    !authority.as_str().contains('@')
        && (host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}
