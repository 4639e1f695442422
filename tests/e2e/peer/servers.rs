//! The servers. They cut text out of a request and never parse it, so that every byte comes back as it was sent.

use std::{env, fs, io, process};

use crate::steps::{append, read_line, say, warn};

/// Answers each request with its params and with how many it has had. It leaves a line in `starts`
/// when it starts, and all that it is sent in `seen`.
pub(crate) fn echo() -> io::Result<()> {
    append("starts", "")?;
    let mut count = 0;
    while let Some(line) = read_line()? {
        append("seen", &line)?;
        if is_request(&line) {
            count += 1;
            answer(id(&line), &format!(r#"{{"n":{count},"echo":{}}}"#, last_field(&line, "params")))?;
        }
    }
    Ok(())
}

/// Takes the requests of a group, up to a line `go`, and answers the last first. Each answer has the
/// next number after `count`, and echoes the arguments.
pub(crate) fn backwards(mut count: u64) -> io::Result<()> {
    let mut held: Vec<(String, String)> = Vec::new();
    while let Some(line) = read_line()? {
        if line == "go" {
            held.drain(..).rev().try_for_each(|(id, result)| answer(&id, &result))?;
        } else {
            count += 1;
            let arguments = last_field(last_field(&line, "params"), "arguments");
            held.push((id(&line).into(), format!(r#"{{"n":{count},"echo":{arguments}}}"#)));
        }
    }
    Ok(())
}

/// Takes each line as [`chat_once`] does. It leaves its process id in `starts`, and on stderr at its end.
pub(crate) fn chat() -> io::Result<()> {
    append("starts", &process::id().to_string())?;
    while let Some(line) = read_line()? {
        chat_once(&line)?;
    }
    warn(&format!("ended {}", process::id()))
}

/// Adds the line to `seen`, and answers a request with its params. `ask` first reports progress and asks the
/// client for its roots, `wait` is never answered, `tell` is followed by a notification, and `die` is fatal.
pub(crate) fn chat_once(line: &str) -> io::Result<()> {
    const WELCOME: &str =
        r#"{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}"#;
    append("seen", line)?;
    if !is_request(line) {
        return Ok(());
    }
    let echo = || answer(id(line), &format!(r#"{{"echo":{}}}"#, last_field(line, "params")));
    match short_field(line, "name") {
        _ if line.contains(r#""initialize""#) => answer(id(line), WELCOME),
        r#""ask""# => {
            let progress =
                format!(r#"{{"progressToken":{},"progress":1}}"#, short_field(line, "progressToken"));
            say(&format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{progress}}}"#))?;
            say(r#"{"jsonrpc":"2.0","id":"roots","method":"roots/list"}"#)?;
            answer(id(line), last_field(&read_line()?.unwrap_or_default(), "result"))
        }
        r#""wait""# => warn(&format!("waiting {}", id(line))),
        r#""die""# => process::exit(3),
        r#""tell""# => {
            echo()?;
            say(r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#)
        }
        _ => echo(),
    }
}

/// Answers with the content of `version`, and exits at the tool `die`. It leaves a line in `started`.
pub(crate) fn versioned() -> io::Result<()> {
    append("started", "")?;
    while let Some(line) = read_line()? {
        if line.contains(r#""die""#) {
            process::exit(3);
        }
        if line.contains(r#""id":"#) {
            let fixed = r#""protocolVersion":"2025-11-25","capabilities":{},"content":[]"#;
            answer(id(&line), &format!(r#"{{{fixed},"v":"{}"}}"#, fs::read_to_string("version")?))?;
        }
    }
    Ok(())
}

/// Answers every line with how it was started, and with how often `write` has been called. It leaves its
/// arguments in `started`, in the folder above its own.
pub(crate) fn introduce(args: &str) -> io::Result<()> {
    append(crate::own_path()?.ancestors().nth(2).unwrap().join("started"), args)?;
    let (flavour, cwd) = (env::var("FLAVOUR").unwrap_or_default(), env::current_dir()?);
    while let Some(line) = read_line()? {
        if line.contains(r#""write""#) {
            append("writes", "x")?;
        }
        let writes = fs::read_to_string("writes").unwrap_or_default().lines().count();
        let text =
            format!("args={args} env={flavour} cwd={} writes={writes}", cwd.file_name().unwrap().display());
        answer("1", &serde_json::json!({"content": [{"type": "text", "text": text}]}).to_string())?;
    }
    Ok(())
}

/// Answers each request at once, except that `wait` is answered when `go` comes, and `fail` with an error.
pub(crate) fn payments() -> io::Result<()> {
    let mut held = String::new();
    while let Some(line) = read_line()? {
        let (id, has) = (id(&line), |word: &str| line.contains(&format!("\"{word}\"")));
        if has("wait") {
            held = id.into();
        } else if has("go") {
            answer(&held, r#"{"waited":true}"#)?;
            answer(id, "{}")?;
        } else if has("fail") {
            say(&format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":1,"message":"Broke"}}}}"#))?;
        } else if has("initialize") {
            answer(id, r#"{"protocolVersion":"2025-11-25","serverInfo":{"name":"own"}}"#)?;
        } else {
            answer(id, "{}")?;
        }
    }
    Ok(())
}

fn answer(id: &str, result: &str) -> io::Result<()> {
    say(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
}

fn is_request(line: &str) -> bool {
    line.split_once(r#""id":"#).is_some_and(|(_, rest)| rest.contains(r#""method":"#))
}

fn id(line: &str) -> &str {
    short_field(line, "id")
}

/// The first value of that name, which holds no comma and no brace.
fn short_field<'a>(object: &'a str, name: &str) -> &'a str {
    after_name(object, name).split([',', '}']).next().unwrap()
}

/// The value of an object's last field.
fn last_field<'a>(object: &'a str, name: &str) -> &'a str {
    after_name(object, name).rsplit_once('}').map_or("null", |(value, _)| value)
}

fn after_name<'a>(object: &'a str, name: &str) -> &'a str {
    object.split_once(&format!("\"{name}\":")).map_or("", |(_, rest)| rest)
}
