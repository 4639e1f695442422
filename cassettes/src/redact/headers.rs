//! The headers beside a message, which may announce a secret or repeat one from its body.

use std::{borrow::Cow, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Edits, Redactor};
use crate::{
    Http, Side,
    json::{self, Json},
};

/// A peer sends the same headers again and again, so the last are remembered.
#[derive(Clone)]
pub(super) struct Last {
    http: Arc<Http>,
    /// How many values were known then.
    known: usize,
    redacted: Arc<[u8]>,
}

impl Redactor {
    /// Learns from all the headers, and returns those that a cassette keeps.
    pub fn http(&mut self, side: Side, http: &Arc<Http>) -> Arc<[u8]> {
        if let Some(last) = &self.last_http[side as usize]
            && (&last.http, last.known) == (http, self.known())
        {
            return last.redacted.clone();
        }
        for (name, value) in &http.private {
            self.setting(name, value);
        }
        let redacted: Arc<[u8]> = self.field(side, b"http", Json(&crate::json::to_json(&**http))).into();
        self.last_http[side as usize] =
            Some(Last { http: http.clone(), known: self.known(), redacted: redacted.clone() });
        redacted
    }

    /// An `Mcp-Param-*` header is a copy of an argument, however short, and may be in base64.
    pub(super) fn hide_copies(&mut self, side: Side, http: Json) -> Edits {
        let hide = |(name, value): (Json, Json)| {
            let text = value.text()?;
            let wrapped = text.strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?="));
            let unwrapped = wrapped.and_then(|base64| BASE64_STANDARD.decode(base64).ok());
            let hidden = match self.by_value.get(unwrapped.as_deref().unwrap_or(&text)) {
                Some(&index) if name.plain().starts_with(b"mcp-param-") => {
                    json::quote(&self.placeholders[index])
                }
                _ => match self.text(side, &unwrapped?) {
                    Cow::Owned(hidden) => json::quote(hidden),
                    Cow::Borrowed(_) => return None,
                },
            };
            Some((value.span_in(http.0), hidden))
        };
        http.get("headers").into_iter().flat_map(Json::members).filter_map(hide).collect()
    }
}
