//! Reads text where it stands in JSON, however many times it has been escaped.
//!
//! One pass then serves a message, the JSON inside its text blocks and the source code inside that, and
//! everything but the secret keeps its bytes.

use std::{cell::Cell, ops::Range};

use crate::placeholder::is_name_byte;

/// No secret is longer. The bound keeps the whole scan linear.
pub(super) const LONGEST_VALUE: usize = 16 * 1024;

/// A place in JSON that is not inside an escape.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) json: &'a [u8],
    pub(super) at: usize,
}

/// One character. Each line break is `\n`, a tab is a space, and an escape beyond ASCII is 0x80.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Char {
    pub(super) byte: u8,
    /// Each level of nesting doubles the backslashes before a quote, so they tell whose quote it is.
    pub(super) backslashes: usize,
    length: usize,
}

impl Char {
    pub(super) fn is_quote(self) -> bool {
        matches!(self.byte, b'"' | b'\'' | b'`')
    }

    /// Whether it is a quote of the outermost JSON.
    pub(super) fn is_outer_quote(self) -> bool {
        self.byte == b'"' && self.length == 1
    }
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn peek(self) -> Option<Char> {
        match *self.json.get(self.at)? {
            b'\\' | b'\n' | b'\r' | b'\t' => self.peek_special(),
            byte => Some(Char { byte, backslashes: 0, length: 1 }),
        }
    }

    fn peek_special(self) -> Option<Char> {
        let rest = self.rest();
        let backslashes = rest.iter().take(64).take_while(|&&byte| byte == b'\\').count();
        let is_escape = backslashes.is_power_of_two();
        let (byte, length) = match rest[backslashes..] {
            [] => return None,
            [b'\n' | b'\r', ..] => (b'\n', 1),
            [b'\t', ..] => (b' ', 1),
            [b'n' | b'r', ..] if is_escape => (b'\n', 1),
            [b't', ..] if is_escape => (b' ', 1),
            [b'u', a, b, c, d, ..] if is_escape && let Some(code) = hex([a, b, c, d]) => {
                (code.min(0x80) as u8, 5)
            }
            [byte @ (b'"' | b'/'), ..] => (byte, 1),
            _ => (b'\\', backslashes % 2),
        };
        Some(Char { byte, backslashes, length: backslashes + length })
    }

    pub(super) fn is_at(self, bytes: &[u8]) -> bool {
        self.peek().is_some_and(|next| bytes.contains(&next.byte))
    }

    pub(super) fn next(&mut self) -> Option<Char> {
        let next = self.peek()?;
        self.at += next.length;
        Some(next)
    }

