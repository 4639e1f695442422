//! Follows a path of names, indices and wildcards through the bytes of a message, with no tree.

use memchr::memmem;

use crate::json::{Json, Location, MAX_DEPTH, Step};

#[derive(Debug)]
pub(super) struct Simple(Vec<Segment>);

#[derive(Debug)]
struct Segment {
    /// It begins with `..`.
    descends: bool,
    /// `None` for a wildcard.
    step: Option<Step>,
}

/// The way from a value back to the root.
struct Trail<'a> {
    parent: Option<&'a Trail<'a>>,
    key: Option<Json<'a>>,
    index: usize,
}

impl Simple {
    /// `source` is a valid JSONPath. `None` if it has a filter, a slice, a list or anything else.
    pub(super) fn parse(source: &str) -> Option<Self> {
        let (mut rest, mut segments) = (source.strip_prefix('$')?, Vec::new());
        while !rest.is_empty() {
            let (descends, bare) = (rest.starts_with(".."), rest.trim_start_matches('.'));
            let step;
            (step, rest) = match bare.strip_prefix('[') {
                Some(bracketed) => {
                    let (inside, rest) = bracketed.split_once(']')?;
                    (in_brackets(inside)?, rest)
                }
                None => {
                    let (name, rest) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
                    let is_name = !name.is_empty() && name.bytes().all(is_name_byte);
                    (is_name || name == "*").then(|| (is_name.then(|| Step::Key(name.into())), rest))?
                }
            };
            segments.push(Segment { descends, step });
        }
        (1..u64::BITS as usize).contains(&segments.len()).then_some(Self(segments))
    }

    pub(super) fn select(&self, message: Json) -> Vec<Location> {
        let mut found = Vec::new();
        if !self.0.iter().rev().any(|it| matches!(&it.step, Some(Step::Key(name)) if lacks(message, name))) {
            self.visit(message, 1, None, 0, &mut found);
        }
        found
    }

    /// `due` has a bit for each segment that may select a child of `json`.
    fn visit(&self, json: Json, due: u64, trail: Option<&Trail>, depth: usize, found: &mut Vec<Location>) {
        if matches!(json.bytes(), [b'"', b'{' | b'[' | b' ' | b'\\', ..]) {
            if let Some(embedded) = Json::parse_embedded(&json.plain()) {
                self.visit(embedded, due, trail, depth + 1, found);
            }
            return;
        }
        if !(json.is_object() || json.is_array()) || depth >= MAX_DEPTH {
            return;
        }
        let members = json.members().map(|(key, value)| (Some(key), value));
        for (index, (key, child)) in members.chain(json.items().map(|item| (None, item))).enumerate() {
            let (trail, mut next) = (Trail { parent: trail, key, index }, 0);
            for (at, segment) in self.0.iter().enumerate().filter(|(at, _)| due >> at & 1 == 1) {
                next |= u64::from(segment.descends) << at | u64::from(segment.selects(&trail)) << (at + 1);
            }
            if next >> self.0.len() == 1 {
                found.push(trail.location());
                next ^= 1 << self.0.len();
            }
            if next != 0 {
                self.visit(child, next, Some(&trail), depth + 1, found);
            }
        }
    }
}

impl Segment {
    fn selects(&self, child: &Trail) -> bool {
        match &self.step {
            None => true,
            Some(Step::Key(name)) => child.key.is_some_and(|key| key.is(name)),
            Some(Step::Index(index)) => child.key.is_none() && child.index == *index,
        }
    }
}

impl Trail<'_> {
    fn location(&self) -> Location {
        let step = |it: &Trail| it.key.map_or(Step::Index(it.index), |key| Step::Key(key.plain_string()));
        let mut steps: Vec<_> = std::iter::successors(Some(self), |it| it.parent).map(step).collect();
        steps.reverse();
        Location(steps)
    }
}

fn in_brackets(inside: &str) -> Option<Option<Step>> {
    let quoted = ['\'', '"'].iter().find_map(|&quote| inside.strip_prefix(quote)?.strip_suffix(quote));
    match quoted {
        Some(name) => name.bytes().all(is_name_byte).then(|| Some(Step::Key(name.into()))),
        None if inside == "*" => Some(None),
        None => inside.parse().ok().map(|index| Some(Step::Index(index))),
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// Whether no key can be this name, also in JSON text. Only a `\u` escape can spell such a name in
/// another way, or can spell a part of another escape that does.
fn lacks(json: Json, name: &str) -> bool {
    let bytes = json.bytes();
    let is_disguise = |at: usize| {
        let code =
            bytes.get(at + 4..at + 6).and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        code.is_some_and(|code| is_name_byte(code) || code == b'\\')
    };
    memmem::find(bytes, name.as_bytes()).is_none() && !memmem::find_iter(bytes, b"\\u00").any(is_disguise)
}
