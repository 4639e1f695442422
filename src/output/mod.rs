//! Writes files whole: a reader sees the old one or the new one, never a part.

mod protect;

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::Context;
use mcpreel_harness::files::replace;
pub(crate) use protect::protect;
use serde::Serialize;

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
        return match file.and_then(|mut file| file.write_all(content)) {
            // The exit status is the command's own, even if the reader has left.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| format!("cannot write {}", path.display())),
        };
    }
    replace(path, content, None)
}
