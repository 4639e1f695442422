//! Which flag would make a request match its nearest recording.

use std::collections::BTreeSet;

use mcpreel_cassettes::{
    placeholder::{self, Origin, Placeholder},
    text::{excerpt, shell_word},
};

use super::Difference;
use crate::variables::{Variable, VariableKind};

/// A line of advice, and the setting that would take in every difference. `bound` are the paths that `--bind` selects already.
pub(super) fn suggest(differences: &[Difference], bound: &[String]) -> (String, Option<&'static str>) {
    let flags = |flag: &str| {
        let each =
            differences.iter().take(3).map(|it| format!("{flag} {}", shell_word(&excerpt(&it.path, 200))));
        each.collect::<Vec<_>>().join(" ")
    };
    let is_scalar = |side: &Option<String>| side.as_ref().is_some_and(|json| !json.starts_with(['{', '[']));
    let mut placeholders = differences
        .iter()
        .filter_map(|it| it.recorded.as_ref())
        .flat_map(|json| placeholder::all(json.as_bytes()));
    let secret = placeholders.find(|it| it.origin != Origin::Var);
    let setting = if differences.is_empty() || secret.is_some() {
        None
    } else if differences
        .iter()
        .all(|it| is_scalar(&it.recorded) && is_scalar(&it.received) && !bound.contains(&it.path))
    {
        Some("bind")
    } else {
        Some("ignore")
    };
    let advice = if differences.is_empty() {
        "It differs only in how it was sent: its protocol version, capabilities or headers.\n  ".into()
    } else if let Some(secret) = secret {
        let rule = match secret.origin {
            Origin::Issued => "A secret that the server issued matches only its placeholder",
            _ => {
                "A secret is text that is not empty, it keeps one value through a session, and two secrets need two values"
            }
        };
        format!("{rule}. If it is no secret, record again and replay with --keep {}.\n  ", secret.source())
    } else if differences.iter().any(|it| bound.contains(&it.path)) {
        format!(
            "Under --bind, values that were equal must be equal again, and values that differed must differ. \
             If these need not, use {}.\n  ",
            flags("--ignore")
        )
    } else if setting == Some("bind") {
        format!(
            "If it is new on every run, use {} (the answer echoes it) or {}.\n  ",
            flags("--bind"),
            flags("--ignore")
        )
    } else {
        format!("If it does not matter, use {}.\n  ", flags("--ignore"))
    };
    (advice, setting)
}

/// How to say which of two recordings is meant, if they differ only in these variables.
pub(super) fn disambiguate(variables: &[Variable]) -> String {
    let named = || variables.iter().filter(|variable| variable.kind != VariableKind::Bind);
    let join = |flags: BTreeSet<String>| Vec::from_iter(flags).join(" ");
    let vars = join(named().map(|variable| format!("--var {}=VALUE", variable.name)).collect());
    let source = |variable: &Variable| {
        Placeholder { origin: Origin::Secret, name: variable.name.to_string() }.source().to_owned()
    };
    let keep = join(named().filter(|it| it.is_secret).map(|it| format!("--keep {}", source(it))).collect());
    let is_in_two_sessions =
        named().any(|one| named().any(|other| one.name == other.name && one.kind != other.kind));
    if is_in_two_sessions {
        format!(
            "If both sessions had the same value, give it with {vars}. If not, play one of them with --session, \
             or record again with {keep} if these are test values."
        )
    } else if keep.is_empty() {
        format!("Give the value with {vars}.")
    } else {
        format!("Say which value is which with {vars}, or record again with {keep} if these are test values.")
    }
}
