//! Writes the files that other programs wait for.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, ensure};
use serde::Serialize;

const CASSETTE_START: &[u8; 11] = b"{\"mcpreel\":";

pub(crate) fn write_json(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write(path, &[serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// A reader sees the old file or the new one, never a part.
pub(crate) fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let mut start = [0; CASSETTE_START.len()];
    let is_cassette =
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    ensure!(
        !is_cassette || start != *CASSETTE_START,
        "{} is a cassette; name another file to write to",
        path.display()
    );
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
