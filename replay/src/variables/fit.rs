//! Finds the values that variables must take for a live message to be a recorded one.

use mcpreel_cassettes::{Encoded, json::Json, placeholder::ANY_JSON};

use super::{Bindings, Fresh, Hole, Part, SHORTEST_RECURRING, Value, Variable, VariableKind, Variables};
use crate::separators::{is_folder, strip_path};

/// How many ways to cut one text into values are tried. A text with more is taken not to fit.
const MOST_TRIES: usize = 1000;

impl Variables {
    /// The values that variables must take for `live` to fit the holes, if there are such.
    pub(crate) fn unify(&self, holes: &[Hole], live: Json, bindings: &Bindings) -> Option<Fresh> {
        let (values, mut fitting) = (Hole::values_in(holes, live), Fitting::new(self, bindings));
        let all = || holes.iter().zip(&values);
        // A value is learnt where `--bind` points, before it is looked for anywhere else.
        let in_order =
            all().filter(|(hole, _)| hole.is_selected).chain(all().filter(|(hole, _)| !hole.is_selected));
        for (hole, value) in in_order {
            if !fitting.fit(hole, value.as_deref()) {
                return None;
            }
        }
        Some(fitting.fresh)
    }
}

/// Fits the holes of one message, one after another.
pub(crate) struct Fitting<'a> {
    variables: &'a Variables,
    bindings: &'a Bindings,
    fresh: Fresh,
    /// The first so many of `fresh` again, for looking them up.
    earlier: (usize, Bindings),
}

impl<'a> Fitting<'a> {
    pub(crate) fn new(variables: &'a Variables, bindings: &'a Bindings) -> Self {
        Self { variables, bindings, fresh: Fresh::new(), earlier: <_>::default() }
    }

    /// The values that the holes have taken.
    pub(crate) fn into_fresh(self) -> Fresh {
        self.fresh
    }

    /// Takes the values that this hole adds, unless `live` fits it in no way, or in several.
    pub(crate) fn fit(&mut self, hole: &Hole, live: Option<&[u8]>) -> bool {
        let Some(live) = live.and_then(Json::parse) else { return false };
        let is_fitting_type = match hole.lone_variable() {
            _ if live.is_string() => true,
            None => false,
            Some(variable) if variable.name.ends_with(ANY_JSON) => true,
            // A number is stored as a string, like any other secret.
            Some(variable) if live.is_number() => variable.kind != VariableKind::Var,
            Some(_) => hole.is_redacted && live != Json::NULL,
        };
        if !is_fitting_type {
            return false;
        }
        let Self { variables, bindings, fresh, earlier: (count, earlier) } = self;
        for (variable, value) in &fresh[std::mem::replace(count, fresh.len())..] {
            earlier.bind(variable.clone(), value.clone());
        }
        let mut search = Search { variables, hole, bindings, earlier, is_string: live.is_string(), tries: 0 };
        let ways = search.ways(&hole.parts, &live.plain(), Fresh::new());
        match <[Fresh; 1]>::try_from(ways) {
            Ok([way]) if search.tries <= MOST_TRIES => fresh.extend(way),
            _ => return false,
        }
        true
    }
}

struct Search<'a> {
    variables: &'a Variables,
    hole: &'a Hole,
    bindings: &'a Bindings,
    /// What the message's earlier holes have taken.
    earlier: &'a Bindings,
    is_string: bool,
    tries: usize,
}

