//! The values that a command line gives names to.

use crate::placeholder::is_name_byte;

/// Every name and value among a command's arguments. A word that has no name is an `argument`.
pub fn settings_in(command: &[String]) -> impl Iterator<Item = (&str, &str)> {
    (1..command.len()).flat_map(|at| readings(&command[..=at]).chain([("argument", &*command[at])]))
}

/// Each way to take the last word as a named value. The value is always an end of that word.
pub(super) fn readings(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let mut backwards = words.iter().rev().map(String::as_str);
    let [word, before, earlier] = [(); 3].map(|()| backwards.next().unwrap_or_default());
    let after_flag = (is_flag(before) && !word.starts_with("--")).then_some((before, word));
    // In `sh -c 'KEY=x serve'` the value ends at the space, as it does in any free text.
    let is_script =
        is_flag(before) && !before.starts_with("--") && before.ends_with('c') && word.contains(' ');
    let assigned = word.split_once('=').filter(|(name, _)| {
        is_flag(name) || (is_name(name) && !name.contains(char::is_lowercase) && !is_script)
    });
    let headers = after_flag.into_iter().chain(assigned).filter(|(flag, _)| takes_header(flag));
    let headers = headers.filter_map(|(_, header)| header.split_once([':', '=']));
    let headers =
        headers.chain(takes_header(earlier).then_some((before, word)).filter(|_| !word.starts_with('-')));
    // Programs such as mcp-remote read `${NAME}` in a header from their environment.
    let headers = headers
        .map(|(name, value)| (name, value.trim_start()))
        .filter(|(name, value)| is_name(name) && !value.contains("${"));
    after_flag.into_iter().chain(assigned).chain(headers)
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
