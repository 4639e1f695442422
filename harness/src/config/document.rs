//! The text of a file in JSON with comments or in TOML, and what it says.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, bail};
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use mcpreel_cassettes::text::printable;
use serde_json::Value;

const LARGEST: u64 = 64 << 20;
pub(super) const BOM: char = '\u{feff}';

/// Comments and trailing commas, and none of the liberties that no client takes.
pub(super) const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone)]
pub(super) struct Document {
    text: String,
    is_toml: bool,
    value: Value,
}

impl Document {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        Self::read_as(path, path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")))
    }

    pub(super) fn read_as(path: &Path, is_toml: bool) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        if bytes.len() as u64 > LARGEST {
            bail!("{} is over 64 MiB, so it is no client's configuration", path.display());
        }
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => {
                Self::parse(text, is_toml).map_err(|error| anyhow!("{}, {error}", path.display()))
            }
            _ => bail!("{} is not in UTF-8; save it in that encoding", path.display()),
        }
    }

    /// An error starts with its line. It does not quote the line, which may hold a secret.
    pub(super) fn parse(text: String, is_toml: bool) -> anyhow::Result<Self> {
        let body = text.trim_start_matches(BOM);
        let value = if is_toml {
            let parsed = toml_edit::Document::parse(body).map_err(|error| {
                let line = line_at(body, error.span().unwrap_or_default().start);
                anyhow!("line {line}: this is not valid TOML: {}", printable(error.message().trim()))
            })?;
            from_toml(parsed.as_item())
        } else {
            let parsed = parse_to_ast(body, &CollectOptions::default(), &JSONC).map_err(|error| {
                anyhow!("line {}: this is not valid JSON: {}", error.line_display(), error.kind())
            })?;
            if let Some(name) = parsed.value.as_ref().and_then(repeated_key) {
                let line = line_at(body, name.range.start);
                bail!("line {line}: `{}` is given twice; remove one", printable(name.name.as_str()));
            }
            parsed.value.map_or(Value::Null, Value::from)
        };
        Ok(Self { text, is_toml, value })
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn is_toml(&self) -> bool {
        self.is_toml
    }

    pub(super) fn value(&self) -> &Value {
        &self.value
    }

    pub(super) fn get(&self, place: &[String]) -> Option<&Value> {
        place.iter().try_fold(&self.value, |value, key| value.get(key))
    }

    /// The line of the last key of `place` that the file has.
    pub(super) fn line(&self, place: &[String]) -> usize {
        let body = self.text.trim_start_matches(BOM);
        let mut offset = 0;
        if self.is_toml {
            let parsed = toml_edit::Document::parse(body).ok();
            place.iter().try_fold(parsed.as_ref().map(toml_edit::Document::as_item), |item, key| {
                let (key, item) = item?.as_table_like()?.get_key_value(key)?;
                offset = key.span()?.start;
                Some(Some(item))
            });
        } else {
            let parsed = parse_to_ast(body, &CollectOptions::default(), &JSONC).ok();
            place.iter().try_fold(parsed.as_ref().and_then(|parsed| parsed.value.as_ref()), |value, key| {
                let member = value?.as_object()?.get(key)?;
                offset = member.range.start;
                Some(Some(&member.value))
            });
        }
        line_at(body, offset)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Readers take the last of two equal keys and editors the first, so neither can be trusted.
fn repeated_key<'a>(value: &'a ast::Value<'a>) -> Option<&'a ast::ObjectProp<'a>> {
    let mut seen = std::collections::HashSet::new();
    value.as_object()?.properties.iter().find_map(|member| {
        // `"//"` is how plain JSON is given comments.
        let is_repeated = !seen.insert(member.name.as_str()) && !member.name.as_str().starts_with("//");
        if is_repeated { Some(member) } else { repeated_key(&member.value) }
    })
}

fn from_toml(item: &toml_edit::Item) -> Value {
    use toml_edit::{Item, Value as Toml};
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| (key, from_toml(item))).collect();
    }
    match item {
        Item::ArrayOfTables(tables) => tables.iter().map(|table| from_toml(&table.clone().into())).collect(),
        Item::Value(Toml::Array(items)) => items.iter().map(|item| from_toml(&item.clone().into())).collect(),
        Item::Value(Toml::String(text)) => text.value().as_str().into(),
        Item::Value(Toml::Integer(number)) => (*number.value()).into(),
        Item::Value(Toml::Float(number)) => (*number.value()).into(),
        Item::Value(Toml::Boolean(truth)) => (*truth.value()).into(),
        Item::Value(Toml::Datetime(time)) => time.value().to_string().into(),
        _ => Value::Null,
    }
}
