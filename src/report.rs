//! Writes the files that other programs wait for.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, bail};
use serde::Serialize;

const CASSETTE_START: &[u8] = b"{\"mcpreel\":";

pub(crate) fn write_json(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write(path, &[serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// A reader sees the old file or the new one, never a part.
pub(crate) fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    if !content.starts_with(CASSETTE_START) {
        protect(path)?;
    }
    let replace = || {
        // Such as /dev/stderr, which must not be renamed over.
        if path.exists() && !path.is_file() || path.is_symlink() {
            return std::fs::write(path, content);
        }
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let draft = path.with_added_extension(format!("{}.tmp", mcpreel_cassettes::text::random_id::<4>()));
        let written =
            File::create_new(&draft)?.write_all(content).and_then(|()| std::fs::rename(&draft, path));
        written.inspect_err(|_| _ = std::fs::remove_file(&draft))
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// A slip in the name of an output file must not cost a recording or a key.
pub(crate) fn protect(path: &Path) -> anyhow::Result<()> {
    let mut start = Vec::new();
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    }
    for (beginning, what) in [(CASSETTE_START, "a cassette"), (b"-----BEGIN ", "a key")] {
        if start.starts_with(beginning) {
            bail!("{} is {what}, and writing there would destroy it; give another name", path.display());
        }
    }
    Ok(())
}
