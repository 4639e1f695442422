//! Reads `KIND[=VALUE][,NAME=VALUE]…`.

use std::{str::FromStr, time::Duration};

use mcpreel_cassettes::{Period, Selector, SyntaxError, json::Json, mcp, text::excerpt};
use wildmatch::WildMatch;

use super::{
    Change, Fault, Kind, Malformation, Moment, When,
    kinds::{Answer, Target, Traits},
};

const KINDS: &str = "delay, hang, malformed, exit, disconnect, unavailable, error, tool-error, status, \
                     wrong-id, duplicate, noise, drip and patch";
const SELECTORS: &str = "server, method, tool, when, line, recording, stub, nth, first, every, p and forward";

impl FromStr for Fault {
    type Err = SyntaxError;

    fn from_str(spec: &str) -> Result<Self, SyntaxError> {
        parse(spec.trim())
            .map_err(|why| SyntaxError(format!("the fault `{}` is wrong: {why}", excerpt(spec, 200))))
    }
}

fn parse(spec: &str) -> Result<Fault, String> {
    let mut fields = Fields(split(spec).into_iter().map(name_and_value).collect());
    let (name, value) = fields.0.remove(0);
    let kind = kind(name, value, &mut fields)?;
    let count = |text: &str| text.parse().ok().filter(|&count: &u64| count > 0);
    let when = When {
        server: fields.take("server", "a name or a glob", |glob| Some(WildMatch::new(glob)))?,
        method: fields.take("method", "a method or a glob", |glob| Some(WildMatch::new(glob)))?,
        tool: fields.take("tool", "a tool or a glob", |glob| Some(WildMatch::new(glob)))?,
        condition: fields.take("when", "a JSONPath", Some)?.map(selector).transpose()?,
        line: fields.take("line", "the line of a request in the cassette", |line| line.parse().ok())?,
        recording: fields
            .take("recording", "a digest that sweep has printed", |digest| Some(digest.to_owned()))?,
        stub: fields.take("stub", "a pattern for a stub's name", |glob| Some(WildMatch::new(glob)))?,
        nth: fields.take("nth", "a count from 1", count)?,
        first: fields.take("first", "a count from 1", count)?,
        every: fields.take("every", "a count from 1", count)?,
        probability: fields
            .take("p", "from 0 to 1", |p| p.parse().ok().filter(|p| (0.0..=1.0).contains(p)))?,
    };
    let forward = fields.take("forward", "yes or no", |text| match text {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    })?;
    if let Some((name, value)) = fields.0.first() {
        let hint = if value.is_none() { "a text with a comma needs double quotes, and " } else { "" };
        return Err(format!(
            "`{name}` is given twice or does not apply here; {hint}the selectors are {SELECTORS}"
        ));
    }
    let picks_calls = when.method.is_some()
        || when.tool.is_some()
        || when.condition.is_some()
        || when.line.is_some()
        || when.recording.is_some()
        || when.stub.is_some();
    let Traits { target, answer, .. } = kind.traits();
    if target == Target::Start && (picks_calls || forward.is_some()) {
        return Err(format!("{name} hits the start of the server, not a call; use exit for that"));
    }
    if forward == Some(false) && answer == Answer::Delivered {
        return Err(format!("{name} needs the server's own answer, so it cannot take forward=no"));
    }
    Ok(Fault { spec: spec.to_owned(), forward: forward.unwrap_or(answer != Answer::Unused), kind, when })
}

