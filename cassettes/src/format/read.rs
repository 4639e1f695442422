//! Reads a cassette line by line, in memory that depends only on its longest line.

use std::{
    fmt,
    fs::File,
    hash::BuildHasher,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::{Buf, Bytes};

use super::{
    MAX_LINE, Unpacked,
    line::{self, BEGINNINGS, Damage},
};
use crate::{Error, Event, Line, Lines, TooLong, frame::BOM, json::Json};

/// A line that a killed writer left unfinished. It is skipped, and the user should hear of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Torn {
    pub path: PathBuf,
    pub line: usize,
    session: Option<String>,
}

impl fmt::Display for Torn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}, line {}: skipped an unfinished line, as a killed recorder leaves",
            self.path.display(),
            self.line
        )
    }
}

pub struct Reader<R> {
    path: PathBuf,
    source: R,
    lines: Lines,
    number: usize,
    offset: u64,
    session: Arc<str>,
    ms: f64,
    torn: Vec<Torn>,
    failed: bool,
    is_closed: bool,
}

/// Opens a cassette for reading.
pub fn open(path: &Path) -> Result<File, Error> {
    if path.is_dir() {
        let why = format!("is a folder; give one cassette, such as {}", path.join("SERVER.jsonl").display());
        return Err(Error::Refused { path: path.to_owned(), why });
    }
    File::open(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Error::Missing(path.to_owned()),
        _ => Error::Read { path: path.to_owned(), cause },
    })
}

/// Opens a cassette that may be compressed, for reading from its start to its end.
pub fn open_unpacked(path: &Path) -> Result<Unpacked, Error> {
    Unpacked::new(open(path)?).map_err(|cause| Error::Read { path: path.to_owned(), cause })
}

pub(super) fn checksum(line: &[u8]) -> u32 {
    foldhash::fast::FixedState::default().hash_one(line) as u32
}

impl Reader<Unpacked> {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self::new(path, open_unpacked(path)?))
    }
}

impl<R: Read> Reader<R> {
    /// `path` names the source in errors.
    pub fn new(path: &Path, source: R) -> Self {
        Self {
            path: path.to_owned(),
            source,
            lines: Lines::new(MAX_LINE),
            number: 0,
            offset: 0,
            session: "".into(),
            ms: 0.0,
            torn: Vec::new(),
            failed: false,
            is_closed: false,
        }
    }

    /// The torn lines that have been passed so far.
    pub fn torn(&self) -> &[Torn] {
        &self.torn
    }

