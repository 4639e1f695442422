//! The web page for reading cassettes: served live by `view`, or written as one file by `export`.

mod chain;
mod library;
mod routes;

use std::io::Write;

pub(crate) use library::Library;
use mcpreel_cassettes::{audit::PublicKey, text::random_id};
use mcpreel_inspect::read::{Content, Detail, Row, Source, Summary};
pub(crate) use routes::routes;
use serde::Serialize;

/// These become one module, so each may use what those before it export.
const SCRIPT: &str = concat!(
    include_str!("page/format.js"),
    include_str!("page/search.js"),
    include_str!("page/message.js"),
    include_str!("page/source.js"),
    include_str!("page/chart.js"),
    include_str!("page/list.js"),
    include_str!("page/filters.js"),
    include_str!("page/chains.js"),
    include_str!("page/detail.js"),
    include_str!("page/main.js"),
);

/// The page before and after its data. Its policy lets only our own script run, and loads nothing.
fn page() -> (String, String) {
    let page = include_str!("page/index.html")
        .replace("{{nonce}}", &random_id::<16>())
        .replace("/*style*/", include_str!("page/style.css"))
        .replace("/*script*/", SCRIPT);
    let (before, after) = page.split_once("{{data}}").unwrap_or((&page, ""));
    (before.to_owned(), after.to_owned())
}

/// Writes the page with its rows inside, so that it needs no server.
pub(crate) fn write_page(
    sources: &[Source],
    key: Option<PublicKey>,
    rows: impl Iterator<Item = anyhow::Result<(Row, Content)>>,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let mut watches: Vec<_> =
        sources.iter().map(|source| chain::Watch::new(source.clone(), key.clone())).collect();
    let cassettes = chain::standings(&mut watches, u64::MAX);
    let (before, after) = page();
    write!(out, "{before}{{\"cassettes\":{},\"rows\":[", embedded(&cassettes)?)?;
    for (number, row) in rows.enumerate() {
        let (row, content) = row?;
        let pair = (Summary::new(number, &row, &content), Detail::new(&content));
        writeln!(out, "{}{}", if number == 0 { "" } else { "," }, embedded(&pair)?)?;
    }
    Ok(write!(out, "]}}{after}")?)
}

/// JSON that cannot end the element that holds it.
fn embedded(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
