//! The text of a file in JSON with comments, TOML or YAML, and what it says.

use std::{cell::LazyCell, fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, bail};
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use mcpreel_cassettes::text::printable;
use serde_json::{Map, Value};

use crate::files::note_on_odd_space;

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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Toml,
    Yaml,
}

#[derive(Clone)]
pub(super) struct Document {
    text: String,
    format: Format,
    value: Value,
}

impl Document {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Format::Toml,
            Some("yaml" | "yml") => Format::Yaml,
            _ => Format::Json,
        };
        Self::read_as(path, format)
    }

    pub(super) fn read_as(path: &Path, format: Format) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        if bytes.len() as u64 > LARGEST {
            bail!("{} is over 64 MiB, so it is no client's configuration", path.display());
        }
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => {
                Self::parse(text, format).map_err(|error| anyhow!("{}, {error}", path.display()))
            }
            _ => bail!("{} is not in UTF-8; save it in that encoding", path.display()),
        }
    }

    /// An error starts with its line. It does not quote the line, which may hold a secret.
    pub(super) fn parse(text: String, format: Format) -> anyhow::Result<Self> {
        let body = text.trim_start_matches(BOM);
        let value = match format {
            Format::Json => parse_json(body)?,
            Format::Toml => parse_toml(body)?,
            Format::Yaml => parse_yaml(body)?,
        };
        Ok(Self { text, format, value })
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn format(&self) -> Format {
        self.format
    }

    pub(super) fn value(&self) -> &Value {
        &self.value
    }

    pub(super) fn get(&self, place: &[String]) -> Option<&Value> {
        self.value.pointer(&pointer(place))
    }

    /// A change to it does not reach the text.
    pub(super) fn object_mut(&mut self, place: &[String]) -> Option<&mut Map<String, Value>> {
        self.value.pointer_mut(&pointer(place))?.as_object_mut()
    }

    /// For each place, the line of its last key that the file has. The reader of YAML keeps no lines.
    pub(super) fn lines<'a>(&self, places: impl IntoIterator<Item = &'a [String]>) -> Vec<Option<usize>> {
        let body = self.text.trim_start_matches(BOM);
        let toml = LazyCell::new(|| toml_edit::Document::parse(body).ok());
        let json = LazyCell::new(|| parse_to_ast(body, &CollectOptions::default(), &JSONC).ok()?.value);
        let offset = |place| match self.format {
            Format::Json => Some(json_offset(json.as_ref()?, place)),
            Format::Toml => Some(toml_offset(toml.as_ref()?.as_item(), place)),
            Format::Yaml => None,
        };
        places.into_iter().map(|place| Some(line_at(body, offset(place)?))).collect()
    }
}

/// A place as a JSON Pointer, in which a key may also be an index.
pub(super) fn pointer(place: &[String]) -> String {
    place.iter().flat_map(|key| ["/".to_owned(), key.replace('~', "~0").replace('/', "~1")]).collect()
}

fn parse_json(body: &str) -> anyhow::Result<Value> {
    let parsed = parse_to_ast(body, &CollectOptions::default(), &JSONC).map_err(|error| {
        anyhow!("line {}: this is not valid JSON: {}", error.line_display(), error.kind())
    })?;
    if let Some(name) = parsed.value.as_ref().and_then(repeated_key) {
        let line = line_at(body, name.range.start);
        bail!("line {line}: `{}` is given twice; remove one", printable(name.name.as_str()));
    }
    Ok(parsed.value.map_or(Value::Null, Value::from))
}

fn parse_toml(body: &str) -> anyhow::Result<Value> {
    let parsed = toml_edit::Document::parse(body).map_err(|error| {
        let line = line_at(body, error.span().unwrap_or_default().start);
        anyhow!("line {line}: this is not valid TOML: {}", printable(error.message().trim()))
    })?;
    Ok(from_toml(parsed.as_item()))
}

fn parse_yaml(body: &str) -> anyhow::Result<Value> {
    let options = serde_saphyr::options! {
        // As arguments, `no` and `007` are text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // As for the clients that are written in Python.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(body, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let why = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let why = why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why);
        anyhow!("line {line}: this is not valid YAML: {}{}", printable(why), note_on_odd_space(body))
    })
}

fn json_offset(mut value: &ast::Value, place: &[String]) -> usize {
    let mut offset = 0;
    for key in place {
        let Some(member) = value.as_object().and_then(|object| object.get(key)) else { break };
        (offset, value) = (member.range.start, &member.value);
    }
    offset
}

fn toml_offset(mut item: &toml_edit::Item, place: &[String]) -> usize {
    let mut offset = 0;
    for key in place {
        let Some((key, inner)) = item.as_table_like().and_then(|table| table.get_key_value(key)) else {
            break;
        };
        (offset, item) = (key.span().map_or(offset, |span| span.start), inner);
    }
    offset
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
