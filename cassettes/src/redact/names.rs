//! Which names announce a secret.

use super::words::is_key;

/// Every name that [`kind`] knows holds one of these, in one of its usual spellings. The scan looks for
/// them by case, which is three times as fast as without.
pub(super) const HINTS: [&str; 24] = [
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
    "auth",
    "Auth",
    "AUTH",
    "ookie",
    "OOKIE",
    "redential",
    "REDENTIAL",
    "_PAT",
    "_SALT",
];

/// How sure a name makes it that its value is a secret, the least sure first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Another word follows, which may name a service or a property. See [`is_qualified`].
    Qualified,
    /// Only as the name of a setting: `STRIPE_KEY` holds a secret, while `issue_key` in a message does not.
    Setting,
    /// It has other meanings too: `token`, `cookie`, `secret`.
    Vague,
    /// `api_key`, `client_secret`, `access_token`.
    Credential,
    /// Its value may be anything, even a word or a number.
    Password,
}

pub(super) fn kind(name: &str) -> Option<Kind> {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut words = main_words(name);
    let (last, before) = (words.next()?, words.next().unwrap_or_default());
    let ends = |endings: &str| endings.split(' ').any(|ending| strip_suffix(last, ending).is_some());
    let token = |before: &str| match before {
        _ if is_position(before) => None,
        _ if is_among(before, "access refresh auth api bearer bot oauth session private secret") => {
            Some(Kind::Credential)
        }
        _ => Some(Kind::Vague),
    };
    let is = |names: &str| is_among(last, names);
    if is_among(before, "error errors message messages label labels placeholder existing") {
        None
    } else if is("token") {
        token(before)
    } else if is("key") {
        match before {
            _ if is_among(
                before,
                "api secret private access auth signing encryption license master subscription",
            ) =>
            {
                Some(Kind::Credential)
            }
            "" => None,
            _ if is_among(
                before,
                "idempotency public publishable primary foreign sort partition cache project issue object",
            ) =>
            {
                None
            }
            _ => Some(Kind::Setting),
        }
    } else if is("pwd") {
        // `PWD` is the working directory.
        (!before.is_empty() && !is_among(before, "old init")).then_some(Kind::Password)
    } else if is("pass") {
        // A test may `pass`.
        match before {
            "" => None,
            _ if is_among(before, "db user smtp admin auth") => Some(Kind::Password),
            _ => Some(Kind::Setting),
        }
    } else if is("pat") && is_among(before, "github gh gitlab devops ado azure airtable") {
        Some(Kind::Credential)
    } else if is("auth bearer pat") || (is("salt") && !before.is_empty()) {
        Some(Kind::Setting)
    } else if is("authorization cookie credential credentials") || (is("secret") && before.is_empty()) {
        Some(Kind::Vague)
    } else if ends("password passwd passphrase passcode requirepass") {
        Some(Kind::Password)
    } else if ends("secret apikey secretkey privatekey") {
        Some(Kind::Credential)
    } else {
        token(strip_suffix(last, "token")?)
    }
}

/// The words of a name, the last first, without an ending that says which one it is: `DB_PASSWORD_PROD`.
fn main_words(name: &str) -> impl Iterator<Item = &str> {
    const ENDINGS: &str = "prod production dev development staging stage qa local live sandbox ci backup old new \
                           primary secondary ro rw readonly base b raw plain data v";
    let is_ending = |word: &&str| is_among(word.trim_end_matches(|c: char| c.is_ascii_digit()), ENDINGS);
    words_backwards(name).skip_while(is_ending)
}

/// Whether it is a secret's name and one more word, as in `API_KEY_OPENAI` and `SecretString`. Only a random value
/// is a secret there.
pub(super) fn is_qualified(name: &str) -> bool {
    const PROPERTIES: &str = "id ids uuid arn hash digest sha url uri endpoint address contract mint name path file \
                              dir version chars alphabet regex pattern re prefix format";
    let Some(last) = words_backwards(name).next() else { return false };
    let is_constant = !name.contains(char::is_lowercase);
    (is_among(last, "string text value") || (is_constant && !is_among(last, PROPERTIES)))
        && name.strip_suffix(last).and_then(kind).is_some_and(|kind| kind >= Kind::Vague)
}

