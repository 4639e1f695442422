//! A view of JSON that borrows the original bytes, and edits that leave the other bytes alone.

mod canonical;
mod compare;
mod compose;
mod escape;
mod location;
mod places;
pub(crate) mod scan;
mod values;
mod walk;

use std::{borrow::Cow, fmt, ops::Range};

pub use compare::{Difference, differences};
pub(crate) use compose::to_json;
pub use compose::{array, object, splice};
pub(crate) use escape::{decode_escape, source_offset};
pub use escape::{quote, unescape};
pub(crate) use location::Found;
pub use location::{Edit, Location, Step};
use serde_json::Value;
pub use values::Values;
pub use walk::rewrite;
pub(crate) use walk::{Token, tokens};

/// Walks go no deeper, and treat what lies below as one opaque value. This bounds the stack.
pub const MAX_DEPTH: usize = 100;

/// One well-formed JSON value, without the white space around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Json<'a>(pub(crate) &'a [u8]);

impl<'a> Json<'a> {
    pub const NULL: Json<'static> = Json(b"null");

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let start = scan::skip_space(bytes, 0);
        let end = scan::value(bytes, start).ok()?;
        (scan::skip_space(bytes, end) == bytes.len()).then(|| Self(&bytes[start..end]))
    }

    /// Parses text only if it is an object or an array, as tools put into their text blocks.
    pub fn parse_embedded(text: &'a [u8]) -> Option<Self> {
        matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')).then(|| Self::parse(text))?
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// Where this value lies in the bytes that it was borrowed from.
    pub fn span_in(self, outer: &[u8]) -> Range<usize> {
        let start = self.0.as_ptr().addr() - outer.as_ptr().addr();
        start..start + self.0.len()
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with(b"{")
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with(b"[")
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with(b"\"")
    }

    pub fn is_number(self) -> bool {
        matches!(self.0, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..])
    }

    pub fn is_true(self) -> bool {
        self.0 == b"true"
    }

    /// The keys and values of an object, in order; nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        let mut at = if self.is_object() { 1 } else { self.0.len() };
        std::iter::from_fn(move || {
            let (key, start) = scan::key(self.0, scan::skip_space(self.0, at)).ok()?;
            Some((Json(key), self.take(start, &mut at)?))
        })
    }

    /// The items of an array; nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        let mut at = if self.is_array() { 1 } else { self.0.len() };
        std::iter::from_fn(move || self.take(scan::skip_space(self.0, at), &mut at))
    }

    /// The members or the items, each with the step that leads to it, and a member with its key.
    pub fn children(self) -> impl Iterator<Item = (Step, Option<Json<'a>>, Json<'a>)> {
        let members = self.members().map(|(key, value)| (Step::Key(key.plain_string()), Some(key), value));
        members.chain(self.items().enumerate().map(|(index, item)| (Step::Index(index), None, item)))
    }

    fn take(self, start: usize, next: &mut usize) -> Option<Json<'a>> {
        let end = scan::value(self.0, start).ok()?;
        *next = scan::skip_space(self.0, end) + 1;
        Some(Json(&self.0[start..end]))
    }

    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.members().find(|(name, _)| name.is(key)).map(|(_, value)| value)
    }

    /// Follows a chain of keys.
    pub fn at(self, keys: &[&str]) -> Option<Json<'a>> {
        keys.iter().try_fold(self, |json, key| json.get(key))
    }

    /// Whether this is that string, however it is spelt.
    pub fn is(self, text: &str) -> bool {
        // An escape is always longer than what it stands for.
        self.0.len() >= text.len() + 2 && self.text().is_some_and(|own| *own == *text.as_bytes())
    }

    /// The exact content of a string, which need not be UTF-8.
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        self.is_string().then(|| unescape(&self.0[1..self.0.len() - 1]))
    }

    /// The content of a string, with U+FFFD for what is not Unicode.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        Some(match self.text()? {
            Cow::Borrowed(text) => {
                str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed)
            }
            Cow::Owned(text) => Cow::Owned(String::from_utf8_lossy(&text).into_owned()),
        })
    }

    /// The content of a string, or any other value as it is written.
    pub fn plain(self) -> Cow<'a, [u8]> {
        self.text().unwrap_or(Cow::Borrowed(self.0))
    }

    /// [`Self::plain`], with U+FFFD for what is not Unicode.
    pub fn plain_string(self) -> String {
        String::from_utf8_lossy(&self.plain()).into_owned()
    }

    pub fn as_number<T: std::str::FromStr>(self) -> Option<T> {
        str::from_utf8(self.0).ok().filter(|_| self.is_number())?.parse().ok()
    }

    /// This value for readers of standard JSON: each `NaN` or `Infinity` is put in quotes.
    pub fn to_standard(self) -> String {
        let non_finite = tokens(self).filter_map(|token| match token {
            Token::Scalar(value) => Some((value.span_in(self.0), quote(scan::non_finite(value.0)?))),
            _ => None,
        });
        String::from_utf8_lossy(&splice(self.0, non_finite.collect())).into_owned()
    }

    /// A tree, for libraries that need one. What a tree cannot hold (huge numbers, the deepest
    /// levels) becomes a string of its source text, so never write the result back to a peer.
    pub fn to_value(self) -> Value {
        self.tree(false, 0)
    }

    /// Like [`Self::to_value`], with each string that holds JSON replaced by that JSON.
    pub fn to_unfolded_value(self) -> Value {
        self.tree(true, 0)
    }

    fn tree(self, unfold: bool, depth: usize) -> Value {
        let child = |json: Json| json.tree(unfold, depth + 1);
        if let Some(text) = self.as_str() {
            let embedded = unfold.then(|| Json::parse_embedded(text.as_bytes())).flatten();
            embedded.map(child).unwrap_or_else(|| text.into())
        } else if depth >= MAX_DEPTH && (self.is_object() || self.is_array()) {
            self.to_string().into()
        } else if self.is_object() {
            self.members().map(|(key, value)| (key.as_str().unwrap_or_default(), child(value))).collect()
        } else if self.is_array() {
            self.items().map(child).collect()
        } else {
            serde_json::from_slice(self.0).unwrap_or_else(|_| self.to_string().into())
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.0))
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
