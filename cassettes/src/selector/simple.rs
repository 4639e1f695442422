//! Follows a path of names, indices and wildcards through the bytes of a message, with no tree.

use memchr::memmem;

use crate::json::{
    Found, Json, Location, MAX_DEPTH, Step,
    scan::{self, Scanned},
};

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

    /// Each value that it selects, after those inside that value.
    pub(super) fn find(&self, message: Json) -> Vec<(Location, Found)> {
        let mut walk = Walk { segments: &self.0, found: Vec::new() };
        if !self.0.iter().rev().any(|it| matches!(&it.step, Some(Step::Key(name)) if lacks(message, name))) {
            _ = walk.value(message.bytes(), 0, Place { trail: None, depth: 0, due: 1 });
        }
        walk.found
    }
}

/// It scans each byte once, and once more for each string that holds it.
struct Walk<'a> {
    segments: &'a [Segment],
    found: Vec<(Location, Found)>,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    trail: Option<&'a Trail<'a>>,
    depth: usize,
    /// A bit for each segment that may select a child of the value here.
    due: u64,
}

impl Walk<'_> {
    fn value(&mut self, text: &[u8], at: usize, place: Place) -> Scanned {
        match text[at..] {
            _ if place.due == 0 || place.depth >= MAX_DEPTH => scan::value(text, at),
            [b'{', ..] => scan::object(text, at, |key, at| self.child(text, at, Some(Json(key)), 0, place)),
            [b'[', ..] => scan::array(text, at, |index, at| self.child(text, at, None, index, place)),
            [b'"', b'{' | b'[' | b' ' | b'\\', ..] => self.string(text, at, place),
            _ => scan::value(text, at),
        }
    }

    fn child(&mut self, text: &[u8], at: usize, key: Option<Json>, index: usize, parent: Place) -> Scanned {
        let (trail, mut due) = (Trail { parent: parent.trail, key, index }, 0);
        for (bit, segment) in self.segments.iter().enumerate().filter(|(bit, _)| parent.due >> bit & 1 == 1) {
            due |= u64::from(segment.descends) << bit | u64::from(segment.selects(&trail)) << (bit + 1);
        }
        let whole = 1 << self.segments.len();
        let end =
            self.value(text, at, Place { trail: Some(&trail), depth: parent.depth + 1, due: due & !whole })?;
        if due & whole != 0 {
            self.found
                .push((trail.location(), Found { json: text[at..end].to_vec(), span: at..end, depth: 0 }));
        }
        Ok(end)
    }

    fn string(&mut self, text: &[u8], at: usize, place: Place) -> Scanned {
        let (end, before) = (scan::string(text, at)?, self.found.len());
        let inner = Json(&text[at..end]).plain();
        let start = scan::skip_space(&inner, 0);
        let is_json = matches!(inner.get(start), Some(b'{' | b'['))
            && (self.value(&inner, start, Place { depth: place.depth + 1, ..place }))
                .is_ok_and(|end| scan::skip_space(&inner, end) == inner.len());
        if !is_json {
            self.found.truncate(before);
        }
        Found::lift(self.found[before..].iter_mut().map(|(_, found)| found), text, at);
        Ok(end)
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
