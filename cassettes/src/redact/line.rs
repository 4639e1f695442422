//! What is redacted in each field of a cassette's line. The recorder, `tidy` and `check` all come through here.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Edits, Redactor};
use crate::{
    Side,
    json::{self, Json},
};

impl Redactor {
    /// What must change in a stored line.
    pub(crate) fn line(&mut self, line: Json) -> Edits {
        let is_clients = |(name, _): (Json, Json)| name.is("mcpreel") || name.plain().starts_with(b"client");
        let side = if line.members().any(is_clients) { Side::Client } else { Side::Server };
        let mut edits = Edits::new();
        for (name, value) in line.members() {
            let start = value.span_in(line.0).start;
            let own = self.field_edits(side, &name.plain(), value).into_iter();
            edits.extend(own.map(|(span, text)| (start + span.start..start + span.end, text)));
        }
        edits
    }

    /// One field of a line, as it may be stored.
    #[inline]
    pub(crate) fn field<'a>(&mut self, side: Side, name: &[u8], value: Json<'a>) -> Cow<'a, [u8]> {
        let edits = self.field_edits(side, name, value);
        if edits.is_empty() { Cow::Borrowed(value.0) } else { Cow::Owned(json::splice(value.0, edits)) }
    }

    fn field_edits(&mut self, side: Side, name: &[u8], value: Json) -> Edits {
        let whole = |new: Option<Vec<u8>>| Edits::from_iter(new.map(|new| (0..value.0.len(), new)));
        match name {
            b"mcpreel" | b"session" | b"secrets_as" | b"scripts" | b"ms" | b"exchange" | b"late" => {
                Edits::new()
            }
            b"client" | b"server" => self.edits(side, value, true),
            b"client_text" | b"server_text" => whole(self.changed(side, &value.plain()).map(json::quote)),
            b"client_base64" | b"server_base64" => {
                let bytes = BASE64_STANDARD.decode(value.plain()).unwrap_or_default();
                whole(self.changed(side, &bytes).map(|new| json::quote(BASE64_STANDARD.encode(new))))
            }
            b"command" => {
                let command: Vec<_> = value.items().map(Json::plain_string).collect();
                let mut hidden = command.clone();
                self.hide_flags(&mut hidden);
                let hidden: Vec<_> =
                    hidden.iter().map(|word| self.half_done(side, &json::quote(word))).collect();
                let is_same = hidden.iter().cloned().eq(command.iter().map(json::quote));
                whole((!is_same).then(|| json::array(hidden)))
            }
            b"fault" => {
                // A copy of an answer is a message too, in which the user's paths apply.
                let delivered = value.get("delivered").into_iter().flat_map(Json::items);
                let copies = delivered.filter_map(|text| {
                    Some((text.span_in(value.0), json::quote(self.changed(side, &text.plain())?)))
                });
                let with_copies = json::splice(value.0, copies.collect());
                whole(Some(self.half_done(side, &with_copies)).filter(|new| new != value.0))
            }
            _ => self.edits(side, value, false),
        }
    }

    /// What a peer sent, if it has a secret in it.
    fn changed(&mut self, side: Side, bytes: &[u8]) -> Option<Vec<u8>> {
        match self.message_or_text(side, bytes) {
            Cow::Owned(redacted) if redacted != bytes => Some(redacted),
            _ => None,
        }
    }
}
