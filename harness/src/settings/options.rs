//! The options that a test gives, in Python or JavaScript. Each is named after its flag.

use anyhow::{Context, bail};
use mcpreel_cassettes::text::printable;
use serde_json::{Map, Value, json};

use super::{Settings, StubOrigin};

const SINGLE_OPTIONS: [&str; 5] = ["record", "seed", "reuse", "strict", "pace"];
const LIST_OPTIONS: [&str; 7] = ["fault", "stub", "ignore", "bind", "read-only", "redact", "keep"];

impl Settings {
    pub(crate) fn from_options(options: Map<String, Value>, origin: StubOrigin) -> anyhow::Result<Self> {
        let mut settings = Self::default();
        for (name, value) in options.into_iter().filter(|(_, value)| !value.is_null()) {
            let name = if ["read_only", "readOnly"].contains(&&*name) { "read-only".into() } else { name };
            let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
            let value = match (&*name, value) {
                ("var", Value::Object(vars)) => {
                    vars.iter().map(|(name, it)| format!("{name}={}", plain(it))).collect()
                }
                ("var", _) => bail!("the option `var` must map names to values"),
                ("pace", Value::Bool(is_paced)) => u8::from(is_paced).to_string().into(),
                ("pace", factor) => plain(&factor).into(),
                (name, Value::String(one)) if LIST_OPTIONS.contains(&name) => json!([one]),
                (name, value) if LIST_OPTIONS.contains(&name) || SINGLE_OPTIONS.contains(&name) => value,
                (name, _) => {
                    let known = [&LIST_OPTIONS[..], &SINGLE_OPTIONS].concat().join(", ");
                    bail!("there is no option `{}`; there are {known} and var", printable(name))
                }
            };
            let one = serde_json::from_value(json!({&name: value}));
            settings = settings.resolve(None, &one.with_context(|| format!("the option `{name}`"))?);
        }
        settings.read_stubs(origin)?;
        Ok(settings)
    }
}