    /// Steps over `text`, if that comes next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let is_there = text.bytes().all(|byte| ahead.next().is_some_and(|next| next.byte == byte));
        if is_there {
            *self = ahead;
        }
        is_there
    }

    pub(super) fn eat_quote(&mut self) -> Option<Char> {
        self.peek().filter(|next| next.is_quote())?;
        self.next()
    }

    /// Steps over what `accept` takes, and returns where that was.
    pub(super) fn eat_while(&mut self, accept: impl Fn(Char) -> bool) -> Range<usize> {
        let start = self.at;
        while let Some(next) = self.peek()
            && accept(next)
            && self.at - start < LONGEST_VALUE
        {
            self.at += next.length;
        }
        start..self.at
    }

    /// Steps over a value without quotes, up to one of `ends`. It also ends after many `=` and `:`, so that a
    /// text of assignments inside assignments costs little for each.
    pub(super) fn eat_bare(&mut self, ends: &[u8]) -> Range<usize> {
        const MOST_SIGNS: usize = 16;
        let signs = Cell::new(0);
        self.eat_while(|next| {
            signs.set(signs.get() + usize::from(b"=:".contains(&next.byte)));
            !ends.contains(&next.byte) && signs.get() <= MOST_SIGNS
        })
    }

    pub(super) fn eat_word(&mut self) -> &'a [u8] {
        &self.json[self.eat_while(|next| is_word_byte(next.byte))]
    }

    /// Steps over spaces, and says whether there were any.
    pub(super) fn eat_spaces(&mut self) -> bool {
        !self.eat_while(|next| next.byte == b' ').is_empty()
    }

    pub(super) fn eat_white_space(&mut self) {
        self.eat_while(|next| matches!(next.byte, b' ' | b'\n'));
    }

    /// The inside of the quoted string that comes next, and how many times that is escaped.
    pub(super) fn eat_string(&mut self) -> Option<(Range<usize>, usize)> {
        let quote = self.eat_quote()?;
        let (start, level) = (self.at, quote.backslashes + 1);
        if quote.byte == b'"' && quote.length == level {
            let end = memchr::memchr_iter(b'"', self.rest()).find_map(|at| {
                let own = backslashes_before(self.json, start + at).min(at);
                let is_inner = own % (2 * level) == 2 * level - 1;
                (!is_inner).then_some((start + at, own % level))
            });
            // A quote with fewer backslashes closes the string that holds this one.
            let (end, _) = end.filter(|(_, own)| *own == quote.backslashes)?;
            self.at = end + 1;
            return Some((start..end - quote.backslashes, level.ilog2() as usize + 1));
        }
        let inside =
            self.eat_while(|next| ![quote.byte, b'\n'].contains(&next.byte) && !next.is_outer_quote());
        let leaves_string =
            self.json[inside.clone()].windows(2).any(|it| matches!(it, [b'"', b',' | b':' | b'}' | b']']));
        (self.next()?.byte == quote.byte && !leaves_string).then_some((inside, 1))
    }

    /// Whether only spaces or a comment are left on this line.
    pub(super) fn is_at_line_end(mut self) -> bool {
        let has_space = self.eat_spaces();
        let mut after_quote = self;
        match after_quote.next() {
            Some(Char { byte: b'"', .. }) => {
                after_quote.peek().is_none_or(|next| b",}]".contains(&next.byte))
            }
            next => next.is_none_or(|next| next.byte == b'\n' || (has_space && next.byte == b'#')),
        }
    }

    pub(super) fn rest(self) -> &'a [u8] {
        &self.json[self.at..]
    }
}

fn hex(digits: [u8; 4]) -> Option<u32> {
    digits.iter().try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?))
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn backslashes_before(json: &[u8], at: usize) -> usize {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count()
}

/// Whether a token can begin here: not inside a word or an escape, but perhaps just after an escape.
pub(super) fn starts_token(json: &[u8], at: usize) -> bool {
    match &json[..at] {
        [.., b'\\'] => backslashes_before(json, at).is_multiple_of(2),
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        // The end of a colour code in a log.
        [code @ .., b'm']
            if code.iter().rev().find(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'[') =>
        {
            true
        }
        [.., before] => !is_word_byte(*before) || !json.get(at).is_some_and(|&own| is_word_byte(own)),
        [] => true,
    }
}

/// Where a run of bytes really starts, if its first ones are the letters of an escape, as in `\nAPI_KEY`.
pub(super) fn after_escape(json: &[u8], run: Range<usize>) -> usize {
    run.start
        + match json[run.clone()] {
            _ if !json[..run.start].ends_with(b"\\") => 0,
            [b'u', _, _, _, _, ..] => 5,
            [b'n' | b'r' | b't', ..] => 1,
            _ => 0,
        }
}

/// The whole name that has a byte at `at`.
pub(super) fn name_around(json: &[u8], at: usize) -> Range<usize> {
    const LONGEST_NAME: usize = 128;
    let is_name = |byte: &&u8| is_name_byte(**byte);
    let start = at - json[..at].iter().rev().take(LONGEST_NAME).take_while(is_name).count();
    after_escape(json, start..at)..at + json[at..].iter().take(LONGEST_NAME).take_while(is_name).count()
}

/// Whether only indentation, the sign of a diff or a list, or a line number comes before `at` on its line.
pub(super) fn starts_line(json: &[u8], at: usize) -> bool {
    let mut before = &json[at.saturating_sub(200)..at];
    loop {
        before = match before {
            [] | [.., b'"'] | [.., b'\\', b'n' | b'r'] => return true,
            [rest @ .., b'\\', b't'] => &rest[..rest.len() - backslashes_before(rest, rest.len())],
            [rest @ .., b' ' | b'+' | b'-' | b'#' | b'>' | b'|' | b'0'..=b'9'] => rest,
            _ => return false,
        };
    }
}
