//! Which parts of a message redaction may touch.

use std::ops::Range;

use crate::json::{Json, Token, tokens};

/// The keys and scalars of a message that are data, in order. What is left out is what a client or
/// replay needs unchanged: the envelope, names, cursors, and the structure of schemas.
pub(super) struct Open(Vec<(Range<usize>, Part)>);

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Key,
    Text,
    Number,
    /// A default, an example or a description: free text, but no member of it is a real secret.
    SchemaText,
}

/// How a secret was recognised.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum By {
    /// It stands after a name such as `password`, inside a string.
    Context,
    /// It is a number, and gets quotes.
    Number,
    /// It is known, or has an unmistakable shape.
    Value,
}

impl Open {
    pub(super) fn of(message: Json) -> Self {
        let is_any = |key: Json, names: &[&str]| names.iter().any(|name| key.is(name));
        let (mut parts, mut key) = (Vec::new(), Json::NULL);
        let mut depth = 0;
        let envelope_depth = if message.is_array() { 2 } else { 1 };
        // The depths at which a schema, and the free text in it, began.
        let (mut schema, mut prose) = (None, None);
        for token in tokens(message) {
            let is_prose = is_any(key, &["default", "description", "title", "examples"]);
            match token {
                Token::Open => {
                    depth += 1;
                    if schema.is_none() && is_any(key, &["inputSchema", "outputSchema", "requestedSchema"]) {
                        schema = Some(depth);
                    } else if schema.is_some() && prose.is_none() && is_any(key, &["default", "examples"]) {
                        prose = Some(depth);
                    }
                }
                Token::Close => {
                    schema.take_if(|began| *began == depth);
                    prose.take_if(|began| *began == depth);
                    depth -= 1;
                }
                Token::Key(name) => {
                    key = name;
                    parts.extend(schema.is_none().then(|| (name.span_in(message.0), Part::Key)));
                    continue;
                }
                Token::Scalar(value) => {
                    let is_needed = (depth == envelope_depth && is_any(key, &["id", "method", "jsonrpc"]))
                        || (depth == envelope_depth + 1
                            && is_any(key, &["cursor", "nextCursor", "protocolVersion"]))
                        || key.is("progressToken");
                    let part = match value.is_string() {
                        _ if is_needed => None,
                        true if schema.is_none() => Some(Part::Text),
                        true => (is_prose || prose.is_some()).then_some(Part::SchemaText),
                        false => schema.is_none().then_some(Part::Number),
                    };
                    parts.extend(part.map(|part| (value.span_in(message.0), part)));
                }
            }
            key = Json::NULL;
        }
        Self(parts)
    }

    pub(super) fn admits(&self, message: &[u8], span: &Range<usize>, by: By) -> bool {
        let index = self.0.partition_point(|(part, _)| part.end <= span.start);
        let Some((part, kind)) = self.0.get(index) else { return false };
        let is_inside = part.start < span.start && span.end < part.end;
        // A password that is an ordinary word must not rename a field.
        let is_word = || message[span.clone()].iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_');
        match kind {
            Part::Text => is_inside,
            Part::Number => by == By::Number && part == span,
            Part::SchemaText => is_inside && by == By::Value,
            Part::Key => is_inside && by == By::Value && !is_word(),
        }
    }
}
