//! Which names announce a secret.

/// Every name that [`is_secret_key`] or [`is_secret_setting`] accepts holds one of these, in one of
/// its usual spellings. The scan looks for them by case, which is three times as fast as without.
pub(super) const HINTS: [&str; 19] = [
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

/// Whether even a number under this key is a secret, and no counter.
pub(super) fn is_password(name: &str) -> bool {
    name.to_ascii_lowercase().contains("passw")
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
        "auth" | "pat" => is_setting,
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
        for name in ["STRIPE_KEY", "GITHUB_PAT", "--auth", "REDIS_PASS"] {
            assert!(is_secret_setting(name) && !is_secret_key(name), "{name}");
        }
    }
}
