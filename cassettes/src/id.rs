//! Request ids and progress tokens.

use crate::json::{self, Json};

/// A request id or a progress token, however it is escaped. `"1"` is not `1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Number(u64),
    Other(Box<[u8]>),
}

impl From<Json<'_>> for Id {
    fn from(json: Json) -> Self {
        json.as_number().map(Self::Number).unwrap_or_else(|| {
            let canonical = json.canonical();
            Json(&canonical).as_number().map_or_else(|| Self::Other(canonical.into()), Self::Number)
        })
    }
}

impl Id {
    /// The ids that a peer may mean when it names `json` in an answer, the likeliest first. Some servers
    /// answer `1` as `"1"`, and the official clients accept that.
    pub fn meant_by(json: Json) -> impl Iterator<Item = Self> {
        let unquoted = move || Some(Self::from(Json::parse(&json.text()?).filter(|it| it.is_number())?));
        std::iter::once(json.into()).chain(std::iter::once_with(unquoted).flatten())
    }

    /// An id as such a server names it.
    pub(crate) fn quoted(json: Json) -> Vec<u8> {
        if json.is_number() { json::quote(json.canonical()) } else { json.bytes().to_vec() }
    }
}
