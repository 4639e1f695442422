//! The tools that a server has listed.

use std::collections::BTreeMap;

use mcpreel_cassettes::{Frame, json::Json};

use crate::Tape;

#[derive(Clone, Default)]
pub struct Listing {
    /// The JSON of each tool, as it was last listed.
    tools: BTreeMap<String, Vec<u8>>,
    /// A last page has been seen, so a tool that is not here does not exist.
    pub(crate) is_whole: bool,
}

impl Listing {
    pub(crate) fn of(tape: &Tape) -> Self {
        let mut listing = Self::default();
        for page in tape.with_method("tools/list").filter_map(|index| tape.response(index).ok()?) {
            listing.add_page(&page);
        }
        listing
    }

    /// Takes an answer to `tools/list`.
    pub(crate) fn add_page(&mut self, page: &Frame) {
        self.tools.extend(page.listed_tools().map(|(name, tool)| (name.into(), tool.bytes().to_vec())));
        self.is_whole |=
            page.result().is_some_and(|result| result.get("tools").is_some()) && page.next_cursor().is_none();
    }

    pub(crate) fn extend(&mut self, newer: Self) {
        self.tools.extend(newer.tools);
        self.is_whole |= newer.is_whole;
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.keys().map(String::as_str)
    }

    pub(super) fn has(&self, tool: &str) -> bool {
        self.tools.contains_key(tool)
    }

    /// `which` is `inputSchema` or `outputSchema`.
    pub(crate) fn schema(&self, tool: &str, which: &str) -> Option<Json<'_>> {
        Json::parse(self.tools.get(tool)?)?.get(which).filter(|schema| schema.is_object())
    }
}
