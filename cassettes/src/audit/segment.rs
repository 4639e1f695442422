//! The files of a trail. `git.jsonl` is being written; `git.000001.2026-03-04.jsonl.gz` was closed.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, civil::Date};
use same_file::Handle;

use super::marks::{Begun, Opening};
use crate::{Error, format::open};

/// A closed segment, as its name describes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    /// The file that the trail is recorded to.
    pub trail: PathBuf,
    pub number: u64,
    pub is_packed: bool,
    pub path: PathBuf,
}

impl Segment {
    pub fn named(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let unpacked = name.strip_suffix(".gz");
        let (rest, date) = unpacked.unwrap_or(name).strip_suffix(".jsonl")?.rsplit_once('.')?;
        let (stem, digits) = rest.rsplit_once('.')?;
        if digits.len() < 6 || date.len() != 10 || date.parse::<Date>().is_err() {
            return None;
        }
        Some(Self {
            trail: path.with_file_name(format!("{stem}.jsonl")),
            number: digits.parse::<u32>().ok().filter(|number| *number > 0)?.into(),
            is_packed: unpacked.is_some(),
            path: path.to_owned(),
        })
    }

    pub(super) fn path_for(trail: &Path, number: u64, started: Timestamp) -> PathBuf {
        trail.with_extension(format!("{number:06}.{}.jsonl", started.strftime("%Y-%m-%d")))
    }

    /// Every closed file of a trail, in order. While a segment is being compressed it has two.
    pub(super) fn files(trail: &Path) -> Result<Vec<Self>, Error> {
        Self::with_suffix(trail, "")
    }

    /// The files that are named like a segment plus `suffix`. Their paths are given without it.
    pub(super) fn with_suffix(trail: &Path, suffix: &str) -> Result<Vec<Self>, Error> {
        let stem = trail.file_stem().unwrap_or_default().to_string_lossy();
        let list = || {
            let mut own = Vec::new();
            for entry in fs::read_dir(folder_of(trail))? {
                let name = entry?.file_name();
                let name = name
                    .to_str()
                    .and_then(|name| name.strip_suffix(suffix))
                    .filter(|name| name.starts_with(&*stem));
                own.extend(
                    name.and_then(|name| Self::named(&trail.with_file_name(name)))
                        .filter(|it| it.trail == trail),
                );
            }
            own.sort();
            Ok(own)
        };
        list().map_err(|cause| Error::Read { path: folder_of(trail).to_owned(), cause })
    }

    /// The closed segments of a trail, in order. One that is there both plain and compressed is given plain.
    pub fn all(trail: &Path) -> Result<Vec<Self>, Error> {
        let mut files = Self::files(trail)?;
        files.dedup_by(|later, earlier| later.path == earlier.path.with_added_extension("gz"));
        Ok(files)
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// An open file of a trail, at its start.
pub struct Opened {
    pub path: PathBuf,
    pub file: File,
    /// As its name has it, or else its first line. A cassette that was never rotated is segment 1.
    pub number: u64,
    /// It has the name of a closed segment.
    pub is_closed: bool,
    pub begun: Option<Begun>,
    /// It has no whole line yet, and so no number of its own.
    is_blank: bool,
}

impl Opened {
    pub fn new(path: &Path) -> Result<Self, Error> {
        let file = open(path)?;
        // Whoever reads the file finds what is wrong with it. A pipe can be read only once.
        let is_regular = file.metadata().is_ok_and(|metadata| metadata.is_file());
        let opening = if is_regular { Opening::of(path, &file).ok() } else { None };
        let (begun, is_blank) = (opening.and_then(Opening::begun), matches!(opening, Some(Opening::Empty)));
        let named = Segment::named(path).map(|segment| segment.number);
        // No name has a higher number, so counting on from any cannot overflow.
        let number = named.or(begun.map(|begun| begun.number.min(u32::MAX.into()))).unwrap_or(1);
        Ok(Self { path: path.to_owned(), file, number, is_closed: named.is_some(), begun, is_blank })
    }
}

/// Finds a trail's segments by their numbers, while recorders rename, compress and remove them.
pub struct Trail {
    path: PathBuf,
    /// As the folder was last listed.
    closed: Vec<Segment>,
}

impl Trail {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), closed: Vec::new() }
    }

    /// The segment with this number, or else the next that is there.
    pub fn open_from(&mut self, number: u64) -> Result<Option<Opened>, Error> {
        if let Some(listed) = self.open_closed(number)?.filter(|listed| listed.number == number) {
            return Ok(Some(listed));
        }
        // Before the folder is listed, so that a rotation in between hides no segment.
        let current = existing(Opened::new(&self.path))?;
        if current.as_ref().is_some_and(|it| it.number == number && !it.is_blank) {
            return Ok(current);
        }
        if !folder_of(&self.path).exists() {
            return Ok(None);
        }
        // A file that is renamed while its folder is being listed may be missed, and is there the second time.
        for _ in 0..2 {
            self.closed = Segment::all(&self.path)?;
            if let Some(closed) = self.open_closed(number)?.filter(|closed| closed.number == number) {
                return Ok(Some(closed));
            }
        }
        let mut current = current.filter(|it| self.closed.is_empty() || !it.is_blank);
        // Whatever its first line says, the file at the trail's path comes after all that were closed.
        if let Some((current, last)) = current.as_mut().zip(self.closed.last())
            && current.number <= last.number
            && is_at(&current.file, &self.path)
        {
            current.number = last.number + 1;
        }
        current.take_if(|it| it.number < number);
        Ok([current, self.open_closed(number)?].into_iter().flatten().min_by_key(|it| it.number))
    }

    fn open_closed(&self, number: u64) -> Result<Option<Opened>, Error> {
        for segment in &self.closed[self.closed.partition_point(|segment| segment.number < number)..] {
            for path in [segment.path.clone(), segment.path.with_added_extension("gz")] {
                if let Some(opened) = existing(Opened::new(&path))? {
                    return Ok(Some(opened));
                }
            }
        }
        Ok(None)
    }
}

pub(super) fn is_at(file: &File, path: &Path) -> bool {
    let own = file.try_clone().and_then(Handle::from_file);
    own.is_ok_and(|own| Handle::from_path(path).is_ok_and(|there| there == own))
}

fn existing(opened: Result<Opened, Error>) -> Result<Option<Opened>, Error> {
    match opened {
        Err(Error::Missing(_)) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Makes the names in a file's folder survive a loss of power.
pub(super) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(&path.canonicalize()?))?.sync_all() } else { Ok(()) }
}
