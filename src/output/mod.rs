//! Writes files whole: a reader sees the old one or the new one, never a part.

mod protect;

use std::{
    fs::{self, File, Metadata},
    io::Write,
    path::Path,
};

use anyhow::Context;
use mcpreel_cassettes::text::random_id;
pub(crate) use protect::protect;
use serde::Serialize;

use crate::platform;

pub(crate) fn write_json(path: &Path, report: &impl Serialize) -> anyhow::Result<()> {
    write(path, &[serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// Writes a file of our own making, such as a report.
pub(crate) fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    protect(path)?;
    // These must not be renamed over. /dev/stdout may lead to a log, which must not be emptied either.
    if path.exists() && !path.is_file() || path.is_symlink() {
        let is_stream =
            path.parent().is_some_and(|parent| ["/dev", "/dev/fd"].map(Path::new).contains(&parent));
        let file = File::options().write(true).create(true).append(is_stream).truncate(!is_stream).open(path);
        let written = file.and_then(|mut file| file.write_all(content));
        return written.with_context(|| format!("cannot write {}", path.display()));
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
