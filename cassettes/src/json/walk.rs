//! Flat walks over a whole value, which no depth of nesting can overflow.

use super::{Json, quote, scan, splice};

/// Visits every key, string and number in order, at any depth, without recursion.
pub(crate) fn tokens(json: Json<'_>) -> impl Iterator<Item = Token<'_>> {
    let (bytes, mut at) = (json.0, 0);
    std::iter::from_fn(move || {
        at += bytes[at..].iter().position(|byte| !matches!(byte, b',' | b':' | ..=b' '))?;
        let start = at;
        at += 1;
        Some(match bytes[start] {
            b'{' | b'[' => Token::Open,
            b'}' | b']' => Token::Close,
            _ => {
                at = scan::value(bytes, start).ok()?;
                let is_key = bytes.get(scan::skip_space(bytes, at)) == Some(&b':');
                (if is_key { Token::Key } else { Token::Scalar })(Json(&bytes[start..at]))
            }
        })
    })
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token<'a> {
    Open,
    Close,
    Key(Json<'a>),
    Scalar(Json<'a>),
}

type Change<'a> = dyn FnMut(Option<Json>, Json) -> Option<Vec<u8>> + 'a;

/// Offers each key and scalar to `change`, with the key that it stands under, and splices in the JSON
/// that comes back. A string that holds JSON is entered, not offered. `None` if nothing changes.
pub fn rewrite(json: Json, change: &mut Change) -> Option<Vec<u8>> {
    fn within(json: Json, levels: usize, change: &mut Change) -> Option<Vec<u8>> {
        let (mut edits, mut key) = (Vec::new(), None);
        for token in tokens(json) {
            let under = key.take();
            let (Token::Key(old) | Token::Scalar(old)) = token else { continue };
            key = matches!(token, Token::Key(_)).then_some(old);
            let text = old.text().filter(|_| levels < super::MAX_DEPTH);
            let new = match text.as_deref().and_then(|text| Some((text, Json::parse_embedded(text)?))) {
                Some((text, embedded)) => within(embedded, levels + 1, change)
                    .map(|new| quote(splice(text, vec![(embedded.span_in(text), new)]))),
                None => change(under, old),
            };
            edits.extend(new.map(|new| (old.span_in(json.0), new)));
        }
        (!edits.is_empty()).then(|| splice(json.0, edits))
    }
    within(json, 0, change)
}
