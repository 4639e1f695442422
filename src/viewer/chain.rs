//! The state of a cassette's audit chain, kept up to date as it grows.

use std::{
    fs,
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use mcpreel_cassettes::audit::{ProblemKind, PublicKey, Segment, TrailVerdict, TrailVerifier, is_audit_file};
use mcpreel_inspect::read::Source;
use serde::Serialize;

pub(super) struct Watch {
    pub(super) source: Source,
    key: Option<PublicKey>,
    /// `None` while nothing shows it to be an audit file.
    verifier: Option<TrailVerifier>,
    /// The last finding, and the current file as it was then.
    found: Option<(Stamp, Finding)>,
    /// The closed segments as they were last seen.
    closed: Vec<(Segment, Stamp)>,
}

type Stamp = Option<(u64, SystemTime)>;

/// What the page says of a cassette.
#[derive(Serialize)]
pub(super) struct Standing {
    name: String,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Clone, Serialize)]
struct Finding {
    chain: State,
    label: &'static str,
    facts: Vec<String>,
    breaks: Vec<Break>,
}

/// Where the chain is broken.
#[derive(Clone, Serialize)]
struct Break {
    segment: u64,
    /// `None` if the segment is wrong as a whole.
    line: Option<usize>,
    text: String,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    None,
    Checking,
    Whole,
    Unsealed,
    Broken,
}

impl Standing {
    pub(super) fn is_being_checked(&self) -> bool {
        self.finding.chain == State::Checking
    }
}

/// Checks at most that many more bytes of each.
pub(super) fn standings(watches: &mut [Watch], most: u64) -> Vec<Standing> {
    // Without the folders that all share: an exported page should not tell where its author keeps things.
    let parts = |watch: &Watch| std::path::absolute(&watch.source.path).unwrap_or_default();
    let paths: Vec<PathBuf> = watches.iter().map(parts).collect();
    let shared = paths
        .first()
        .and_then(|first| first.ancestors().skip(1).find(|it| paths.iter().all(|path| path.starts_with(it))));
    let name = |path: &Path| {
        let own = shared.and_then(|shared| path.strip_prefix(shared).ok()).unwrap_or(path).components();
        own.map(Component::as_os_str).map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    };
    watches
        .iter_mut()
        .zip(&paths)
        .map(|(watch, path)| Standing { name: name(path), finding: watch.advance(most) })
        .collect()
}

impl Watch {
    pub(super) fn new(source: Source, key: Option<PublicKey>) -> Self {
        Self { source, key, verifier: None, found: None, closed: Vec::new() }
    }

    pub(super) fn restart(&mut self) {
        (self.verifier, self.found) = (None, None);
    }

    /// Whether a closed segment has been changed or removed, or put where there was none, since the last call.
    pub(super) fn has_changed(&mut self) -> bool {
        if self.verifier.is_none() {
            return false;
        }
        let all = Segment::all(&self.source.path).unwrap_or_default().into_iter();
        let now: Vec<_> = all
            .filter(|it| self.source.numbers().contains(&it.number))
            .map(|it| (it.clone(), stamp(&it.path)))
            .collect();
        let is_same = |((old, old_stamp), (new, new_stamp)): (&(Segment, Stamp), &(Segment, Stamp))| {
            let is_being_packed = !old.is_packed && (new.is_packed || new_stamp.is_none());
            old.number == new.number && (is_being_packed || old_stamp == new_stamp)
        };
        let has_changed = now.len() < self.closed.len() || !self.closed.iter().zip(&now).all(is_same);
        self.closed = now;
        has_changed
    }

    fn advance(&mut self, most: u64) -> Finding {
        let now = stamp(&self.source.path);
        if let Some((_, finding)) =
            self.found.as_ref().filter(|(then, it)| *then == now && it.chain != State::Checking)
        {
            return finding.clone();
        }
        let finding = self
            .check(most)
            .unwrap_or_else(|error| Finding::new(State::Broken, "unreadable", error.to_string()));
        self.found.insert((now, finding)).1.clone()
    }

