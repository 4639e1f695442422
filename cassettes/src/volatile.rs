//! Tells ids and times, which differ in every run, from data.

use crate::placeholder::{self, Mark};

/// The protocol's own handles, which are never data, whatever they look like.
pub fn is_handle_key(key: &str) -> bool {
    matches!(key, "cursor" | "nextCursor" | "requestState" | "taskId")
}

pub fn is_id_key(key: &str) -> bool {
    is_handle_key(key) || ["id", "ids", "uuid", "guid", "cursor", "handle"].contains(&&*last_word(key))
}

pub fn is_time_key(key: &str) -> bool {
    ["at", "timestamp", "elapsed"].contains(&&*last_word(key))
}

/// `id` of `task_id`, `taskId` and `taskID`, but not of `paid`.
fn last_word(key: &str) -> String {
    let bytes = key.as_bytes();
    let starts_word = |&at: &usize| {
        matches!(bytes[at - 1], b'_' | b'-' | b'.' | b' ')
            || (bytes[at].is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase())
    };
    key[(1..bytes.len()).rfind(starts_word).unwrap_or(0)..].to_ascii_lowercase()
}

pub fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// Whether a word of free text may be an id: `run-12` or `3f2a9c1`, but not `done` or `1024`.
pub fn looks_like_id(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    digits >= 9 || (digits > 0 && word.len() >= 5 && word.bytes().any(|byte| byte.is_ascii_alphabetic()))
}

/// The text with one mark for each UUID and another for each date with a time of day.
pub fn without_ids_and_times(text: &str) -> String {
    let fits = |text: &str, pattern: &str| {
        text.len() >= pattern.len()
            && text.bytes().zip(pattern.bytes()).all(|(byte, wanted)| match wanted {
                b'x' => byte.is_ascii_hexdigit(),
                b'9' => byte.is_ascii_digit(),
                b'T' => matches!(byte, b'T' | b' '),
                _ => byte == wanted,
            })
    };
    const UUID: &str = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const TIME: &str = "9999-99-99T99:99";
    let (mut masked, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(letter) = rest.chars().next() {
        let (mark, after) = if fits(rest, UUID) {
            ('\u{1}', &rest[UUID.len()..])
        } else if fits(rest, TIME) {
            (
                '\u{2}',
                rest[TIME.len()..].trim_start_matches(|c: char| c.is_ascii_digit() || ":.Z+-".contains(c)),
            )
        } else {
            (letter, &rest[letter.len_utf8()..])
        };
        masked.push(mark);
        rest = after;
    }
    masked
}

/// A control character, which JSON text cannot hold unescaped.
pub const PLACEHOLDER_MARK: u8 = 3;

/// The text with [`PLACEHOLDER_MARK`] for every placeholder: their names depend on the order of a session.
pub fn without_placeholders(text: &str) -> Vec<u8> {
    let hidden = placeholder::marks(text.as_bytes()).filter(|(_, mark)| matches!(mark, Mark::Placeholder(_)));
    crate::json::splice(text.as_bytes(), hidden.map(|(span, _)| (span, [PLACEHOLDER_MARK])).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_a_whole_word_of_its_key() {
        assert!(
            ["id", "task_id", "taskID", "run-id", "userIds", "next_cursor", "é_id"]
                .into_iter()
                .all(is_id_key)
        );
        assert!(!["paid", "VALID", "id_card", "", "é"].into_iter().any(is_id_key));
    }

    #[test]
    fn only_ids_and_times_are_masked() {
        let masked = without_ids_and_times;
        assert_eq!(masked("é at 2026-01-02T03:04:05.6Z ok"), masked("é at 2027-11-12 13:14:15+01:00 ok"));
        assert_ne!(masked("due 2026-01-02"), masked("due 2026-01-03"));
    }
}
