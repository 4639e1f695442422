//! The cassettes that `view` follows. They are read when the page asks, so an unwatched viewer is idle.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
};

use mcpreel_cassettes::{audit::PublicKey, text::random_id};
use mcpreel_inspect::read::{Detail, Filter, Index, Merge, Source, Summary};
use mcpreel_proxy::tell;
use serde::Serialize;

use super::chain::{self, Standing, Watch};

/// The most work for one answer, so that a long file fills the page bit by bit.
const MOST_CHANGES: usize = 20_000;
const MOST_BYTES: u64 = 32 << 20;

type Find = Box<dyn Fn() -> anyhow::Result<Vec<Source>> + Send>;

pub(crate) struct Library {
    find: Find,
    filter: Filter,
    key: Option<PublicKey>,
    shelf: Shelf,
}

/// All that is thrown away when a cassette is replaced.
struct Shelf {
    /// Tells a page that its rows are no longer ours.
    edition: String,
    merge: Merge,
    index: Index,
    watches: Vec<Watch>,
    known: HashSet<(PathBuf, u64)>,
    /// The number of each row, as often as it has changed.
    changes: Vec<usize>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct News {
    edition: String,
    rows: Vec<Summary>,
    /// What to ask for next.
    next: usize,
    has_more: bool,
    cassettes: Vec<Standing>,
    warnings: Vec<String>,
}

impl Library {
    pub(crate) fn new(find: Find, filter: Filter, key: Option<PublicKey>) -> anyhow::Result<Self> {
        let mut shelf = Shelf::new(&filter);
        for source in find()? {
            anyhow::ensure!(source.exists(), mcpreel_cassettes::Error::Missing(source.path));
            shelf.add(source, &key)?;
        }
        Ok(Self { find, filter, key, shelf })
    }

    /// The rows that have changed since a page of that edition was told `next`.
    pub(super) fn news(&mut self, edition: &str, next: usize) -> anyhow::Result<News> {
        if !self.shelf.merge.refresh().is_empty() || self.shelf.watches.iter_mut().any(Watch::has_changed) {
            self.shelf = Shelf::new(&self.filter);
        }
        // A line that is not as it was read shows that its file has changed after all.
        self.read_on(edition, next).or_else(|_| {
            self.shelf = Shelf::new(&self.filter);
            self.read_on(edition, next)
        })
    }

    fn read_on(&mut self, edition: &str, next: usize) -> anyhow::Result<News> {
        let shelf = &mut self.shelf;
        let is_new_page = edition != shelf.edition;
        if is_new_page {
            for watch in &mut shelf.watches {
                watch.restart();
            }
        }
        for source in (self.find)()?.into_iter().filter(Source::exists) {
            shelf.add(source, &self.key).unwrap_or_else(|error| shelf.warn(error.to_string()));
        }
        let from = if is_new_page { 0 } else { next.min(shelf.changes.len()) };
        let is_behind = shelf.read_until(from + MOST_CHANGES, &self.filter);
        let next = shelf.changes.len().min(from + MOST_CHANGES);
        let mut rows = Vec::new();
        for number in shelf.changes[from..next].iter().copied().collect::<BTreeSet<_>>() {
            let (row, content) = shelf.index.fetch(number)?;
            rows.push(Summary::new(number, &row, &content));
        }
        let cassettes = chain::standings(&mut shelf.watches, MOST_BYTES);
        let has_more = is_behind || cassettes.iter().any(Standing::is_being_checked);
        Ok(News {
            edition: shelf.edition.clone(),
            rows,
            next,
            has_more,
            cassettes,
            warnings: shelf.warnings.clone(),
        })
    }

    /// `None` if the row is not, or no longer, one of that edition.
    pub(super) fn detail(&mut self, edition: &str, number: usize) -> anyhow::Result<Option<Detail>> {
        if edition != self.shelf.edition || number >= self.shelf.index.rows().len() {
            return Ok(None);
        }
        let (_, content) =
            self.shelf.index.fetch(number).inspect_err(|_| self.shelf = Shelf::new(&self.filter))?;
        Ok(Some(Detail::new(&content)))
    }

    pub(super) fn edition(&self) -> String {
        self.shelf.edition.clone()
    }

    /// The rows that mention `words`, of those that changed from `from` on, and where to go on from.
    pub(super) fn search(&mut self, words: &str, from: usize) -> anyhow::Result<(Vec<usize>, usize)> {
        let Shelf { index, changes, .. } = &mut self.shelf;
        let (words, next) = (words.parse()?, changes.len().min(from.saturating_add(MOST_CHANGES)));
        let mut found = Vec::new();
        for number in changes[from.min(next)..next].iter().copied().collect::<BTreeSet<_>>() {
            if Detail::new(&index.fetch(number)?.1).mentions(&words) {
                found.push(number);
            }
        }
        Ok((found, next))
    }
}

impl Shelf {
    fn new(filter: &Filter) -> Self {
        Self {
            edition: random_id::<8>(),
            merge: Merge::new(filter).following(),
            index: Index::default(),
            watches: Vec::new(),
            known: HashSet::new(),
            changes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn add(&mut self, source: Source, key: &Option<PublicKey>) -> anyhow::Result<()> {
        if !self.known.contains(&source.key()) {
            self.index.add(&source)?;
            self.known.insert(source.key());
            self.watches.push(Watch::new(source.clone(), key.clone()));
            self.merge.add(source);
        }
        Ok(())
    }

    /// Reads until there are that many changes, and says whether more may be waiting.
    fn read_until(&mut self, changes: usize, filter: &Filter) -> bool {
        let (mut bytes, mut is_behind) = (0, true);
        while is_behind && self.changes.len() < changes && bytes < MOST_BYTES {
            match self.merge.next() {
                Some(Ok(entry)) => {
                    bytes += entry.place.span.end - entry.place.span.start;
                    for entry in filter.apply(entry) {
                        self.changes.extend(self.index.take(entry));
                    }
                }
                Some(Err(error)) => self.warn(format!("{error}. Nothing after it is shown.")),
                None => is_behind = false,
            }
        }
        for warning in self.merge.take_warnings() {
            self.warn(warning);
        }
        is_behind || self.changes.len() > changes
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            tell(&warning);
            self.warnings.push(warning);
        }
    }
}
