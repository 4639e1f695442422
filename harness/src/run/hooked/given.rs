//! The variables and headers that tell one start of a server from another, as `MODE=readonly` does.
//!
//! Only a plain word counts. A secret may be a dummy in CI, and a path, a port or an id differs on every run.

use std::collections::BTreeMap;

use mcpreel_cassettes::{is_secret_name, text::hex};
use sha2::{Digest, Sha256};

pub(super) type Values = BTreeMap<String, String>;

/// What a cassette keeps of them: a short digest. That would not hide a value that can be guessed, so secrets
/// are not among them.
pub(super) fn digests(values: &Values) -> Values {
    values.iter().filter_map(|(name, value)| Some((name.clone(), digest(name, value)?))).collect()
}

/// The first of the recorded ones that is gone or is another plain word `now`, or else one that is `given` anew.
pub(super) fn changed<'a>(recorded: &'a Values, given: &'a Values, now: &Values) -> Option<&'a str> {
    let has_changed = |(name, recorded): &(&String, &String)| {
        now.get(*name).is_none_or(|value| digest(name, value).is_some_and(|own| own != **recorded))
    };
    let is_new = |(name, _): &(&String, &String)| !recorded.contains_key(*name);
    recorded.iter().find(has_changed).or_else(|| given.iter().find(is_new)).map(|(name, _)| &**name)
}

fn digest(name: &str, value: &str) -> Option<String> {
    let is_part =
        |part: &str| part.chars().all(char::is_alphabetic) || (part.len() <= 2 && part.parse::<u8>().is_ok());
    let is_word = value.len() <= 40 && value.split([' ', '_', '-', '.', ',']).all(is_part);
    let may_change = ["PORT", "PID"].iter().any(|word| name.to_ascii_uppercase().contains(word));
    let is_plain = is_word || (value.parse::<u16>().is_ok_and(|number| number < 10_000) && !may_change);
    (is_plain && !is_secret_name(name) && !name.starts_with("MCPREEL_"))
        .then(|| hex(&Sha256::digest(value)[..2]))
}
