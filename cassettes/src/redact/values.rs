//! Tells a secret from the other things that stand after a secret's name: code, labels and settings.

use std::ops::Range;

use super::{
    escaped::is_word_byte,
    names::{self, Kind, is_among},
    words::{
        is_code, is_key, is_ordinary_word, is_phrase, is_random, is_type_path, is_typed_number,
        is_word_and_number, is_words,
    },
};
use crate::{json::unescape, placeholder::is_name_byte};

/// A secret, where it stands.
pub(super) struct Sighting {
    pub(super) span: Range<usize>,
    pub(super) name: String,
    /// How many times the text there is escaped.
    pub(super) escapes: usize,
    /// For a value that is not a string, the quote that its placeholder needs.
    pub(super) quote: Vec<u8>,
}

impl Sighting {
    pub(super) fn new(span: Range<usize>, name: &str) -> Self {
        Self { span, name: name.to_owned(), escapes: 1, quote: Vec::new() }
    }

    pub(super) fn value(&self, json: &[u8]) -> Vec<u8> {
        (0..self.escapes).fold(json[self.span.clone()].to_vec(), |text, _| unescape(&text).into_owned())
    }
}

/// How a value is written after its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// A member of the client's own message.
    Argument,
    /// Any other `"name": "value"`.
    Member,
    /// `name = "value"`, in source code or configuration.
    Quoted,
    /// `NAME=value`, a flag, a query, a header or a connection string, where there is no code.
    Setting,
    /// `name: value` or `name = value` on a line of its own, which may be configuration or code.
    Line,
    /// The same among other things, as in a call or a sentence.
    Inline,
    /// Anything looser, such as `name value`.
    Beside,
}

pub(super) fn is_secret(name: &str, kind: Kind, form: Form, value: &[u8]) -> bool {
    let is_code_or_label = || is_label(name, value) || is_type_path(value) || is_typed_number(value);
    // The cheapest test comes first, and turns down most of what source code has after a secret's name.
    !value.is_empty()
        && fits_its_place(name, kind, form, value)
        && !(is_reference(value) || is_trivial(name, value) || is_other_sense(name, value))
        && (form == Form::Argument || !is_code_or_label())
}

/// The less sure the name and the form are, the more a value must look like a secret.
fn fits_its_place(name: &str, kind: Kind, form: Form, value: &[u8]) -> bool {
    let (is_sure, has_digit) = (kind >= Kind::Credential, value.iter().any(u8::is_ascii_digit));
    let is_constant = value.iter().all(u8::is_ascii_digit) && kind != Kind::Password && value.len() < 16;
    match form {
        _ if kind == Kind::Qualified => is_key(value),
        Form::Argument => {
            !value.eq_ignore_ascii_case(name.as_bytes()) && (kind > Kind::Setting || !is_code(value))
        }
        _ if kind == Kind::Setting && form != Form::Setting => is_random(value),
        Form::Setting if kind == Kind::Setting => !is_words(value) || is_word_and_number(value),
        Form::Member => true,
        Form::Quoted => {
            is_sure || is_word_and_number(value) || (!is_words(value) && (has_digit || is_random(value)))
        }
        Form::Setting => !(is_code(value) && value.iter().any(|byte| b".([".contains(byte))),
        _ if is_constant => false,
        Form::Line if is_sure && !is_code(value) => value.len() >= 6,
        Form::Line | Form::Inline => value.len() >= 8 && !is_code(value) && (has_digit || is_random(value)),
        Form::Beside => {
            is_random(value) || (kind == Kind::Password && value.len() >= 7 && is_word_and_number(value))
        }
    }
}

/// Whether text only says where a value comes from, or that one is left out: `${TOKEN}`, `<key>`, `***`.
pub(super) fn is_reference(text: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        name.iter().all(|&byte| is_word_byte(byte) || b".:->[]".contains(&byte))
            && is_words(name)
            && !is_word_and_number(name)
    };
    match text {
        [b'$', b'{' | b'(', ..] | [b'{', b'{' | b'%', ..] | [b'%', b'(', ..] | [b'#' | b'%', b'{', ..] => {
            true
        }
        [b'<', .., b'>'] | [b'%', b's'] | [b'%', .., b'%'] | [b'$', b'0'..=b'9'] => true,
        [b'{' | b'[', inside @ .., b'}' | b']'] => is_words(inside),
        [b'$', name @ ..] => is_variable(name),
        [b'%', b's', ..] => text.ends_with(b"%s"),
        [b'a', b'r', b'n', b':', ..] => true,
        _ => is_masked(text) || text.ends_with(b"...") || text.ends_with("…".as_bytes()),
    }
}

/// Whether text is, or ends in, a row of stars or of `x`.
pub(super) fn is_masked(text: &[u8]) -> bool {
    let masked = text.iter().rev().take_while(|byte| b"xX*-".contains(byte)).count();
    masked >= 3 && (masked == text.len() || masked >= 8 || text.ends_with(b"***"))
}

/// Whether a value is a switch, a rule, a small number, one byte, a version or a path, and so no secret whatever its name.
pub(super) fn is_trivial(name: &str, value: &[u8]) -> bool {
    const WORDS: &str = "true false yes no on off null none nil undefined 0 1 same-origin include omit required optional \
                         enabled disabled hashed encrypted oauth oauth2 interactive";
    let is_pin = || ["pass", "pwd"].iter().any(|part| name.to_ascii_lowercase().contains(part));
    let is_validation_rule =
        [&b"required|"[..], b"nullable|", b"sometimes|"].iter().any(|it| value.starts_with(it));
    // `b"\x02"`, which has lost its backslash in being unescaped.
    let is_one_byte = matches!(value, [b'x', b'0'..=b'9', _]);
    is_among(value, WORDS)
        || is_validation_rule
        || is_one_byte
        || ((is_version(value) || is_path(value)) && (!is_pin() || value.contains(&b'^')))
}

