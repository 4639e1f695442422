//! The values that a command line gives names to.

use crate::placeholder::is_name_byte;

/// Every name and value among a command's arguments, and in a script among them. A word as such is an `argument`.
pub fn settings_in(command: &[String]) -> impl Iterator<Item = (&str, &str)> {
    (1..command.len()).flat_map(|at| {
        let script = command[at].split_whitespace().filter(|_| is_script(&command[at - 1], &command[at]));
        let script: Vec<_> = script.map(|word| word.trim_matches(['\'', '"', ';'])).collect();
        let in_script = (0..script.len()).flat_map(|at| readings(script[..=at].iter().copied()));
        // Quotes are not followed, so of `Authorization: Bearer X` only free text can make sense.
        let in_script = in_script
            .filter(|(_, value)| !value.contains(['$', '\'', '"']) && !matches!(*value, "Bearer" | "Basic"));
        let own = readings(command[..=at].iter().map(String::as_str))
            .into_iter()
            .chain([("argument", &*command[at])]);
        own.chain(in_script).collect::<Vec<_>>()
    })
}

/// Each way to take the last word as a named value. The value is always an end of that word.
pub(super) fn readings<'a>(words: impl DoubleEndedIterator<Item = &'a str>) -> Vec<(&'a str, &'a str)> {
    let mut backwards = words.rev();
    let [word, before, earlier] = [(); 3].map(|()| backwards.next().unwrap_or_default());
    let takes_value = is_flag(before) && !before.starts_with("--no-");
    let after_flag = (takes_value && !word.starts_with("--")).then_some((before, word));
    let assigned = word.split_once('=').filter(|(name, _)| {
        is_flag(name) || (is_name(name) && !name.contains(char::is_lowercase) && !is_script(before, word))
    });
    let joined = word.strip_prefix("-H").map(|header| ("-H", header));
    let pairs = [after_flag, assigned, joined].into_iter().flatten().filter(|(flag, _)| takes_pair(flag));
    let pairs = pairs.filter_map(|(_, pair)| pair.split_once([':', '=']));
    let in_two_words = (takes_header(earlier) && !word.starts_with('-')).then_some((before, word));
    // Programs such as mcp-remote read `${NAME}` in a header from their environment.
    let pairs = (pairs.chain(in_two_words))
        .map(|(name, value)| (name, value.trim_start()))
        .filter(|(name, value)| is_name(name) && !value.contains("${"));
    after_flag.into_iter().chain(assigned).chain(pairs).collect()
}

/// As in `sh -c 'KEY=x serve'`, where the value ends at the space.
fn is_script(flag: &str, word: &str) -> bool {
    is_flag(flag) && !flag.starts_with("--") && flag.ends_with('c') && word.contains(' ')
}

fn takes_pair(flag: &str) -> bool {
    matches!(flag, "-e" | "--env") || takes_header(flag)
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(is_name_byte)
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && is_name(word)
}

fn takes_header(flag: &str) -> bool {
    flag == "-H" || (is_flag(flag) && flag.to_ascii_lowercase().contains("header"))
}