/// Whether an environment variable, a flag or a header holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    kind(name).is_some()
}

/// Whether a name of [`Kind::Setting`] stands for a secret in configuration files too, in any case.
pub(super) fn is_configured(name: &str) -> bool {
    let mut words = main_words(name);
    words.next().is_some_and(|last| is_among(last, "auth pass"))
        || words.next().is_some_and(|before| {
            is_among(before, "account app application client consumer admin service role jwt hmac write tls")
        })
}

/// Whether a setting holds a secret, though its name could as well stand before a field's or a header's name.
pub(super) fn is_secret_by_value(name: &str, value: &str) -> bool {
    let is_doubtful = || {
        let mut words = words_backwards(name);
        let is_header = words.next().is_some_and(|last| is_among(last, "header"));
        name == "--key"
            || (is_header
                && words.next().is_some_and(|before| is_among(before, "auth authorization authentication")))
    };
    (value.len() >= 12 && value.contains(|c: char| c.is_ascii_digit() || c == ' ') && is_doubtful())
        || (is_qualified(name) && is_key(value.as_bytes()))
}

/// Whether a URL's query has a signature under this name, which lets anyone in.
pub(super) fn is_signature(name: &str) -> bool {
    name == "sig" || strip_suffix(name, "signature").is_some()
}

/// Tokens that say where one is in a listing or a history, or that are a language model's.
fn is_position(word: &str) -> bool {
    const POSITIONS: &str = "progress paging pagination next prev previous continuation continue cursor sync resume \
                             resumption cancellation idempotency start starting end stop eos bos pad unk cls sep mask \
                             per first last input output lock change creation";
    is_among(word, POSITIONS) || strip_suffix(word, "page").is_some()
}

/// Whether a word is in a list that spaces separate, in any case.
pub(super) fn is_among(word: impl AsRef<[u8]>, list: &str) -> bool {
    let (word, list) = (word.as_ref(), list.as_bytes());
    let Some(first) = word.first() else { return false };
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list).any(|at| {
        (at == 0 || list[at - 1] == b' ')
            && list[at..]
                .split(|&byte| byte == b' ')
                .next()
                .is_some_and(|listed| listed.eq_ignore_ascii_case(word))
    })
}

fn strip_suffix<'a>(word: &'a str, ending: &str) -> Option<&'a str> {
    let (start, end) = word.split_at_checked(word.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(start)
}

/// Splits `x-api-key`, `API_KEY`, `apiKey` and `APIKey` alike, the last word first.
pub(super) fn words_backwards(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let bytes = name.as_bytes();
        let is_lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
        let starts_word = |&at: &usize| {
            at == 0
                || !bytes[at - 1].is_ascii_alphanumeric()
                || (bytes[at].is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)))
        };
        let word;
        (name, word) = name.split_at((0..bytes.len()).rfind(starts_word)?);
        Some(word)
    })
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
            assert!(kind(name) > Some(Kind::Setting), "{name}");
            assert!(HINTS.iter().any(|hint| name.contains(hint)), "{name}");
        }
        let plain = "key idempotency_key PWD OLDPWD GIT_AUTHOR_NAME progressToken page_token nextPageToken \
                     max_tokens token_count token_type SSH_AUTH_SOCK keyboard pass bypass monkey PATH";
        for name in plain.split_whitespace() {
            assert!(!is_secret_name(name), "{name}");
        }
        for name in ["STRIPE_KEY", "MY_PAT", "--auth", "--oauth2Bearer", "REDIS_PASS"] {
            assert_eq!(kind(name), Some(Kind::Setting), "{name}");
        }
    }
}
