//! A cassette in memory.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcpreel_cassettes::{Call, Calls, Error, Line, Reader, Side, Torn, mcp};

pub struct Recording {
    pub path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) lines: Vec<Line>,
    /// Of both sides, in the order of their requests.
    pub(super) calls: Vec<Call>,
    pub torn: Vec<Torn>,
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Error::Missing(path.to_owned()),
            _ => Error::Read { path: path.to_owned(), cause },
        })?;
        let mut reader = Reader::new(path, &*bytes);
        let lines = reader.by_ref().collect::<Result<_, _>>()?;
        let torn = reader.torn().to_vec();
        let mut calls = Calls::new(Reader::new(path, &*bytes)).collect::<Result<Vec<_>, _>>()?;
        calls.sort_by_key(|call| call.line);
        Ok(Self { path: path.to_owned(), bytes, lines, calls, torn })
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn client_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.side == Side::Client)
    }

    /// The calls that a program meant to make.
    pub(super) fn real_calls(&self) -> impl Iterator<Item = &Call> {
        self.client_calls().filter(|call| !mcp::is_housekeeping(&call.request.method()))
    }

    pub fn calls_tool(&self, name: &str) -> bool {
        self.client_calls().any(|call| call.request.tool().is_some_and(|tool| tool == name))
    }

    pub fn lists_tools(&self) -> bool {
        self.client_calls().any(|call| call.request.method() == "tools/list" && call.response.is_some())
    }

    /// Whether the file still holds what was read.
    pub fn is_current(&self) -> bool {
        fs::read(&self.path).is_ok_and(|bytes| bytes == self.bytes)
    }
}
