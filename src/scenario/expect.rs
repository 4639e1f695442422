//! What a step may demand of an answer.

use std::{fs, path::Path as FilePath};

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_cassettes::{
    Frame, Selector,
    json::{self, Json},
    text::excerpt,
};
use mcpreel_inspect::drift::{Schema, complaint, first_difference};
use regex::Regex;
use serde_json::Value;

use super::{
    path::{Hide, Path, nothing_at},
    variables::{Variables, plain},
};

const TESTS: &str = "equals, not, contains, matches, schema, file or exists";

pub(super) struct Expectation {
    path: String,
    tests: Vec<Test>,
}

/// Values and the file's name may still hold variables.
enum Test {
    Equals(Value),
    Not(Value),
    Contains(Value),
    Matches(Regex),
    Schema(Schema),
    File(String),
    Exists(bool),
}

impl Expectation {
    /// `known` has a stand-in for each variable that will be there.
    pub(super) fn new(
        path: &str,
        wanted: Value,
        known: &Variables,
        folder: &FilePath,
    ) -> anyhow::Result<Self> {
        Path::new(path, known)?;
        let tests = match wanted {
            Value::Object(tests) if !tests.is_empty() => tests.into_iter().collect(),
            value => vec![("equals".to_owned(), value)],
        };
        let tests = tests.into_iter().map(|(name, value)| {
            if !matches!(&*name, "matches" | "schema") {
                known.fill(&value)?;
            }
            Ok(match (&*name, value) {
                ("equals", value) => Test::Equals(value),
                ("not", value) => Test::Not(value),
                ("contains", value) => Test::Contains(value),
                ("matches", Value::String(pattern)) => Test::Matches(pattern.parse()?),
                ("schema", schema) => Test::Schema(schema.try_into().map_err(|why: String| anyhow!(why))?),
                ("file", Value::String(name)) => {
                    ensure!(
                        name.contains("${") || folder.join(&name).is_file(),
                        "there is no file {}",
                        folder.join(&name).display()
                    );
                    Test::File(name)
                }
                ("exists", Value::Bool(exists)) => Test::Exists(exists),
                ("matches" | "file", _) => bail!("`{name}` takes a string"),
                ("exists", _) => bail!("`exists` is true or false"),
                _ => bail!("`{name}` is none of {TESTS}; to expect an object, put it under `equals`"),
            })
        });
        Ok(Self { path: path.to_owned(), tests: tests.collect::<anyhow::Result<_>>()? })
    }