fn kind(name: &str, value: Option<&str>, fields: &mut Fields) -> Result<Kind, String> {
    let moment = |fields: &mut Fields| {
        let moments = [("before", Moment::Before), ("halfway", Moment::Halfway), ("after", Moment::After)];
        fields
            .take("at", "before, halfway or after", |text| one_of(text, moments))
            .map(|at| at.unwrap_or(Moment::Before))
    };
    let bare = |kind| if value.is_none() { Ok(kind) } else { Err(format!("{name} takes no value")) };
    let needed = |example: &str| format!("{name} needs a value, as in {name}={example}");
    Ok(match name {
        "delay" => {
            let range = read(name, value, "a time such as 2s or 250ms, or a range such as 1s..3s", |text| {
                let (least, most) = text.split_once("..").unwrap_or((text, text));
                Some(duration(least)?..=duration(most)?).filter(|range| !range.is_empty())
            })?;
            Kind::Delay(range.ok_or_else(|| needed("2s"))?)
        }
        "hang" => bare(Kind::Hang)?,
        "malformed" => {
            use Malformation::{Cut, Garbage, Shape, Text, Utf8};
            let ways = [("cut", Cut), ("garbage", Garbage), ("utf8", Utf8), ("shape", Shape), ("text", Text)];
            Kind::Malformed(
                read(name, value, "cut, garbage, utf8, shape or text", |text| one_of(text, ways))?
                    .unwrap_or(Cut),
            )
        }
        "exit" => {
            let code = read(name, value, "a status from 0 to 255", |code| code.parse().ok())?;
            Kind::Exit { code: code.unwrap_or(1), at: moment(fields)? }
        }
        "disconnect" => bare(Kind::Disconnect { at: moment(fields)? })?,
        "unavailable" => bare(Kind::Unavailable)?,
        "error" => Kind::Error {
            code: read(name, value, "a JSON-RPC code such as -32603", |code| code.parse().ok())?
                .unwrap_or(mcp::INTERNAL_ERROR),
            message: fields.take("message", "text", Some)?.unwrap_or("Fault injected by mcpreel").into(),
        },
        "tool-error" => Kind::ToolError(value.unwrap_or("Fault injected by mcpreel").into()),
        "status" => {
            let is_error = |code: &u16| (400..600).contains(code);
            let code = read(name, value, "from 400 to 599", |code| code.parse().ok().filter(is_error))?;
            let retry_after = fields
                .take("retry-after", "whole seconds", |text| text.trim_end_matches('s').parse().ok())?;
            let code = code.ok_or_else(|| needed("503"))?;
            Kind::Status { code, retry_after: retry_after.or((code == 429).then_some(1)) }
        }
        "wrong-id" => bare(Kind::WrongId)?,
        "duplicate" => bare(Kind::Duplicate)?,
        "noise" => Kind::Noise(value.unwrap_or("mcpreel: this line is noise").into()),
        "drip" => Kind::Drip {
            pause: read(name, value, "a time such as 10ms", duration)?.unwrap_or(Duration::from_millis(10)),
            bytes: fields
                .take("bytes", "a count from 1", |text| text.parse().ok().filter(|&bytes| bytes > 0))?
                .unwrap_or(8),
        },
        "patch" => {
            Kind::Patch(selector(value.ok_or_else(|| needed("$.result.tools[0],remove"))?)?, change(fields)?)
        }
        _ => return Err(format!("there is no kind `{name}`; the kinds are {KINDS}")),
    })
}

fn change(fields: &mut Fields) -> Result<Change, String> {
    let is_json = |text: &&str| Json::parse(text.as_bytes()).is_some();
    let set = fields
        .take_raw("set")
        .map(|json| json.filter(is_json).ok_or("set takes JSON; text needs its double quotes"));
    let rename = fields.take("rename", "the new name", Some)?;
    match (set.transpose()?, fields.take_raw("remove"), rename) {
        (Some(json), None, None) => Ok(Change::Set(json.into())),
        (None, Some(None), None) => Ok(Change::Remove),
        (None, None, Some(name)) => Ok(Change::Rename(name.into())),
        _ => Err("patch needs one of set=JSON, remove and rename=NAME after its path".into()),
    }
}

struct Fields<'a>(Vec<(&'a str, Option<&'a str>)>);

impl<'a> Fields<'a> {
    fn take_raw(&mut self, name: &str) -> Option<Option<&'a str>> {
        self.0.iter().position(|(own, _)| *own == name).map(|place| self.0.remove(place).1)
    }

    fn take<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        read(name, self.take_raw(name).map(Option::unwrap_or_default), expected, parse)
    }
}

fn read<'a, T>(
    name: &str,
    value: Option<&'a str>,
    expected: &str,
    parse: impl Fn(&'a str) -> Option<T>,
) -> Result<Option<T>, String> {
    let parse = |text: &'a str| (!text.is_empty()).then(|| parse(text)).flatten();
    value.map(|text| parse(text).ok_or_else(|| format!("{name} must be {expected}"))).transpose()
}

fn selector(path: &str) -> Result<Selector, String> {
    path.parse().map_err(|SyntaxError(why)| why)
}

fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(name, _)| *name == text).map(|(_, choice)| choice)
}

fn duration(text: &str) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(24 * 3600);
    text.trim().parse().ok().map(|Period(time)| time).filter(|time| *time <= LONGEST)
}

fn name_and_value(field: &str) -> (&str, Option<&str>) {
    match field.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some(("set", json)) => ("set", Some(json)),
        Some((name, value)) => (name, Some(unquote(value))),
        None => (field.trim(), None),
    }
}

fn unquote(value: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

/// Splits at the commas that are outside brackets and quotes, so that JSON and JSONPath pass whole.
fn split(spec: &str) -> Vec<&str> {
    let (mut depth, mut quote, mut is_escaped, mut previous) = (0usize, None, false, ',');
    spec.split(|letter| {
        // An apostrophe in the middle of a text opens nothing.
        let may_open = depth > 0 || std::mem::replace(&mut previous, letter) == '=';
        match (quote, letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (letter != open).then_some(open),
            (None, '"' | '\'') if may_open => quote = Some(letter),
            (None, '[' | '(' | '{') => depth += 1,
            (None, ']' | ')' | '}') => depth = depth.saturating_sub(1),
            (None, ',') => return depth == 0,
            _ => {}
        }
        false
    })
    .collect()
}
