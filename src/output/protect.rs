//! A slip in the name of an output file must not cost a recording, a key or a file that a person wrote.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{bail, ensure};
use mcpreel_cassettes::{Reader, audit::is_audit_file};
use mcpreel_harness::config::top_keys;
use serde::de::IgnoredAny;

pub(crate) fn protect(path: &Path) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "{} is a folder; give the name of a file", path.display());
    match path.is_file().then(|| protected_kind(path)).flatten() {
        Some(what) => {
            bail!("{} is {what}, and writing there would destroy it; give another name", path.display())
        }
        None => Ok(()),
    }
}

/// What a file is, if it is of a kind that we read, however damaged.
fn protected_kind(path: &Path) -> Option<&'static str> {
    const ENOUGH: u64 = 16 << 20;
    let mut bytes = Vec::new();
    _ = File::open(path).and_then(|file| file.take(ENOUGH).read_to_end(&mut bytes));
    let first =
        serde_json::Deserializer::from_slice(&bytes).into_iter::<BTreeMap<String, IgnoredAny>>().next();
    let keys = first.and_then(Result::ok);
    let lists_servers = || match &keys {
        Some(keys) => top_keys().any(|key| keys.contains_key(key)),
        // JSON with comments or with a mistake, unless it is only cut off here.
        None => {
            let text = String::from_utf8_lossy(&bytes);
            (bytes.len() as u64) < ENOUGH
                && text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '/'])
                && top_keys().any(|key| text.contains(&format!("\"{key}\"")))
        }
    };
    let has = |wanted: [&str; 2]| {
        keys.as_ref().is_some_and(|keys| wanted.iter().all(|key| keys.contains_key(*key)))
    };
    // A report, or the lines of `export --format jsonl`.
    if has(["version", "ok"]) || has(["status", "duration_ms"]) {
        None
    } else if bytes.starts_with(b"{\"mcpreel\":")
        || is_audit_file(path)
        || Reader::open(path).is_ok_and(|mut lines| matches!(lines.next(), Some(Ok(_))))
    {
        Some("a cassette")
    } else if bytes.starts_with(b"-----BEGIN ") {
        Some("a key")
    } else if path.extension().is_some_and(|own| ["yaml", "yml", "toml"].iter().any(|it| own == *it)) {
        Some("a file of settings, a scenario or a contract")
    } else {
        lists_servers().then_some("a client's configuration")
    }
}