impl Search<'_> {
    /// The first two ways in which `text` is these parts.
    fn ways(&mut self, mut parts: &[Part], mut text: &[u8], mut fresh: Fresh) -> Vec<Fresh> {
        let mut is_in_path = false;
        while let [part, later @ ..] = parts {
            let rest = match part {
                Part::Text(literal) if is_in_path => strip_path(text, literal),
                Part::Text(literal) => text.strip_prefix(&**literal),
                Part::Base64(inside) => Encoded::at_start(text).and_then(|encoded| {
                    [fresh] = self.ways(inside, &encoded.content, fresh.clone()).try_into().ok()?;
                    Some(&text[encoded.span.end..])
                }),
                Part::Variable(variable) => match self.value(variable, &fresh) {
                    Some(value) => {
                        let value = value.text.as_bytes();
                        is_in_path = variable.kind == VariableKind::Var && is_folder(value);
                        strip_value(text, value).or_else(|| strip_path(text, value).filter(|_| is_in_path))
                    }
                    None if self.may_learn(variable) => {
                        return self.ways_to_learn(variable, later, text, &fresh);
                    }
                    None if variable.kind == VariableKind::Var
                        || self.bindings.is_taken(&variable.name, variable.kind) =>
                    {
                        None
                    }
                    None => text.strip_prefix(variable.name.as_bytes()),
                },
            };
            let Some(rest) = rest else { return Vec::new() };
            (parts, text) = (later, rest);
        }
        Vec::from_iter(text.is_empty().then_some(fresh))
    }

    fn value<'a>(&'a self, variable: &Variable, fresh: &'a Fresh) -> Option<&'a Value> {
        let own = fresh.iter().find(|(own, _)| own == variable).map(|(_, value)| value);
        own.or_else(|| self.earlier.get(variable)).or_else(|| self.bindings.get(variable))
    }

    /// A value of `--bind` is new only where its path points, or where a long one was sent even earlier.
    fn may_learn(&self, variable: &Variable) -> bool {
        let is_earlier = || {
            self.variables
                .selected
                .get(variable.name.as_bytes())
                .is_some_and(|first| self.hole.line < first.line)
        };
        match variable.kind {
            VariableKind::Secret { .. } => true,
            VariableKind::Var => !self.variables.knows_every_var,
            VariableKind::Bind => {
                self.hole.is_selected || (variable.name.len() >= SHORTEST_RECURRING && is_earlier())
            }
        }
    }

    /// Texts and variables alternate, so a new value runs up to a place where the next text stands.
    fn ways_to_learn(
        &mut self,
        variable: &Variable,
        later: &[Part],
        text: &[u8],
        fresh: &Fresh,
    ) -> Vec<Fresh> {
        let lengths: Vec<_> = match later {
            [Part::Text(last)] => text.strip_suffix(&**last).map(<[u8]>::len).into_iter().collect(),
            [Part::Text(next), ..] if !next.is_empty() => {
                (1..text.len()).filter(|&at| text[at..].starts_with(next)).take(MOST_TRIES).collect()
            }
            _ => Vec::new(),
        };
        let mut ways = Vec::new();
        for length in lengths {
            self.tries += 1;
            if ways.len() > 1 || self.tries > MOST_TRIES {
                break;
            }
            if let Some(value) = self.new_value(variable, &text[..length], fresh) {
                ways.extend(self.ways(
                    later,
                    &text[length..],
                    [&fresh[..], &[(variable.clone(), value)]].concat(),
                ));
            }
        }
        ways
    }

    /// Whether a value is one word, a private key, or the rest of a field that a sign such as `;` or `"` ends.
    fn is_delimited(&self, variable: &Variable, text: &str) -> bool {
        let ends_at_sign = |parts: &[Part]| match parts {
            [Part::Variable(own), Part::Text(after)] if own == variable => {
                after.first().is_some_and(|sign| b"\"'`;<&".contains(sign) && !text.as_bytes().contains(sign))
            }
            _ => false,
        };
        let is_field = |parts: &[Part]| matches!(parts, [Part::Text(before), Part::Variable(own)] if own == variable && before.ends_with(b"="));
        if has_further_field(text) && self.hole.parts.windows(2).any(is_field) {
            return false;
        }
        !text.contains(char::is_whitespace)
            || (text.starts_with("-----BEGIN ")
                && text.ends_with("-----")
                && text.matches("-----").count() == 4)
            || (!text.contains('\n') && self.hole.parts.windows(2).any(ends_at_sign))
    }

    fn new_value(&self, variable: &Variable, text: &[u8], fresh: &Fresh) -> Option<Value> {
        let text = str::from_utf8(text).ok().filter(|text| !text.is_empty())?;
        let is_taken = self.bindings.is_taken(text, variable.kind)
            || !self.earlier.is_new(text)
            || fresh.iter().any(|(_, value)| value.text == text)
            || self.variables.given.iter().any(|given| given.value == text);
        // Inside a longer text a secret is one word, or it could take in lines that were never recorded.
        let is_too_wide =
            variable.is_secret && self.hole.lone_variable().is_none() && !self.is_delimited(variable, text);
        (!is_taken && !is_too_wide).then(|| Value {
            text: text.into(),
            is_string: self.is_string,
            is_guess: false,
        })
    }
}

/// Takes `value` off the front of `text`. Either may be percent-encoded, as in a URL.
fn strip_value<'a>(text: &'a [u8], value: &[u8]) -> Option<&'a [u8]> {
    text.strip_prefix(value).or_else(|| {
        percent_encoding::percent_decode(value).try_fold(text, |text, byte| match text {
            [b'%', _, _, rest @ ..] if percent_encoding::percent_decode(&text[..3]).eq([byte]) => Some(rest),
            _ => text.strip_prefix(&[byte]),
        })
    })
}

/// Whether a query or a connection string goes on, as in `X&page=2` and `X;Database=other`. The `=` that pads
/// base64 begins no value.
fn has_further_field(text: &str) -> bool {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.[]%".contains(c));
    let mut fields = text.split(['&', ';']).skip(1).filter_map(|field| field.split_once('='));
    fields.any(|(name, value)| is_name(name) && !value.is_empty() && !value.starts_with('='))
}
