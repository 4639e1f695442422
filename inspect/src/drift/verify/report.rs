//! What `verify` says of one cassette.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use mcpreel_cassettes::text::{count, printable};
use serde::Serialize;

use crate::drift::Changes;

#[derive(Serialize)]
pub struct Skipped {
    pub subject: String,
    pub(super) line: usize,
    pub message: String,
}

#[derive(Serialize)]
pub struct Verified {
    pub cassette: PathBuf,
    pub ok: bool,
    pub updated: bool,
    pub sent: usize,
    #[serde(skip)]
    pub(super) has_skipped_all_tools: bool,
    /// How many answers were compared by shape alone, since a write before them was skipped.
    pub(super) by_shape: usize,
    pub skipped: Vec<Skipped>,
    /// The lines of the calls that have drifted in a way that an update does not write down, and why.
    #[serde(skip)]
    pub unmendable: BTreeMap<usize, &'static str>,
    #[serde(flatten)]
    pub found: Changes,
}

impl Verified {
    /// Each subject and reason once, with how often it came.
    pub fn skips(&self) -> Vec<(&Skipped, usize)> {
        let mut skips = Vec::<(&Skipped, usize)>::new();
        for skipped in &self.skipped {
            match skips
                .iter_mut()
                .find(|(known, _)| known.subject == skipped.subject && known.message == skipped.message)
            {
                Some((_, times)) => *times += 1,
                None => skips.push((skipped, 1)),
            }
        }
        skips
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.found)?;
        for (skipped, times) in self.skips() {
            let times = if times > 1 { format!(" ({times} times)") } else { String::new() };
            writeln!(f, "skipped {}{times}: {}", skipped.subject, printable(&skipped.message))?;
        }
        if self.by_shape > 0 {
            let answers = count(self.by_shape, "answer");
            writeln!(f, "note: after a skipped write, only the fields and types of {answers} were compared")?;
        }
        let (name, sent) = (self.cassette.to_string_lossy(), self.sent);
        let summary = if self.sent == 0 && self.found.changes.is_empty() {
            "nothing was verified".into()
        } else {
            self.found.summary()
        };
        let updated = match (self.updated, self.unmendable.is_empty()) {
            (false, _) => "",
            (true, true) => "; updated",
            (true, false) => "; updated in part",
        };
        let unchecked = if self.has_skipped_all_tools {
            "; no tool was checked: --tool NAME sends one, and --all every one"
        } else {
            ""
        };
        writeln!(
            f,
            "{}: {summary} ({sent} sent, {} skipped){updated}{unchecked}",
            printable(&name),
            self.skipped.len()
        )
    }
}
