//! Compresses and removes closed segments. Any recorder may, and may be killed at any point of it.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
    time::Duration,
};

use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;

use super::{
    marks::Removed,
    segment::{Segment, Trail, is_at, sync_folder},
};
use crate::Error;

/// Compresses each closed segment that is still plain, unless another process is at it.
pub(super) fn compress_all(trail: &Path) -> Result<(), Error> {
    let plain = Segment::files(trail)?.into_iter().filter(|it| !it.is_packed).map(|it| it.path);
    // A draft may be left though its segment is done.
    let begun = Segment::with_suffix(trail, ".part")?
        .into_iter()
        .filter(|it| it.is_packed)
        .map(|it| it.path.with_extension(""));
    for plain in plain.chain(begun) {
        let path = plain.with_added_extension("gz");
        compress(&plain, &path).map_err(|cause| Error::Write { path, cause })?;
    }
    Ok(())
}

fn compress(plain: &Path, packed: &Path) -> io::Result<()> {
    let draft_path = packed.with_added_extension("part");
    let draft = File::options().write(true).create(true).truncate(false).open(&draft_path)?;
    // Whoever held the lock before may have finished, and renamed this very file.
    if draft.try_lock().is_err() || !is_at(&draft, &draft_path) {
        return Ok(());
    }
    let write = || {
        let mut source = File::open(plain)?;
        draft.set_len(0)?;
        draft.set_permissions(source.metadata()?.permissions())?;
        let mut encoder = GzEncoder::new(BufWriter::new(&draft), Compression::new(3));
        io::copy(&mut source, &mut encoder)?;
        encoder.finish()?.flush()?;
        draft.sync_all()
    };
    match write() {
        Ok(()) => {
            fs::rename(&draft_path, packed)?;
            sync_folder(packed)?;
            remove(plain)
        }
        Err(error) => {
            remove(&draft_path)?;
            if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
        }
    }
}

/// The line that says which segments are too old to keep, if any are. A segment's age is in the first line
/// of the next, so only the first lines of the oldest are read.
pub(super) fn expired(trail: &Path, retain: Duration, time: Timestamp) -> Result<Option<Removed>, Error> {
    let (Some(oldest), Ok(before)) = (Segment::all(trail)?.into_iter().next(), time.checked_sub(retain))
    else {
        return Ok(None);
    };
    let (mut segments, mut number, mut removed) = (Trail::new(trail), oldest.number, None);
    while let Some(next) = segments.open_from(number + 1)?
        && let Some(begun) = next.begun.filter(|it| it.number == next.number && it.after <= before)
    {
        number = next.number;
        removed = Some(Removed { through: number - 1, head: begun.previous, before, time });
    }
    Ok(removed)
}

/// The oldest goes first, so that what is left has no gap.
pub(super) fn remove_through(trail: &Path, number: u64) -> Result<(), Error> {
    for Segment { path, .. } in Segment::files(trail)?.into_iter().filter(|it| it.number <= number) {
        remove(&path).map_err(|cause| Error::Write { path, cause })?;
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
