//! Text on its way to or from a person.

use std::borrow::Cow;

/// Whether a character is one of control, or overrides the direction of writing.
pub fn is_control_or_bidi(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters by which a peer could steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control_or_bidi) {
        return Cow::Borrowed(text);
    }
    text.chars()
        .map(|c| if is_control_or_bidi(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// The printable start of `text`, with an ellipsis if more than `most` characters were there.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// Excerpts of two texts, from just before the place where they part. If no eye could see what happens
/// there, as between the two ways to write `é`, all but ASCII is spelt as JSON escapes.
pub fn contrast(texts: [&str; 2], most: usize) -> [String; 2] {
    const LEAD: usize = 20;
    let common = texts[0].chars().zip(texts[1].chars()).take_while(|(left, right)| left == right).count();
    let skipped = if common + LEAD > most { common.saturating_sub(LEAD) } else { 0 };
    let look_alike = texts.iter().any(|text| text.chars().skip(common).take(2).any(is_elusive));
    texts.map(|text| {
        let rest = text.chars().skip(skipped).take(most + 1);
        let spell = |c: char| if look_alike && !c.is_ascii() { escaped(c) } else { c.into() };
        format!(
            "{}{}",
            if skipped > 0 { "…" } else { "" },
            excerpt(&rest.map(spell).collect::<String>(), most)
        )
    })
}

/// Whether a character has no width, passes for a space, or joins the one before it.
fn is_elusive(c: char) -> bool {
    let joins = matches!(c, '\u{300}'..='\u{36f}' | '\u{1160}'..='\u{11ff}' | '\u{3099}' | '\u{309a}' | '\u{fe00}'..='\u{fe0f}');
    let has_no_width = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    joins || has_no_width || (c.is_whitespace() && !c.is_ascii())
}

/// A character as JSON escapes it: `\u00e9`.
pub fn escaped(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// Quotes a word of a command that is shown for copying into a POSIX shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=,@+%".contains(c)) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// `1 call`, `2 calls`, `2 misses`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// Random hexadecimal digits, two for each of `BYTES`.
pub fn random_id<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the operating system has a source of random numbers");
    hex(&bytes)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `file_path` is like `file`, `filePath` and `path`.
pub fn are_similar_names(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|name| name.replace(['_', '-'], "").to_lowercase());
    let (short, long) = if old.len() < new.len() { (old, new) } else { (new, old) };
    short.len() >= 2 && (long.starts_with(&short) || long.ends_with(&short))
}