    /// Whether the line that closes a segment has been passed.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn source(&self) -> &R {
        &self.source
    }

    pub fn source_mut(&mut self) -> &mut R {
        &mut self.source
    }

    fn read(&mut self) -> Result<Option<Line>, Error> {
        loop {
            let mut text = match self.lines.read(&mut self.source) {
                Ok(Some(text)) => text,
                Ok(None) => return Ok(None),
                Err(cause) if cause.get_ref().is_some_and(|cause| cause.is::<TooLong>()) => {
                    return Err(
                        self.damaged(self.number + 1, "it is longer than 1 GiB, the most that a line may be")
                    );
                }
                Err(cause) => return Err(Error::Read { path: self.path.clone(), cause }),
            };
            self.number += 1;
            self.offset += text.len() as u64;
            let content = text.strip_prefix(BOM).unwrap_or(&text).trim_ascii_start();
            text.advance(text.len() - content.len());
            let start = self.offset - text.len() as u64;
            text.truncate(text.trim_ascii_end().len());
            if !text.is_empty()
                && let Some(line) = self.interpret(&text, start)?
            {
                return Ok(Some(line));
            }
        }
    }

    fn interpret(&mut self, text: &Bytes, start: u64) -> Result<Option<Line>, Error> {
        let decoded = match line::decode(text) {
            Ok(decoded) => decoded,
            Err(damage) => {
                let whole_from = self.salvage(text, damage)?;
                return whole_from
                    .map_or(Ok(None), |at| self.interpret(&text.slice(at..), start + at as u64));
            }
        };
        self.is_closed |= decoded.closes;
        let starts = matches!(decoded.event, Some(Event::Start(_)));
        match decoded.session {
            Some(session) if *session == *self.session => {}
            Some(session) => (self.session, self.ms) = (session.into(), 0.0),
            None if starts => (self.session, self.ms) = (format!("line{}", self.number).into(), 0.0),
            None => {}
        }
        // A killed writer writes no more, so an unfinished line in a session that goes on is damage.
        if let Some(torn) =
            self.torn.iter().find(|torn| !starts && torn.session.as_deref() == Some(&self.session))
        {
            return Err(
                self.damaged(torn.line, "it is cut short, in the middle of a session; mend or delete it")
            );
        }
        self.ms = decoded.ms.unwrap_or(self.ms);
        let span = start..start + text.len() as u64;
        let (number, session, ms) = (self.number, self.session.clone(), self.ms);
        Ok(decoded.event.map(|event| Line {
            number,
            span,
            checksum: checksum(text),
            session,
            ms,
            event,
            repeat: decoded.repeat,
        }))
    }

    /// Accepts a torn line, and returns where another writer's whole line begins behind it, if one does.
    fn salvage(&mut self, text: &Bytes, damage: Damage) -> Result<Option<usize>, Error> {
        const MOST_TRIES: usize = 64;
        /// How gzip, zstd, xz and zip files begin.
        const COMPRESSED: [&[u8]; 4] = [b"\x1F\x8B", b"\x28\xB5\x2F\xFD", b"\xFD7zXZ", b"PK\x03\x04"];
        let is_ours =
            |text: &[u8]| BEGINNINGS.iter().any(|ours| text.starts_with(ours) || ours.starts_with(text));
        let beginnings =
            BEGINNINGS.iter().flat_map(|ours| memchr::memmem::rfind_iter(text, ours).take(MOST_TRIES));
        // A message may hold an object that begins like a line, but hardly one that has a time too.
        let is_whole = |text: Bytes| {
            line::decode(&text)
                .is_ok_and(|it| it.ms.is_some() || matches!(it.event, None | Some(Event::Start(_))))
        };
        let whole_from = beginnings.filter(|&at| at > 0).find(|&at| is_whole(text.slice(at..)));
        let fragment = text.slice(..whole_from.unwrap_or(text.len()));
        // No line of ours holds a carriage return, so this is many lines and not a part of one.
        if fragment.contains(&b'\r') && whole_from.is_some() {
            return Err(
                self.damaged(self.number, "the file's lines end in CR alone; save it with LF or CRLF")
            );
        }
        if is_ours(&fragment) && (whole_from.is_some() || matches!(damage, Damage::CutShort)) {
            let named =
                fragment.strip_prefix(BEGINNINGS[0]).and_then(|rest| rest.split(|&byte| byte == b',').next());
            let session =
                named.and_then(|name| Some(Json::parse(&[b"\"", name].concat())?.as_str()?.into_owned()));
            self.torn.push(Torn {
                path: self.path.clone(),
                line: self.number,
                session: session.filter(|id| !id.is_empty()),
            });
            return Ok(whole_from);
        }
        let why = match damage {
            Damage::Wrong(why) => why,
            _ if text.starts_with(b"\xFF\xFE")
                || text.starts_with(b"\xFE\xFF")
                || text.starts_with(b"{\0") =>
            {
                "the file is in UTF-16; save it as UTF-8".into()
            }
            _ if self.number == 1 && COMPRESSED.iter().any(|magic| text.starts_with(magic)) => {
                "the file is compressed; unpack it first".into()
            }
            _ if text.starts_with(b"<<<<<<<") => "it is a merge conflict marker; resolve the conflict".into(),
            _ if self.session.is_empty() && self.number <= 2 => {
                "it is not a JSON object on one line, so this is no cassette; \
                 if another tool wrote it, convert it with `mcpreel import`"
                    .into()
            }
            Damage::CutShort => "its JSON ends too soon; each event must be whole, on one line".into(),
            Damage::NotJson { column } => {
                format!("it is not valid JSON at column {column}; mend or delete it")
            }
        };
        Err(self.damaged(self.number, &why))
    }

    fn damaged(&self, line: usize, why: &str) -> Error {
        Error::Damaged { path: self.path.clone(), line, why: why.to_owned() }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Line, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.read().inspect_err(|_| self.failed = true).transpose()
    }
}
