//! Which names announce a secret.

use crate::placeholder::is_name_byte;

/// Every name that [`is_secret_key`] or [`is_secret_setting`] accepts holds one of these, in one of
/// its usual spellings. The scan looks for them by case, which is three times as fast as without.
pub(super) const HINTS: [&str; 21] = [
    "sig=",
    "ignature=",
    "pass",
    "Pass",
    "PASS",
    "pwd",
    "Pwd",
    "PWD",
    "ecret",
    "ECRET",
    "oken",
    "OKEN",
    "key",
    "Key",
    "KEY",
    "uthorization",
    "AUTH",
    "ookie",
    "OOKIE",
    "redential",
    "REDENTIAL",
];

/// Whether a key in a message or in a URL's query holds a secret.
pub(super) fn is_secret_key(name: &str) -> bool {
    judge(name, false)
}

/// Whether an environment variable, a flag or a header holds a secret. Here `STRIPE_KEY` does, while
/// in a message `issue_key` does not.
pub(super) fn is_secret_setting(name: &str) -> bool {
    judge(name, true)
}

/// Whether a setting holds a secret, though its name could as well stand before a field's or a header's name.
pub(super) fn is_secret_by_value(name: &str, value: &str) -> bool {
    let is_doubtful = || {
        name == "--key"
            || matches!(&words(name)[..], [.., before, last] if before.starts_with("auth") && last == "header")
    };
    value.len() >= 12 && value.contains(|c: char| c.is_ascii_digit() || c == ' ') && is_doubtful()
}

/// Whether even a number under this key is a secret, and no counter.
pub(super) fn is_password(name: &str) -> bool {
    name.to_ascii_lowercase().contains("passw")
}

/// Whether a URL's query has a signature under this name, which lets anyone in.
pub(super) fn is_signature(name: &str) -> bool {
    name == "sig" || name.to_ascii_lowercase().ends_with("signature")
}

/// Whether a value is a switch, a small number, a version or a path, and so no secret whatever its name.
pub(super) fn is_trivial(name: &str, value: &[u8]) -> bool {
    const WORDS: &str = "true false yes no on off null none 0 1 same-origin include omit required optional \
                         enabled disabled oauth oauth2 interactive";
    let number = value.strip_prefix(b"^").or(value.strip_prefix(b"~")).unwrap_or(value);
    let is_number = number.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
        && number.split(|&byte| byte == b'.').all(|digits| (1..=5).contains(&digits.len()));
    let is_pin = || ["pass", "pwd"].iter().any(|part| name.to_ascii_lowercase().contains(part));
    WORDS.split(' ').any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
        || ((is_number || is_path(value)) && !is_pin())
}

/// Base64 may start with a slash too, but has capitals and no dot.
fn is_path(value: &[u8]) -> bool {
    let Some(rest) = [&b"/"[..], b"./", b"~/"].iter().find_map(|root| value.strip_prefix(*root)) else {
        return false;
    };
    rest.iter().all(|&byte| is_name_byte(byte) || byte == b'/')
        && (rest.contains(&b'.') || (rest.contains(&b'/') && !rest.iter().any(u8::is_ascii_uppercase)))
}

/// Whether what stands under a secret's name in a message is plainly something else, such as
/// `"token": "ETH"` or `STORAGE_KEY="settings"`.
pub(super) fn is_harmless(name: &str, value: &[u8]) -> bool {
    let is_proper_name = matches!(value, [b'A'..=b'Z', rest @ ..] if rest.len() < 12 && rest.iter().all(u8::is_ascii_lowercase));
    let is_symbol =
        name == "token" && (is_proper_name || (value.len() < 8 && value.iter().all(u8::is_ascii_alphabetic)));
    let is_biscuit = name == "cookie"
        && value.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b' ')
        && value.contains(&b' ');
    let is_constant = name.ends_with("_KEY") && !is_secret_key(name) && is_plain_word(value);
    is_trivial(name, value) || is_symbol || is_biscuit || is_constant
}

pub(super) fn is_plain_word(value: &[u8]) -> bool {
    value.len() <= 16 && value.iter().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'_' | b'-'))
}

fn judge(name: &str, is_setting: bool) -> bool {
    let words = words(name);
    let (before, last) = match &words[..] {
        [.., before, last] => (before.as_str(), last.as_str()),
        [last] => ("", last.as_str()),
        [] => return false,
    };
    let ends = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
    match last {
        "token" => !is_position(before),
        "key" => names_credential(before) || (is_setting && !before.is_empty() && !names_plain_key(before)),
        // `PWD` is the working directory, and a test may `pass`.
        "pwd" => !matches!(before, "" | "old" | "init"),
        "pass" => {
            matches!(before, "db" | "user" | "smtp" | "admin" | "auth") || (is_setting && !before.is_empty())
        }
        "auth" | "bearer" | "pat" => is_setting,
        "authorization" | "cookie" | "credential" | "credentials" => true,
        _ => {
            ends(&[
                "password",
                "passwd",
                "passphrase",
                "passcode",
                "secret",
                "apikey",
                "secretkey",
                "privatekey",
            ]) || last.strip_suffix("token").is_some_and(|before| !is_position(before))
        }
    }
}

/// Tokens that say where one is in a listing, or that are a language model's.
fn is_position(word: &str) -> bool {
    const POSITIONS: &str = "progress page paging pagination next prev previous continuation continue cursor \
                             sync resume resumption cancellation idempotency start end stop eos bos pad per first last";
    POSITIONS.split(' ').any(|position| word == position) || word.ends_with("page")
}

fn names_credential(word: &str) -> bool {
    const CREDENTIALS: &str = "api secret private access auth signing encryption license master subscription";
    CREDENTIALS.split(' ').any(|credential| word == credential)
}

fn names_plain_key(word: &str) -> bool {
    const PLAIN: &str =
        "idempotency public publishable primary foreign sort partition cache project issue object";
    PLAIN.split(' ').any(|plain| word == plain)
}

/// Splits `x-api-key`, `API_KEY`, `apiKey` and `APIKey` alike, into lower case, dropping a last number.
fn words(name: &str) -> Vec<String> {
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit()).as_bytes();
    let mut words = vec![String::new()];
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(u8::is_ascii_lowercase);
        if !letter.is_ascii_alphanumeric()
            || (letter.is_ascii_uppercase() && at > 0 && (is_lower(at - 1) || is_lower(at + 1)))
        {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_ascii_alphanumeric()) {
            word.push(letter.to_ascii_lowercase().into());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_their_look_alikes() {
        let secrets = "password Password db_password PGPASSWORD token access_token accessToken refreshtoken api_key \
                       apiKey APIKey x-api-key client_secret AWS_SECRET_ACCESS_KEY Authorization Set-Cookie DB_PWD \
                       password2 privateKey";
        for name in secrets.split_whitespace() {
            assert!(is_secret_key(name), "{name}");
            assert!(HINTS.iter().any(|hint| name.contains(hint)), "{name}");
        }
        let plain = "key idempotency_key PWD OLDPWD GIT_AUTHOR_NAME progressToken page_token nextPageToken \
                     max_tokens token_count token_type SSH_AUTH_SOCK keyboard pass bypass monkey PATH";
        for name in plain.split_whitespace() {
            assert!(!is_secret_setting(name), "{name}");
        }
        for name in ["STRIPE_KEY", "GITHUB_PAT", "--auth", "--oauth2Bearer", "REDIS_PASS"] {
            assert!(is_secret_setting(name) && !is_secret_key(name), "{name}");
        }
    }
}
