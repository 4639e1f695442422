//! The ids and times that a server makes up, and their replacement by others.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

use crate::{
    json::{self, Json},
    volatile::{is_id_key, is_time_key, looks_like_id},
};

/// A date with a time of day, or a word that may be an id.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]*|\w[\w-]{3,}\w").expect("the pattern is valid")
});

pub struct MadeUp {
    /// The key that it stands under.
    pub key: String,
    pub text: String,
    /// Its key or its form shows it. Any other only looks like an id, as `sha256` does too.
    pub is_sure: bool,
}

/// What may differ the next time that a server gives this answer, in order.
pub fn made_up(answer: Json) -> Vec<MadeUp> {
    let mut found = Vec::new();
    json::rewrite(answer, &mut |key, scalar| {
        let (key, text) = (key.map(Json::plain_string).unwrap_or_default(), scalar.plain_string());
        if is_marked(&key) && (scalar.is_string() || scalar.is_number()) {
            found.push(MadeUp { key, text, is_sure: true });
        } else if scalar.is_string() {
            for token in TOKEN.find_iter(&text).map(|it| it.as_str()).filter(|it| looks_like_id(it)) {
                let is_sure = token.contains(':') || token.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
                found.push(MadeUp { key: key.clone(), text: token.to_owned(), is_sure });
            }
        }
        None
    });
    found
}

fn is_marked(key: &str) -> bool {
    is_id_key(key) || is_time_key(key)
}

/// What takes the place of each made-up value.
#[derive(Default)]
pub struct Renames(pub HashMap<String, String>);

impl Renames {
    /// `None` if nothing changes. A short value counts only under the key of an id or a time.
    pub fn apply(&self, json: Json) -> Option<Vec<u8>> {
        if self.0.is_empty() {
            return None;
        }
        json::rewrite(json, &mut |key, scalar| {
            let text = scalar.plain_string();
            if let Some(new) = self.0.get(&text)
                && key.is_some_and(|key| is_marked(&key.plain_string()))
            {
                let stays_number =
                    scalar.is_number() && Json::parse(new.as_bytes()).is_some_and(Json::is_number);
                return Some(if stays_number { new.clone().into() } else { json::quote(new) });
            }
            let renamed = TOKEN.replace_all(&text, |token: &Captures| {
                self.0
                    .get(&token[0])
                    .filter(|_| looks_like_id(&token[0]))
                    .map_or(&token[0], |new| new)
                    .to_owned()
            });
            (scalar.is_string() && renamed != text).then(|| json::quote(&*renamed))
        })
    }
}
