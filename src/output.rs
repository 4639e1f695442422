//! Writes files whole: a reader sees the old one or the new one, never a part.

use std::{
    fs::{self, File, Metadata},
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::{Reader, text::random_id};
use serde::Serialize;

use crate::{clients::Config, platform};

pub(crate) fn write_json(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write(path, &[serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// Writes a file of our own making, such as a report.
pub(crate) fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    protect(path)?;
    // Such as /dev/stderr, which must not be renamed over.
    if path.exists() && !path.is_file() || path.is_symlink() {
        return fs::write(path, content).with_context(|| format!("cannot write {}", path.display()));
    }
    replace(path, content, None)
}

/// A user's own file is made `like` the one that it follows, so that no more people can read it, and is on
/// the disk before it takes that one's place.
pub(crate) fn replace(path: &Path, content: &[u8], like: Option<&Metadata>) -> anyhow::Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", random_id::<4>()));
    let replace = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file =
            like.map_or_else(|| File::create_new(&draft), |like| platform::create_like(&draft, like))?;
        file.write_all(content)?;
        like.map(|_| file.sync_all()).transpose()?;
        drop(file);
        fs::rename(&draft, path)
    };
    replace()
        .inspect_err(|_| _ = fs::remove_file(&draft))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A slip in the name of an output file must not cost a recording, a key or a file that a person wrote.
pub(crate) fn protect(path: &Path) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "{} is a folder; give the name of a file", path.display());
    match path.is_file().then(|| precious(path)).flatten() {
        Some(what) => {
            bail!("{} is {what}, and writing there would destroy it; give another name", path.display())
        }
        None => Ok(()),
    }
}

/// What a file is, if it is of a kind that we read.
fn precious(path: &Path) -> Option<&'static str> {
    const ENOUGH: u64 = 1 << 16;
    let mut start = Vec::new();
    _ = File::open(path).and_then(|file| file.take(ENOUGH).read_to_end(&mut start));
    if start.starts_with(b"{\"mcpreel\":") || matches!(Reader::new(path, &*start).next(), Some(Ok(_))) {
        Some("a cassette")
    } else if start.starts_with(b"-----BEGIN ") {
        Some("a key")
    } else if start.starts_with(b"{\n  \"version\": 1,\n  \"ok\"") {
        // A client may start us for each call, and a long report would take long to parse.
        None
    } else if path.extension().is_some_and(|own| ["yaml", "yml", "toml"].iter().any(|it| own == *it)) {
        Some("a file of settings, a scenario or a contract")
    } else {
        Config::read(path).is_ok().then_some("a client's configuration")
    }
}
