//! A cassette in memory.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use mcpreel_cassettes::{Call, Calls, Error, Frame, Line, Reader, Side, Torn, mcp, open_unpacked};

pub struct Cassette {
    pub path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) lines: Vec<Line>,
    /// Of both sides, in the order of their requests.
    pub(super) calls: Vec<Call>,
    pub torn: Vec<Torn>,
}

impl Cassette {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        open_unpacked(path)?
            .read_to_end(&mut bytes)
            .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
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

    /// The answered calls that told the client of the server's capabilities.
    pub(super) fn openings(&self) -> impl Iterator<Item = (&Call, &Frame)> {
        let is_opening = |call: &&Call| matches!(&*call.request.method(), "initialize" | "server/discover");
        self.client_calls().filter(is_opening).filter_map(|call| Some((call, call.response.as_ref()?)))
    }

    /// The first such answer that is no error.
    pub(super) fn opening(&self) -> Option<&Frame> {
        self.openings().map(|(_, response)| response).find(|response| response.result().is_some())
    }
}
