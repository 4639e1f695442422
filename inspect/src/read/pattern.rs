//! Text to look for in messages. The viewer's page has the same rules, in `search.js`.

use std::str::FromStr;

use mcpreel_cassettes::{SyntaxError, json::unescape};
use regex::bytes::{Regex, RegexBuilder};

/// It ignores case, and the white space around JSON's punctuation, so `"a": 2` finds `"a":2`.
#[derive(Clone)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let is_punctuation = |c: char| "{}[]:,".contains(c);
        let (mut source, mut last, mut has_space) = (String::new(), None, false);
        for letter in text.chars() {
            if letter.is_whitespace() {
                has_space = true;
                continue;
            }
            source += match last {
                Some(last) if is_punctuation(last) || is_punctuation(letter) => r"\s*",
                Some(_) if has_space => r"\s+",
                _ => "",
            };
            source += &regex::escape(letter.encode_utf8(&mut [0; 4]));
            (last, has_space) = (Some(letter), false);
        }
        let regex = RegexBuilder::new(&source).case_insensitive(true).build();
        regex
            .map(Self)
            .map_err(|_| SyntaxError("that text is too long to search for; give a part of it".into()))
    }
}

impl Pattern {
    /// As stored, in a string, or in JSON inside a string.
    pub(super) fn is_in(&self, text: &[u8]) -> bool {
        self.0.is_match(text)
            || (text.contains(&b'\\') && {
                let once = unescape(text);
                self.0.is_match(&once) || (once.contains(&b'\\') && self.0.is_match(&unescape(&once)))
            })
    }
}
