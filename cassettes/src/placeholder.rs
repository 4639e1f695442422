//! The marks that stand in a cassette for values that it does not hold: `{{secret:API_KEY}}`.
//!
//! Text that only looks like one is stored with its colon doubled, and so survives the round trip.

use std::{fmt, ops::Range, sync::LazyLock};

use memchr::memmem::Finder;

use crate::{
    Encoded,
    json::{self, Json},
};

/// Ends the name of a placeholder that stands for an object, an array, a boolean or `null`.
pub const ANY_JSON: &str = ".json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A secret of the client or of the server's settings. In replay it is a variable.
    Secret,
    /// A secret that the server gave out. In replay the placeholder is the value.
    Issued,
    /// A value named with `--var`.
    Var,
}

impl Origin {
    const ALL: [Self; 3] = [Self::Secret, Self::Issued, Self::Var];

    fn opening(self) -> &'static str {
        match self {
            Self::Secret => "{{secret:",
            Self::Issued => "{{issued:",
            Self::Var => "{{var:",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placeholder {
    pub origin: Origin,
    pub name: String,
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}}}}}", self.origin.opening(), self.name)
    }
}

impl Placeholder {
    /// The name of the variable, flag or key where the value was first seen.
    pub fn source(&self) -> &str {
        let name = self.name.strip_suffix(ANY_JSON).unwrap_or(&self.name);
        // Further values from one source are numbered.
        let numbered = name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok());
        numbered.map_or(name, |(source, _)| source)
    }
}

pub enum Mark {
    Placeholder(Placeholder),
    /// The colon that was added to a look-alike.
    Escape,
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// Everything in `text` that opens like a placeholder, up to and with the colon.
pub(crate) fn openings(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Origin)> {
    static BRACES: LazyLock<Finder> = LazyLock::new(|| Finder::new("{{"));
    // Pairs of braces are found without overlap, so a third brace may come first.
    BRACES.find_iter(text).flat_map(|at| [at, at + 1]).filter_map(|at| {
        let origin =
            Origin::ALL.into_iter().find(|origin| text[at..].starts_with(origin.opening().as_bytes()))?;
        Some((at..at + origin.opening().len(), origin))
    })
}

/// The marks in stored text, in order.
pub fn marks(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Mark)> {
    openings(text).filter_map(|(opening, origin)| {
        let rest = &text[opening.end..];
        if rest.starts_with(b":") {
            return Some((opening.end..opening.end + 1, Mark::Escape));
        }
        let (name, rest) = rest.split_at(rest.iter().take_while(|&&byte| is_name_byte(byte)).count());
        (!name.is_empty() && rest.starts_with(b"}}")).then(|| {
            let placeholder = Placeholder { origin, name: String::from_utf8_lossy(name).into_owned() };
            (opening.start..opening.end + name.len() + 2, Mark::Placeholder(placeholder))
        })
    })
}

/// The placeholders in stored text, in order.
pub fn all(text: &[u8]) -> impl Iterator<Item = Placeholder> {
    marks(text).filter_map(|(_, mark)| match mark {
        Mark::Placeholder(placeholder) => Some(placeholder),
        Mark::Escape => None,
    })
}

/// Each stretch of base64 in stored text that has a `{{secret:…}}` in it.
pub fn in_base64(text: &[u8]) -> Vec<Encoded> {
    // `{{secret:` without its first 0, 1 and 2 bytes.
    static OPENINGS: LazyLock<[Finder; 3]> =
        LazyLock::new(|| ["e3tzZWNyZXQ6", "e3NlY3Jl", "c2VjcmV0"].map(Finder::new));
    let mut found = Encoded::around_all(text, OPENINGS.iter().flat_map(|it| it.find_iter(text)).collect());
    found.retain(|encoded| all(&encoded.content).next().is_some());
    found
}

/// A client takes an issued placeholder for the secret itself, and so may encode it for a URL. This
/// undoes that.
pub fn decode_issued(text: Vec<u8>) -> Vec<u8> {
    const CLOSING: &[u8] = b"%7D%7D";
    let encoded = memchr::memchr_iter(b'%', &text).filter_map(|at| {
        let rest = text[at..].strip_prefix(b"%7B%7Bissued")?;
        let rest = rest.strip_prefix(b"%3A").or(rest.strip_prefix(b":"))?;
        let (name, rest) = rest.split_at(rest.iter().take_while(|&&byte| is_name_byte(byte)).count());
        let end = text.len() - rest.strip_prefix(CLOSING)?.len();
        Some((at..end, [Origin::Issued.opening().as_bytes(), name, b"}}"].concat()))
    });
    let edits: Vec<_> = encoded.collect();
    if edits.is_empty() { text } else { json::splice(&text, edits) }
}

/// Stored JSON as it would be on the wire: look-alikes are themselves again, and each placeholder that
/// `value_of` knows gives way to its value. `None` if nothing changes.
pub fn substitute(
    stored: Json,
    mut value_of: impl FnMut(&Placeholder) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    if marks(stored.bytes()).next().is_none() && in_base64(stored.bytes()).is_empty() {
        return None;
    }
    let mut edits_of = |text: &[u8]| -> Vec<_> {
        let replace = |(span, mark)| match mark {
            Mark::Escape => Some((span, Vec::new())),
            Mark::Placeholder(placeholder) => Some((span, value_of(&placeholder)?)),
        };
        marks(text).filter_map(replace).collect()
    };
    json::rewrite(stored, &mut |_, scalar| {
        let text = scalar.text()?;
        let mut edits = edits_of(&text);
        for encoded in in_base64(&text) {
            let content = json::splice(&encoded.content, edits_of(&encoded.content));
            edits.push((encoded.span.clone(), encoded.encode(&content)));
        }
        (!edits.is_empty()).then(|| json::quote(json::splice(&text, edits)))
    })
}
