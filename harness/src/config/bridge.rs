//! Turns a remote server's entry into a command that bridges to it, and back.
//!
//! The URL goes on the command line, and all else into the entry's environment: that is the one place where
//! every client takes keys that it does not know.

use std::collections::BTreeMap;

use mcpreel_proxy::login::Store;
use serde_json::{Map, Value};

use super::{
    Recorder,
    clients::Client,
    edit::Change::{self, Remove, Rename, Set},
};
use crate::spec::{CommandForm, HEADER_KEYS, Remote, TYPE_KEYS, URL_KEYS};

/// With a number after it, the variable that holds a header's value.
pub const HEADER_VARIABLE: &str = "MCPREEL_HEADER_";
/// The variable that holds a [`SetAside`], as JSON.
const UNDO_VARIABLE: &str = "MCPREEL_UNDO";
/// In a [`SetAside`], the key that the URL had.
const URL_KEY: &str = "url_key";

/// What `--undo` could not tell from a bridge: the members of the remote entry that the bridge has no place
/// for, and any spelling that is not the client's usual one.
pub(super) type SetAside = Map<String, Value>;

/// `earlier` is what the entry's present recorder has set aside, if it has one.
pub(super) fn set_aside(client: &Client, entry: &Value, earlier: Option<&SetAside>) -> SetAside {
    let mut aside = earlier.cloned().unwrap_or_default();
    if let Some(key) = first_key(entry, &URL_KEYS)
        && key != client.url_key
    {
        aside.insert(URL_KEY.into(), key.into());
    }
    if let (None, Some(key)) = (earlier, first_key(entry, &TYPE_KEYS))
        && entry[key] != client.remote_type
    {
        aside.insert(key.into(), entry[key].clone());
    }
    aside
        .extend(client.remote_only.iter().filter_map(|key| Some((key.to_string(), entry.get(key)?.clone()))));
    aside
}

/// The server behind a bridge that has these words after `--url`, and this environment.
pub(super) fn read(words: &[String], env: &BTreeMap<String, String>) -> Option<(Remote, SetAside)> {
    let (url, flags) = words.split_first()?;
    let header = |pair: &[String]| match pair {
        [flag, header] if flag == "--header" => {
            header.split_once(':').map(|(name, value)| (name.into(), value.trim_start().into()))
        }
        [flag, header] if flag == "--header-env" => {
            let (name, variable) = header.split_once('=')?;
            Some((name.to_owned(), env.get(variable)?.clone()))
        }
        _ => None,
    };
    let headers = flags.chunks(2).map(header).collect::<Option<_>>()?;
    let aside: SetAside =
        env.get(UNDO_VARIABLE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_sse = Remote::is_sse_in(&aside.clone().into());
    Some((Remote { url: url.clone(), headers, is_sse }, aside))
}

pub(super) fn wrap(
    recorder: &Recorder,
    client: &Client,
    entry: &Value,
    remote: &Remote,
) -> Vec<Change<'static>> {
    let env_key = client.command_form.env_key();
    let mut args = [&recorder.args[..], &["--url".to_owned(), remote.url.clone()]].concat();
    let mut env = entry[env_key].as_object().cloned().unwrap_or_default();
    for ((name, value), number) in remote.headers.iter().zip(1..) {
        if recorder.shows_headers {
            args.extend(["--header".into(), format!("{name}: {value}")]);
        } else {
            args.extend(["--header-env".into(), format!("{name}={HEADER_VARIABLE}{number}")]);
            env.insert(format!("{HEADER_VARIABLE}{number}"), value.clone().into());
        }
    }
    env.extend(recorder.home.clone().map(|home| (Store::HOME_VARIABLE.into(), home.into())));
    if !recorder.set_aside.is_empty() {
        env.insert(UNDO_VARIABLE.into(), Value::from(recorder.set_aside.clone()).to_string().into());
    }

    let program = recorder.program.clone();
    let mut members: Vec<(_, Value)> = match client.command_form {
        CommandForm::List => vec![("command", [vec![program], args].concat().into())],
        _ => vec![("command", program.into()), ("args", args.into())],
    };
    if !env.is_empty() {
        members.push((env_key, env.into()));
    }
    let mut changes = in_place_of(first_key(entry, &URL_KEYS).unwrap_or_default(), members);
    let moved = client.remote_only.iter().copied().filter(|key| recorder.set_aside.contains_key(*key));
    changes.extend(URL_KEYS.into_iter().chain(HEADER_KEYS).chain(moved).map(Remove));
    if let Some(key) = first_key(entry, &TYPE_KEYS) {
        changes.push(Set { key, value: client.stdio_type.into(), after: "" });
    }
    changes
}

/// `before` is the entry as the backup has it, or null.
pub(super) fn unwrap(
    recorder: &Recorder,
    client: &Client,
    entry: &Value,
    remote: &Remote,
    before: &Value,
) -> Vec<Change<'static>> {
    let aside = &recorder.set_aside;
    let url_key = URL_KEYS.into_iter().find(|key| aside.get(URL_KEY).is_some_and(|own| own == key));
    let url_key = url_key.or(first_key(before, &URL_KEYS)).unwrap_or(client.url_key);
    let mut members = vec![(url_key, remote.url.clone().into())];
    let headers: Map<_, _> =
        remote.headers.iter().map(|(name, value)| (name.clone(), (&**value).into())).collect();
    if let Some(key) = first_key(before, &HEADER_KEYS).or((!headers.is_empty()).then_some(client.headers_key))
    {
        members.push((key, headers.into()));
    }
    members.extend(client.remote_only.iter().filter_map(|key| Some((*key, aside.get(*key)?.clone()))));
    let mut changes = in_place_of("command", members);
    if let Some(key) = first_key(entry, &TYPE_KEYS) {
        let usual = || before[key].as_str().unwrap_or(client.remote_type).into();
        changes.push(Set { key, value: aside.get(key).cloned().unwrap_or_else(usual), after: "" });
    }
    changes.push(Remove("args"));

    let key = CommandForm::of(entry).env_key();
    let mut env = entry[key].as_object().cloned().unwrap_or_default();
    env.retain(|name, _| {
        !name.starts_with(HEADER_VARIABLE) && name != Store::HOME_VARIABLE && name != UNDO_VARIABLE
    });
    changes.push(if env.is_empty() { Remove(key) } else { Set { key, value: env.into(), after: "" } });
    changes
}

/// The first of `members` takes the place and the comments of `old`, and the others follow it.
fn in_place_of(old: &'static str, members: Vec<(&'static str, Value)>) -> Vec<Change<'static>> {
    let mut after = members[0].0;
    let mut changes = vec![Remove(after), Rename(old, after)];
    for (key, value) in members {
        changes.push(Set { key, value, after });
        after = key;
    }
    changes
}

fn first_key(entry: &Value, keys: &[&'static str]) -> Option<&'static str> {
    keys.iter().copied().find(|key| !entry[key].is_null())
}
