//! Writes the files that other programs wait for.

use std::{io::Write, path::Path};

use anyhow::Context;
use serde::Serialize;

pub(crate) fn write_json(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write(path, &[serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// A reader sees the old file or the new one, never a part.
pub(crate) fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let replace = || {
        // Such as /dev/stderr, which must not be renamed over.
        if path.exists() && !path.is_file() || path.is_symlink() {
            return std::fs::write(path, content);
        }
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let draft = path.with_added_extension(format!("{}.tmp", mcpreel_cassettes::text::random_id::<4>()));
        let written = std::fs::File::create_new(&draft)?
            .write_all(content)
            .and_then(|()| std::fs::rename(&draft, path));
        written.inspect_err(|_| _ = std::fs::remove_file(&draft))
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
