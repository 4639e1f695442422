//! A set of texts to search for, which is cheap to add to.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem::Finder;

#[derive(Clone, Default)]
pub(super) struct Needles {
    /// Each text, with its label.
    all: Vec<(Finder<'static>, usize)>,
    /// Each searches for many of the older ones at once, from an index on, and for more than the next
    /// does. So there are few, and a text is built into a new one only a few times.
    groups: Vec<(usize, AhoCorasick)>,
}

impl Needles {
    pub(super) fn add(&mut self, needle: &[u8], label: usize) {
        const MOST_UNGROUPED: usize = 16;
        if needle.is_empty() {
            return;
        }
        self.all.push((Finder::new(needle).into_owned(), label));
        let mut start = self.grouped();
        if self.all.len() - start > MOST_UNGROUPED {
            let length = self.all.len();
            while let Some((from, _)) =
                self.groups.pop_if(|(_, last)| last.patterns_len() <= 2 * (length - start))
            {
                start = from;
            }
            let needles = self.all[start..].iter().map(|(finder, _)| finder.needle());
            let group = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(needles);
            self.groups.extend(group.map(|group| (start, group)));
        }
    }

    fn grouped(&self) -> usize {
        self.groups.last().map_or(0, |(start, group)| start + group.patterns_len())
    }

    /// Where each stands, with its label, in no particular order.
    pub(super) fn find(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, usize)> {
        let grouped = self.groups.iter().flat_map(move |(start, group)| {
            group
                .find_iter(text)
                .map(move |found| (found.range(), self.all[start + found.pattern().as_usize()].1))
        });
        grouped.chain(self.all[self.grouped()..].iter().flat_map(move |(finder, label)| {
            finder.find_iter(text).map(|at| (at..at + finder.needle().len(), *label))
        }))
    }
}
