//! Looks back for values that were written before anything showed them to be secrets.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader},
};

use super::Appender;
use crate::{
    Redactor,
    json::{self, Json, Location},
    text::{printable, shell_word},
};

/// Names those of a session's first `lines` that hold what `redactor` knows by now, and the remedy.
pub(super) fn warning(
    appender: &Appender,
    session: &[u8],
    lines: usize,
    redactor: &Redactor,
) -> Option<String> {
    let path = appender.path();
    let file = (lines > 0 && path.is_file()).then(|| File::open(path).ok())??;
    let (mut numbers, mut places) = (Vec::new(), BTreeSet::new());
    for (line, number) in lines_of(session, file).take(lines) {
        let Some(line) = Json::parse(&line).filter(|line| redactor.finds_known(*line)) else { continue };
        numbers.push(number.to_string());
        let message = line.get("client").or(line.get("server"));
        let place = message.filter(|json| json.is_object() && holds_secret(*json, redactor));
        // Outside a message no path reaches, but a pattern for the value does.
        places.insert(
            place.map_or("(VALUE)".into(), |json| locate(json, Location::default(), redactor).to_string()),
        );
    }
    let path = path.to_string_lossy();
    let remedy = if appender.is_audit() {
        "an audit file is never rewritten, so treat that secret as exposed".into()
    } else {
        let flags = places.iter().take(8).map(|place| format!(" --redact {}", shell_word(&printable(place))));
        format!("remove it with `mcpreel tidy {}{}`", shell_word(&path), flags.collect::<String>())
    };
    let plural = if numbers.len() == 1 { "" } else { "s" };
    (!numbers.is_empty()).then(|| {
        format!(
            "{path}, line{plural} {}: a value there proved to be a secret only later; {remedy}",
            numbers.join(", ")
        )
    })
}

/// The events of one session, each with its line's number.
fn lines_of(session: &[u8], file: File) -> impl Iterator<Item = (Vec<u8>, usize)> {
    let mark = [b"\"session\":", session].concat();
    let seal = [b"{", &*mark, b",\"seal\":"].concat();
    BufReader::new(file).split(b'\n').map_while(Result::ok).zip(1..).filter(move |(line, _)| {
        memchr::memmem::find(&line[..line.len().min(mark.len() + 16)], &mark).is_some()
            && !line.starts_with(&seal)
    })
}

fn holds_secret(json: Json, redactor: &Redactor) -> bool {
    redactor.finds_known(Json(&json::object([(Json(b"\"\""), json)])))
}

/// The first value within `json`, which is `at`, that holds a secret.
fn locate(json: Json, at: Location, redactor: &Redactor) -> Location {
    let text = json.text();
    let json = text.as_deref().and_then(Json::parse_embedded).unwrap_or(json);
    let mut children = json.children().filter(|_| at.0.len() < json::MAX_DEPTH);
    let found = children.find(|(.., child)| holds_secret(*child, redactor));
    found.map_or_else(|| at.clone(), |(step, _, child)| locate(child, at.join(step), redactor))
}