/// A small number, a version, or a range of them: `4096`, `>=0.7.0 <2`, `1.x || ^2.0.0-beta.1`.
fn is_version(value: &[u8]) -> bool {
    let is_number = |digits: &[u8]| (1..=5).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    let is_one = |version: &[u8]| {
        let (numbers, label) =
            version.split_at(version.iter().position(|&byte| byte == b'-').unwrap_or(version.len()));
        let mut numbers = numbers.split(|&byte| byte == b'.');
        let has_label_in_place = label.is_empty() || numbers.clone().count() == 3;
        numbers.next().is_some_and(is_number)
            && numbers.all(|part| is_number(part) || matches!(part, b"x" | b"*"))
            && has_label_in_place
    };
    value == b"latest"
        || [&b"workspace:"[..], b"catalog:"].iter().any(|protocol| value.starts_with(protocol))
        || value.split(|byte| b" |<>=^~,!".contains(byte)).filter(|part| !part.is_empty()).all(is_one)
}

/// Base64 may start with a slash too, but has capitals and no dot.
fn is_path(value: &[u8]) -> bool {
    let Some(rest) = [&b"/"[..], b"./", b"../", b"~/"].iter().find_map(|root| value.strip_prefix(*root))
    else {
        // `reports/2024/q1.csv`
        let extension = value.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        return (2..=5).contains(&extension.len())
            && extension.iter().all(u8::is_ascii_lowercase)
            && value.contains(&b'/')
            && value.iter().all(|&byte| is_name_byte(byte) || byte == b'/')
            && !value.split(|&byte| byte == b'/').any(is_random);
    };
    rest.iter().all(|&byte| is_name_byte(byte) || byte == b'/')
        && (rest.contains(&b'.')
            || !rest.iter().any(u8::is_ascii_uppercase) && (rest.contains(&b'/') || is_words(rest)))
}

/// Whether a name is used in another sense: a currency's `token`, a `cookie` to eat, the name of a `secret`.
fn is_other_sense(name: &str, value: &[u8]) -> bool {
    const RESOURCES: &str = "credentials creds config cert certs tls db database prod production staging dev api app service keys";
    let is_address = || matches!(value, [b'0', b'x', digits @ ..] if digits.len() == 40 && digits.iter().all(u8::is_ascii_hexdigit));
    let is_colour = || matches!(value, [b'#', digits @ ..] if digits.len() == 6 && digits.iter().all(u8::is_ascii_hexdigit));
    let is_letters = value.iter().all(u8::is_ascii_alphabetic);
    match name {
        "token" | "from_token" | "to_token" | "fromToken" | "toToken" | "base_token" | "quote_token" => {
            is_address()
                || (is_letters
                    && (value.len() < 8 || (is_ordinary_word(value) && value[0].is_ascii_uppercase())))
        }
        "cookie" | "Cookie" => {
            is_phrase(value) && value.iter().all(|byte| byte.is_ascii_alphabetic() || b" .".contains(byte))
        }
        "secret" | "credential" | "credentials" => {
            let is_resource = value.contains(&b'/')
                || value.split(|byte| b"-_.".contains(byte)).any(|word| is_among(word, RESOURCES));
            is_resource && is_phrase(value) && !is_word_and_number(value)
        }
        _ => names::kind(name) == Some(Kind::Vague) && (is_address() || is_colour()),
    }
}

/// Whether a value only speaks of its name, as a label, a constant or an instruction does: `Password`,
/// `access_token`, `your-api-key`, `Forgot your password?`.
fn is_label(name: &str, value: &[u8]) -> bool {
    const SUBJECTS: &str = "password passwd pwd pass passphrase secret token key apikey cookie credential credentials \
                            authorization auth passe passwort kennwort wachtwoord senha parola salasana adgangskode \
                            passord heslo geslo lozinka contrasenya sandi";
    const ACCENTED: [&str; 6] = ["contraseña", "hasło", "lösenord", "şifre", "jelszó", "mật khẩu"];
    const FILLERS: &str = "api access refresh id client private bearer basic x set proxy your the a here new old \
                           current confirm enter insert value string str name user";
    let Ok(text) = str::from_utf8(value) else { return false };
    if !text.is_ascii() && !text.contains(char::is_numeric) {
        let is_other_script =
            !text.contains(|c: char| c.is_ascii_alphabetic()) && text.starts_with(char::is_alphabetic);
        if (is_other_script && !text.starts_with(char::is_lowercase))
            || ACCENTED.iter().any(|word| text.to_lowercase().contains(word))
        {
            return true;
        }
    }
    let words = || names::words_backwards(text);
    let is_subject = |word: &str| is_among(word, SUBJECTS) || is_among(word.trim_end_matches('s'), SUBJECTS);
    let is_in_name = |word: &str| names::words_backwards(name).any(|own| own.eq_ignore_ascii_case(word));
    let is_sentence = text.contains(' ') && text.starts_with(char::is_uppercase);
    let is_variable = text.contains('_') && !text.contains(char::is_lowercase);
    is_words(value)
        && !is_word_and_number(value)
        && (((is_sentence || is_variable) && words().any(is_subject))
            || words().last().is_some_and(|first| is_among(first, "your"))
            || words().all(|word| is_in_name(word) || is_subject(word) || is_among(word, FILLERS)))
}
