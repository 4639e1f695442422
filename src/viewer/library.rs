//! The cassettes that `view` follows. They are read when the page asks, so an unwatched viewer is idle.

use std::{collections::BTreeSet, path::PathBuf};

use mcpreel_cassettes::{audit::PublicKey, text::random_id};
use mcpreel_inspect::read::{Detail, Index, Merge, Source, Summary};
use mcpreel_proxy::tell;
use serde::Serialize;

use super::chain::{Standing, State, Watch};

/// The most work for one answer, so that a long file fills the page bit by bit.
const MOST_CHANGES: usize = 20_000;
const MOST_BYTES: u64 = 32 << 20;

type Find = Box<dyn Fn() -> anyhow::Result<Vec<Source>> + Send>;

pub(crate) struct Library {
    find: Find,
    key: Option<PublicKey>,
    shelf: Shelf,
}

/// All that is thrown away when a cassette is replaced.
struct Shelf {
    /// Tells a page that its rows are no longer ours.
    edition: String,
    merge: Merge,
    index: Index,
    watches: Vec<(PathBuf, Watch)>,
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
    pub(crate) fn new(find: Find, key: Option<PublicKey>) -> anyhow::Result<Self> {
        let mut shelf = Shelf::new();
        find()?.into_iter().try_for_each(|source| shelf.add(source, &key))?;
        Ok(Self { find, key, shelf })
    }

    /// The rows that have changed since a page of that edition was told `next`.
    pub(super) fn news(&mut self, edition: &str, next: usize) -> anyhow::Result<News> {
        if !self.shelf.merge.drop_replaced().is_empty() {
            self.shelf = Shelf::new();
        }
        let shelf = &mut self.shelf;
        let is_new_page = edition != shelf.edition;
        if is_new_page {
            for (_, watch) in &mut shelf.watches {
                watch.restart();
            }
        }
        for source in (self.find)()?.into_iter().filter(|source| source.path.exists()) {
            shelf.add(source, &self.key).unwrap_or_else(|error| shelf.warn(error.to_string()));
        }
        let from = if is_new_page { 0 } else { next.min(shelf.changes.len()) };
        let is_behind = shelf.read_until(from + MOST_CHANGES);
        let next = shelf.changes.len().min(from + MOST_CHANGES);
        let mut rows = Vec::new();
        for number in shelf.changes[from..next].iter().copied().collect::<BTreeSet<_>>() {
            match shelf.index.fetch(number) {
                Ok((row, content)) => rows.push(Summary::new(number, &row, &content)),
                Err(error) => {
                    *shelf = Shelf::new();
                    return Err(error.into());
                }
            }
        }
        let cassettes: Vec<_> =
            shelf.watches.iter_mut().map(|(_, watch)| watch.advance(MOST_BYTES)).collect();
        let has_more = is_behind || cassettes.iter().any(|cassette| cassette.chain == State::Checking);
        Ok(News {
            edition: shelf.edition.clone(),
            rows,
            next,
            has_more,
            cassettes,
            warnings: shelf.warnings.clone(),
        })
    }

    pub(super) fn detail(&mut self, number: usize) -> anyhow::Result<Option<Detail>> {
        let index = &mut self.shelf.index;
        let fetched = (number < index.rows().len()).then(|| index.fetch(number)).transpose()?;
        Ok(fetched.map(|(_, content)| Detail::new(&content)))
    }

    /// The rows that mention `words`, of those that changed from `from` on, and where to go on from.
    pub(super) fn search(&mut self, words: &str, from: usize) -> anyhow::Result<(Vec<usize>, usize)> {
        let Shelf { index, changes, .. } = &mut self.shelf;
        let (words, next) = (words.to_lowercase(), changes.len().min(from.saturating_add(MOST_CHANGES)));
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
    fn new() -> Self {
        Self {
            edition: random_id::<8>(),
            merge: Merge::following(),
            index: Index::default(),
            watches: Vec::new(),
            changes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn add(&mut self, source: Source, key: &Option<PublicKey>) -> anyhow::Result<()> {
        if self.watches.iter().all(|(path, _)| *path != source.path) {
            let watch = (source.path.clone(), Watch::new(&source.path, key.clone()));
            self.index.add(self.watches.len(), &source)?;
            self.merge.add(source)?;
            self.watches.push(watch);
        }
        Ok(())
    }

    /// Reads until there are that many changes, and says whether more may be waiting.
    fn read_until(&mut self, changes: usize) -> bool {
        let (limit, mut is_behind) = (self.merge.position() + MOST_BYTES, true);
        while is_behind && self.changes.len() < changes && self.merge.position() < limit {
            match self.merge.next() {
                Some(Ok(entry)) => self.changes.extend(self.index.take(entry)),
                Some(Err(error)) => self.warn(format!("{error}. Nothing after it is shown.")),
                None => is_behind = false,
            }
        }
        for torn in self.merge.take_torn() {
            self.warn(torn.to_string());
        }
        is_behind
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            tell(&warning);
            self.warnings.push(warning);
        }
    }
}