    fn check(&mut self, most: u64) -> Result<Finding, mcpreel_cassettes::Error> {
        let Source { path, segments, .. } = &self.source;
        let has_closed = || {
            stamp(path).is_none_or(|(length, _)| length == 0)
                && Segment::all(path).is_ok_and(|all| !all.is_empty())
        };
        if self.verifier.is_none() && (is_audit_file(path) || has_closed()) {
            self.verifier = Some(TrailVerifier::new(path, segments.clone(), self.key.clone(), Vec::new()));
            self.has_changed();
        }
        let Some(verifier) = &mut self.verifier else {
            return Ok(match self.key {
                None => {
                    Finding::new(State::None, "no audit chain", "It was recorded without --audit.".into())
                }
                // Whoever gives a key expects a signature, so then its absence is a finding.
                Some(_) => Finding::new(State::Broken, "not signed", "It has no audit chain.".into()),
            });
        };
        if verifier.advance(most)? {
            return Ok(Finding::new(State::Checking, "checking the chain", "This takes a moment.".into()));
        }
        Ok(Finding::of(&verifier.verdict()?, self.key.is_some()))
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok()?;
    Some((file.len(), file.modified().ok()?))
}

impl Finding {
    fn new(chain: State, label: &'static str, fact: String) -> Self {
        Self { chain, label, facts: vec![fact], breaks: Vec::new() }
    }

    fn of(trail: &TrailVerdict, has_key: bool) -> Self {
        let place = |number| if trail.is_rotated() { format!("segment {number}, ") } else { String::new() };
        let (unsealed, broken): (Vec<_>, Vec<_>) =
            trail.problems().partition(|(_, it)| it.kind == ProblemKind::UnsealedTail);
        let mut breaks: Vec<_> = trail
            .gaps
            .iter()
            .map(|gap| Break { segment: gap.segment, line: None, text: gap.message.clone() })
            .collect();
        breaks.extend(broken.iter().map(|(file, problem)| {
            Break {
                segment: file.number,
                line: matches!(
                    problem.kind,
                    ProblemKind::BrokenChain | ProblemKind::BadSeal | ProblemKind::NotChained
                )
                .then_some(problem.line),
                text: format!("{}{problem}", place(file.number)),
            }
        }));
        let last = trail.files.last().map(|file| &file.verdict);
        let signer = last.and_then(|verdict| verdict.signer);
        let (chain, label) = match signer {
            _ if broken.first().is_some_and(|(_, it)| it.kind == ProblemKind::WrongKey) => {
                (State::Broken, "not signed with this key")
            }
            _ if !breaks.is_empty() => (State::Broken, "chain broken"),
            _ if !unsealed.is_empty() => (State::Unsealed, "chain whole, end unsealed"),
            None => (State::Whole, "chain whole, not signed"),
            Some(_) if has_key => (State::Whole, "chain whole, signed"),
            Some(_) => (State::Whole, "chain whole, signer not checked"),
        };
        let mut facts: Vec<_> = breaks.iter().map(|it| it.text.clone()).collect();
        facts.extend(unsealed.iter().map(|(file, problem)| format!("{}{problem}", place(file.number))));
        if let [first, .., last] = &trail.files[..] {
            facts.push(format!("segments {} to {}", first.number, last.number));
        }
        facts.extend(
            trail.removed().map(|it| format!("segments up to {} were removed by --retain", it.through)),
        );
        facts.extend(last.and_then(|verdict| verdict.head).map(|head| format!("head {head}")));
        facts.extend(signer.map(|signer| format!("signer {signer}")));
        for file in &trail.files {
            facts.extend(
                file.verdict.notes(!unsealed.is_empty()).map(|note| format!("{}{note}", place(file.number))),
            );
        }
        Self { chain, label, facts, breaks }
    }
}
