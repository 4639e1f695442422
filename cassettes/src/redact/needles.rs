//! A set of texts to search for, which is cheap to add to.

use std::{ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use foldhash::HashSet;
use memchr::memmem::Finder;

/// Give it every text at hand with [`Self::add`], and then call [`Self::prepare`] before the next search.
#[derive(Clone, Default)]
pub struct Needles {
    /// Each text, with its label.
    all: Vec<(Arc<[u8]>, usize)>,
    distinct: HashSet<Arc<[u8]>>,
    /// Each searches for many of the older ones at once, from an index on, and for more than the next
    /// does. So there are few, and a text is built into a new one only a few times.
    groups: Vec<(usize, AhoCorasick)>,
    /// One for each of the texts after those.
    finders: Vec<Finder<'static>>,
}

impl Needles {
    /// A text that is here already keeps its label.
    pub fn add(&mut self, needle: &[u8], label: usize) {
        if !needle.is_empty() && !self.distinct.contains(needle) {
            let needle = Arc::<[u8]>::from(needle);
            self.distinct.insert(needle.clone());
            self.all.push((needle, label));
        }
    }

    pub fn prepare(&mut self) {
        const MOST_UNGROUPED: usize = 16;
        let (mut start, length) = (self.grouped(), self.all.len());
        if length - start > MOST_UNGROUPED {
            while let Some((from, _)) =
                self.groups.pop_if(|(_, last)| last.patterns_len() <= 2 * (length - start))
            {
                start = from;
            }
            let mut builder = AhoCorasick::builder();
            // The default for a few texts takes far longer to build.
            builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
            let group = builder.build(self.all[start..].iter().map(|(needle, _)| needle));
            self.groups.extend(group.map(|group| (start, group)));
            self.finders.clear();
        }
        let new = &self.all[self.grouped() + self.finders.len()..];
        self.finders.extend(new.iter().map(|(needle, _)| Finder::new(needle).into_owned()));
    }

    fn grouped(&self) -> usize {
        self.groups.last().map_or(0, |(start, group)| start + group.patterns_len())
    }

    /// Where each stands, with its label, in no particular order.
    pub fn find(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, usize)> {
        debug_assert_eq!(self.grouped() + self.finders.len(), self.all.len(), "it has been prepared");
        let grouped = self.groups.iter().flat_map(move |(start, group)| {
            group
                .find_iter(text)
                .map(move |found| (found.range(), self.all[start + found.pattern().as_usize()].1))
        });
        let others = self.finders.iter().zip(&self.all[self.grouped()..]);
        grouped.chain(others.flat_map(move |(finder, (needle, label))| {
            finder.find_iter(text).map(|at| (at..at + needle.len(), *label))
        }))
    }
}