    pub(super) fn check(
        &self,
        answer: &Frame,
        variables: &Variables,
        folder: &FilePath,
        hide: Hide,
    ) -> anyhow::Result<()> {
        let path = Path::new(&self.path, variables)?;
        let (name, found) = (&path.source, path.find(answer));
        let show = |json: &[u8]| excerpt(&String::from_utf8_lossy(&hide(json)), 200);
        let Some(found) = found.as_deref().and_then(Json::parse) else {
            ensure!(matches!(self.tests[..], [Test::Exists(false)]), "{}", nothing_at(name, answer, hide));
            return Ok(());
        };
        let is = || format!("{name} is {}", show(found.bytes()));
        let equal = |wanted: &[u8], source: &str| {
            if is_same(found, wanted) {
                return Ok(());
            }
            let [shown, other] = [found.bytes(), wanted].map(|side| {
                let hidden = hide(side);
                Json::parse(&hidden)
                    .map(|json| unfolded(json, |json| json.bytes().to_vec()))
                    .unwrap_or_default()
            });
            match first_difference(&shown, &other) {
                Some((within, found, wanted)) => bail!("{name}{within} is {found}, {source} {wanted}"),
                None => bail!("{}, {source} {}", is(), show(wanted)),
            }
        };
        for test in &self.tests {
            let filled = |value| variables.fill(value).map(|value| value.to_string().into_bytes());
            match test {
                Test::Equals(wanted) => equal(&filled(wanted)?, "not")?,
                Test::Not(unwanted) => {
                    ensure!(!is_same(found, &filled(unwanted)?), "{}, which it must not be", is())
                }
                Test::Contains(part) => {
                    let (part, json) = (variables.fill(part)?, filled(part)?);
                    let is_in = match found.as_str() {
                        Some(text) => text.contains(&plain(&part)),
                        None => found.items().any(|item| is_same(item, &json)),
                    };
                    ensure!(is_in, "{}, which does not contain {}", is(), show(&json));
                }
                Test::Matches(pattern) => {
                    ensure!(
                        pattern.is_match(&found.plain_string()),
                        "{}, which does not match {pattern}",
                        is()
                    );
                }
                Test::Schema(schema) => {
                    let violations =
                        |json: Json| schema.violations(&unfolded(json, |json| json.to_value()), name);
                    if let Some(first) = violations(found).into_iter().next() {
                        let hidden = hide(found.bytes());
                        let shown = Json::parse(&hidden).and_then(|json| violations(json).into_iter().next());
                        let (place, why) = shown.unwrap_or((first.0, "it does not fit the schema".into()));
                        bail!("{place}: {why}");
                    }
                }
                Test::File(template) => {
                    let file = folder.join(variables.fill_text(template)?);
                    let content =
                        fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
                    // JSON is compared by meaning, and anything else byte for byte.
                    let json = Json::parse_embedded(&content)
                        .or(Json::parse(&content).filter(|_| !found.is_string()));
                    let wanted = json.map_or_else(|| json::quote(&content), |json| json.bytes().to_vec());
                    equal(&wanted, &format!("but {template} has"))?;
                }
                Test::Exists(wanted) => ensure!(wanted, "{}, and should not be there", is()),
            }
        }
        Ok(())
    }
}

/// Looks at a value, or at the JSON that it holds as text.
fn unfolded<T>(json: Json, look: impl Fn(Json) -> T) -> T {
    look(Json::parse_embedded(&json.plain()).unwrap_or(json))
}

fn is_same(found: Json, wanted: &[u8]) -> bool {
    let canonical = |json| unfolded(json, |json| json.canonical());
    Json::parse(wanted).is_some_and(|wanted| canonical(found) == canonical(wanted))
}

/// Whether, and how, a call should fail.
pub(super) enum Failure {
    None,
    Any,
    Code(i64),
    Saying(Regex),
}

impl Failure {
    pub(super) fn new(wanted: Value) -> anyhow::Result<Self> {
        Ok(match wanted {
            Value::Bool(false) => Self::None,
            Value::Bool(true) => Self::Any,
            Value::String(pattern) => Self::Saying(pattern.parse()?),
            other => Self::Code(
                other.as_i64().context("`error` is true, a JSON-RPC code, or a pattern for the message")?,
            ),
        })
    }

    pub(super) fn check(&self, answer: &Frame, error_when: &[Selector], hide: Hide) -> anyhow::Result<()> {
        let said = || complaint(&Frame::new(hide(&answer.body())));
        let is_as_wanted = match (self, answer.is_error(error_when)) {
            (Self::None, true) => bail!("the call failed: {}", said()),
            (Self::None, false) | (Self::Any, true) => true,
            (_, false) => bail!("the call should have failed, and says: {}", said()),
            (Self::Code(code), true) => answer.error_code() == Some(*code),
            (Self::Saying(pattern), true) => {
                let text = Path::new("text", &Variables::default())?.find(answer);
                text.as_deref()
                    .and_then(Json::parse)
                    .and_then(Json::as_str)
                    .is_some_and(|text| pattern.is_match(&text))
            }
        };
        match self {
            Self::Code(code) if !is_as_wanted => {
                bail!("the call failed, but not with the code {code}: {}", said())
            }
            Self::Saying(pattern) if !is_as_wanted => {
                bail!("the call failed, but not saying {pattern}: {}", said())
            }
            _ => Ok(()),
        }
    }
}
