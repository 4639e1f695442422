//! RFC 9535 JSONPath, rooted at a message, that goes on into strings which hold JSON.

mod simple;

use std::{fmt, str::FromStr, sync::Arc};

use serde_json_path::{JsonPath, PathElement};
use simple::Simple;

use crate::{
    SyntaxError,
    json::{Edit, Json, Location, Step},
};

#[derive(Clone, Debug)]
pub struct Selector {
    source: String,
    path: Arc<Path>,
}

#[derive(Debug)]
enum Path {
    Simple(Simple),
    Other(JsonPath),
}

impl Selector {
    /// A path into any JSON, and not only into a message.
    pub fn with_any_root(source: &str) -> Result<Self, SyntaxError> {
        // The parser recurses, and takes time exponential in the nesting of filters.
        const MOST_NESTING: usize = 8;
        let refuse = |why: String| SyntaxError(format!("`{source}` is not a valid JSONPath: {why}"));
        let (nesting, patterns) = survey(source);
        if nesting > MOST_NESTING {
            return Err(refuse(format!("brackets may nest {MOST_NESTING} deep")));
        }
        // The parser would panic here.
        if source.trim_end_matches(['D', 'd']).ends_with("\\u") {
            return Err(refuse("it ends in the middle of an escape".into()));
        }
        let path = JsonPath::parse(source).map_err(|error| {
            refuse(format!("{error}. A path looks like $.params.arguments.id or $.params['odd-name']"))
        })?;
        // By the RFC a bad pattern matches nothing, which would let a secret through in silence.
        for pattern in patterns {
            regex::Regex::new(&pattern).map_err(|error| refuse(error.to_string()))?;
        }
        let path = Simple::parse(source).map_or(Path::Other(path), Path::Simple);
        Ok(Self { source: source.to_owned(), path: Arc::new(path) })
    }

    /// Every place that the path selects, in order of their steps.
    pub fn select(&self, message: Json) -> Vec<Location> {
        let mut found = match &*self.path {
            Path::Simple(path) => path.select(message),
            Path::Other(path) => select_in_trees(path, message),
        };
        found.sort();
        found.dedup();
        found
    }

    /// Whether its last step is an index or a slice, and no filter or wildcard.
    pub(crate) fn ends_in_position(&self) -> bool {
        let inside = self.source.trim_end().strip_suffix(']').and_then(|start| start.rsplit_once('['));
        inside.is_some_and(|(_, last)| last.chars().all(|c| c.is_ascii_digit() || "-:, ".contains(c)))
    }

    /// The JSON text of every value that the path selects.
    pub fn values(&self, message: Json) -> Vec<Vec<u8>> {
        Location::get_all(message, &self.select(message)).into_iter().flatten().collect()
    }

    /// The message with the edit made wherever the path selects, or `None` if that is nowhere.
    pub fn edit(&self, message: Json, edit: Edit) -> Option<Vec<u8>> {
        Location::edit_all(message, &self.select(message), edit)
    }
}

fn select_in_trees(path: &JsonPath, message: Json) -> Vec<Location> {
    // A string that holds JSON is both a string and a parent, so the path sees it both ways.
    let (folded, unfolded) = (message.to_value(), message.to_unfolded_value());
    let mut found = Vec::new();
    for tree in [Some(&folded), (unfolded != folded).then_some(&unfolded)].into_iter().flatten() {
        found.extend(path.query_located(tree).locations().map(|path| {
            let steps = path.iter().map(|element| match element {
                PathElement::Name(name) => Step::Key((*name).to_owned()),
                PathElement::Index(index) => Step::Index(*index),
            });
            Location(steps.collect())
        }));
    }
    found
}

impl FromStr for Selector {
    type Err = SyntaxError;

    fn from_str(source: &str) -> Result<Self, SyntaxError> {
        // These would be valid, and select nothing in silence.
        let rest = source.strip_prefix("$.").unwrap_or_default();
        let parent = match rest.split(['.', '[']).next() {
            Some("arguments") => "params",
            Some("content" | "structuredContent" | "isError") => "result",
            _ => return Self::with_any_root(source),
        };
        Err(SyntaxError(format!(
            "a path starts at the JSON-RPC message, so write `{source}` as $.{parent}.{rest}"
        )))
    }
}

/// How deep brackets nest, and the patterns: only `match` and `search` take a string after a comma.
fn survey(source: &str) -> (usize, Vec<String>) {
    let (mut open, mut deepest, mut patterns) = (Vec::new(), 0, Vec::new());
    let (mut letters, mut previous) = (source.chars(), ' ');
    while let Some(letter) = letters.next() {
        match letter {
            '(' | '[' => open.push(letter),
            ')' | ']' => _ = open.pop(),
            '\'' | '"' => {
                let mut literal = String::new();
                while let Some(inner) = letters.next().filter(|inner| *inner != letter) {
                    literal.push(inner);
                    literal.extend((inner == '\\').then(|| letters.next()).flatten());
                }
                if previous == ',' && open.last() == Some(&'(') {
                    patterns.push(String::from_utf8_lossy(&crate::json::unescape(literal.as_bytes())).into());
                }
            }
            _ if letter.is_whitespace() => continue,
            _ => {}
        }
        deepest = deepest.max(open.len());
        previous = letter;
    }
    (deepest, patterns)
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source)
    }
}

crate::serde_as_text!(Selector);
