//! Which flag would make a request match its nearest recording.

use mcpreel_cassettes::{
    placeholder::{self, Mark, Origin},
    text::{excerpt, shell_word},
};

use super::Difference;

/// A line of advice. `bound` are the paths that `--bind` selects already.
pub(super) fn suggest(differences: &[Difference], bound: &[String]) -> String {
    let flags = |flag: &str| {
        let each =
            differences.iter().take(3).map(|it| format!("{flag} {}", shell_word(&excerpt(&it.path, 200))));
        each.collect::<Vec<_>>().join(" ")
    };
    let is_scalar = |side: &Option<String>| side.as_ref().is_some_and(|json| !json.starts_with(['{', '[']));
    let secret = differences.iter().filter_map(|it| it.recorded.as_ref()).find_map(|json| {
        placeholder::marks(json.as_bytes()).find_map(|(_, mark)| match mark {
            Mark::Placeholder(it) if it.origin != Origin::Var => Some(it),
            _ => None,
        })
    });
    if differences.is_empty() {
        "It differs only in how it was sent: its protocol version, capabilities or headers.\n  ".into()
    } else if let Some(secret) = secret {
        let rule = match secret.origin {
            Origin::Issued => "A secret that the server issued matches only its placeholder",
            _ => "A secret must keep one value through a session, and two secrets need two values",
        };
        // Further values from one source are numbered.
        let numbered = secret.name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok());
        let name = numbered.map_or(&*secret.name, |(name, _)| name);
        format!("{rule}. If it is no secret, record again with --keep {name}.\n  ")
    } else if differences.iter().any(|it| bound.contains(&it.path)) {
        format!(
            "Under --bind, values that were equal must be equal again, and values that differed must differ. \
             If these need not, use {}.\n  ",
            flags("--ignore")
        )
    } else if differences.iter().all(|it| is_scalar(&it.recorded) && is_scalar(&it.received)) {
        format!(
            "If it is new on every run, use {} (the answer echoes it) or {}.\n  ",
            flags("--bind"),
            flags("--ignore")
        )
    } else {
        format!("If it does not matter, use {}.\n  ", flags("--ignore"))
    }
}
