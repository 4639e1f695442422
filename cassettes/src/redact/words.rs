//! Tells what people write, in prose and in code, from what machines make up.

use super::{escaped::is_word_byte, names::is_among};

/// Whether text is one word of a language, which may stand elsewhere with its ordinary meaning.
pub(super) fn is_ordinary_word(text: &[u8]) -> bool {
    let is_one_case =
        text.iter().skip(1).all(u8::is_ascii_lowercase) || text.iter().all(u8::is_ascii_uppercase);
    text.len() <= 14 && is_one_case && text.iter().all(u8::is_ascii_alphabetic) && is_words(text)
}

/// Whether text is a short name in lower case, such as `user_settings`.
pub(super) fn is_plain_name(text: &[u8]) -> bool {
    text.len() <= 16
        && text.iter().all(|byte| byte.is_ascii_lowercase() || b"_- ".contains(byte))
        && is_words(text)
}

/// Whether text is words with punctuation between them, as a long name is.
pub(super) fn is_phrase(text: &[u8]) -> bool {
    let longest = text.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max();
    longest.is_some_and(|longest| longest < text.len() && longest <= 24) && is_words(text)
}

/// Whether text is a name, a call or another expression.
pub(super) fn is_code(text: &[u8]) -> bool {
    let is_call = || {
        let name =
            text.iter().take_while(|&&byte| is_word_byte(byte) || b".:$?!&*<>".contains(&byte)).count();
        (matches!(text.get(name), Some(b'(' | b'[' | b'{')) || is_call_or_markup(text))
            && !text.iter().any(|byte| b"@#%^~".contains(byte))
            && !text.split(|byte| !byte.is_ascii_alphanumeric()).any(is_random)
    };
    let is_name = || {
        text.iter().all(|&byte| is_word_byte(byte) || b".:$?!&*<>|,[]=+/".contains(&byte))
            && is_words(text)
            && !is_word_and_number(text)
    };
    let is_short_name =
        text.len() < 20 && text.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte));
    is_short_name || is_call() || is_name()
}

/// Whether text is long, and made by a machine.
pub(super) fn is_random(text: &[u8]) -> bool {
    let has_long_part = text.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| part.len() >= 6);
    text.len() >= 16
        && has_long_part
        && !is_words(text)
        && !text.iter().any(|byte| b" ,".contains(byte))
        && !is_call_or_markup(text)
}

/// Whether text is random, and has only what a generated key has: no URL, path or expression.
pub(super) fn is_key(text: &[u8]) -> bool {
    is_random(text) && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=".contains(byte))
}

fn is_call_or_markup(text: &[u8]) -> bool {
    text.iter().filter(|byte| b"()[]{}<>|\\".contains(byte)).count() >= 2
}

/// Whether text is a password as people make them: `hunter22`, `MyPassword2024`, but not `sha256` or `key_v2`.
pub(super) fn is_word_and_number(text: &[u8]) -> bool {
    let number = parts(text)
        .last()
        .filter(|last| last[0].is_ascii_digit() && !is_among(last, "8 16 32 64 128 256 384 512 25519"));
    let is_one_word = || parts(text).count() == 2 && text.len() >= 7 && !text.contains(&b'_');
    !text.contains(&b'.') && number.is_some_and(|digits| digits.len() >= 3 || is_one_word())
}

/// Whether text names a type in a module, as `windows_core::PCWSTR` does.
pub(super) fn is_type_path(text: &[u8]) -> bool {
    let path = text.strip_prefix(b"::").unwrap_or(text);
    memchr::memmem::find(path, b"::").is_some_and(|end| end > 0 && is_plain_name(&path[..end]))
        && path.iter().all(|&byte| is_word_byte(byte) || b":<>".contains(&byte))
}

/// Whether text is a number as only source code writes it: `4096u32`, `100UL`.
pub(super) fn is_typed_number(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"-").unwrap_or(text);
    let (digits, suffix) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    !digits.is_empty() && is_among(suffix, "u8 u16 u32 u64 usize i8 i16 i32 i64 isize ul ull")
}

/// Whether text is made of words and a few small numbers, in any case and with any punctuation.
pub(super) fn is_words(text: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let (mut length, mut odd, mut vowels, mut rare) = (0, 0, 0, 0);
    for word in text.split(|byte| !byte.is_ascii_alphanumeric()) {
        let is_compound = parts(word).nth(1).is_some();
        for part in parts(word) {
            let is_number = part[0].is_ascii_digit();
            // Words that are run together, as in a domain name, have many vowels.
            let longest = if is_number {
                5
            } else if part.iter().filter(|byte| is_vowel(byte)).count() * 3 >= part.len() {
                28
            } else {
                18
            };
            if part.len() > longest {
                return false;
            }
            let is_unspeakable =
                part.split(is_vowel).any(|consonants| consonants.len() > 4 + usize::from(part.len() >= 7));
            let is_scrap = is_compound
                && (part.len() <= 2 || !part.iter().any(is_vowel))
                && !is_among(part, "id in is of to by");
            odd += match is_number {
                true => usize::from(is_compound),
                false if is_unspeakable || is_scrap => part.len(),
                false => 0,
            };
            length += part.len();
            vowels += part.iter().filter(|byte| is_vowel(byte)).count();
            rare += part.iter().filter(|byte| b"jqxz".contains(&byte.to_ascii_lowercase())).count();
        }
    }
    // A digit inside a word stands for a letter: `passw0rd`.
    let is_disguised = text.len() < 16
        && text
            .windows(3)
            .any(|it| it[0].is_ascii_alphabetic() && b"0134".contains(&it[1]) && it[2].is_ascii_lowercase());
    odd <= (length / 4).max(3)
        && (length < 16 || vowels * 5 >= length)
        && rare <= (length / 8).max(2)
        && !is_disguised
}

/// The words and numbers in text, where a capital may begin a word.
fn parts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(u8::is_ascii_alphanumeric)?..];
        let count = |from: usize, accept: fn(&u8) -> bool| {
            from + rest[from..].iter().take_while(|byte| accept(byte)).count()
        };
        let capitals = count(0, u8::is_ascii_uppercase);
        let length = match capitals {
            _ if rest[0].is_ascii_digit() => count(0, u8::is_ascii_digit),
            0 | 1 => count(capitals, u8::is_ascii_lowercase),
            _ => capitals - usize::from(rest.get(capitals).is_some_and(u8::is_ascii_lowercase)),
        };
        let part;
        (part, rest) = rest.split_at(length);
        Some(part)
    })
}
