//! `mcpreel audit verify`

use std::{path::PathBuf, process::ExitCode, thread, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use mcpreel_cassettes::{
    Period,
    audit::{FileVerdict, Gap, Hash, ProblemKind, PublicKey, Removed, TrailVerdict, TrailVerifier, Verdict},
    text::{count, printable},
};
use serde::Serialize;

use crate::{
    cli::flags::{ReportArgs, read},
    input::FolderArgs,
    junit::{case, outcome},
};

/// Check the chain, the seals and the segments of an audit trail, and print its head
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel audit verify git.jsonl --key audit.key.pub
  mcpreel audit verify logs/ --key audit.key.pub --open")]
pub(crate) struct Args {
    /// Audit files, or folders of them. In a folder, every segment of each trail must be there
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// Require that the seals were signed with the private key of this public key
    #[arg(long, value_name = "FILE.pub")]
    key: Option<PathBuf>,
    /// Require this head, kept from an earlier check, to be in the chain; for several files, give one for each
    #[arg(long, value_name = "HASH")]
    head: Vec<Hash>,
    /// Pass a trail that is still being written, and say how far it is sealed
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    pub(super) report: ReportArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    cassettes: Vec<CheckedFile<'a>>,
    trails: Vec<CheckedTrail<'a>>,
    missing_heads: &'a [Hash],
}

#[derive(Serialize)]
struct CheckedFile<'a> {
    cassette: String,
    ok: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

#[derive(Serialize)]
struct CheckedTrail<'a> {
    trail: String,
    ok: bool,
    segments: Vec<u64>,
    problems: &'a [Gap],
    head: Option<Hash>,
    sealed: Option<SealedTo>,
    removed: Option<Removed>,
}

#[derive(Serialize)]
struct SealedTo {
    segment: u64,
    line: usize,
    time: Option<Timestamp>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let trails = args.check()?;
    let files = || trails.iter().flat_map(|trail| &trail.files);
    let is_found =
        |head: &Hash| files().flat_map(|file| &file.verdict.kept_heads).any(|kept| kept.head == *head);
    let missing_heads: Vec<_> = args.head.iter().copied().filter(|head| !is_found(head)).collect();
    let mut lines: Vec<_> = trails.iter().flat_map(|trail| args.describe(trail)).collect();
    let or_removed =
        if trails.iter().any(|it| it.removed().is_some()) { ", or --retain has removed it" } else { "" };
    lines.extend(missing_heads.iter().map(|head| {
        format!("FAILED: the kept head {head} is not in the chain: the end was cut off, or the file was replaced{or_removed}")
    }));
    args.report.say(format_args!("{}\n", lines.join("\n")));

    let chains = files().map(|file| case(&file.path, "chain", outcome(file.verdict.problem.iter())));
    let series = trails.iter().filter(|trail| trail.is_rotated() || !trail.gaps.is_empty());
    let series = series.map(|it| case(&it.path, "segments", outcome(it.gaps.iter().map(|gap| &gap.message))));
    let heads = missing_heads
        .iter()
        .map(|head| case("kept heads".as_ref(), head, outcome(["it is not in the chain"].iter())));
    let report = Report {
        cassettes: files().map(CheckedFile::of).collect(),
        trails: trails.iter().map(CheckedTrail::of).collect(),
        missing_heads: &missing_heads,
    };
    let passed = missing_heads.is_empty() && trails.iter().all(TrailVerdict::passes);
    args.report.finish("audit verify", passed, &report, chains.chain(series).chain(heads))
}

impl Args {
    fn check(&self) -> anyhow::Result<Vec<TrailVerdict>> {
        const STEP: u64 = 8 << 20;
        let key = self.key.as_deref().map(PublicKey::load).transpose()?;
        for path in &self.paths {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        self.folders.some_cassettes(&self.paths)?;
        let (trails, mut verdicts) = (self.folders.trails(&self.paths)?, Vec::new());
        let sizes = trails
            .iter()
            .map(|(path, numbers)| read::stored_bytes(path, numbers.as_ref().unwrap_or(&(1..=u64::MAX))));
        let progress = read::bar(sizes.sum());
        for (path, numbers) in trails {
            let before = progress.position();
            let mut verifier = TrailVerifier::new(&path, numbers, key.clone(), self.head.clone());
            let mut read_on = || {
                while verifier.advance(STEP)? {
                    progress.set_position(before + verifier.position());
                }
                verifier.verdict()
            };
            let mut verdict = read_on()?;
            if verdict.gaps.iter().any(|gap| Some(gap.segment) > verdict.files.last().map(|file| file.number))
            {
                // For a moment in each rotation there is no current file.
                thread::sleep(Duration::from_millis(500));
                verdict = read_on()?;
            }
            anyhow::ensure!(
                !verdict.files.is_empty(),
                "{} was removed while it was being checked",
                path.display()
            );
            if self.open {
                verdict.allow_open_end();
            }
            verdicts.push(verdict);
        }
        progress.finish_and_clear();
        Ok(verdicts)
    }

    fn describe(&self, trail: &TrailVerdict) -> Vec<String> {
        let (Some(first), Some(last)) = (trail.files.first(), trail.files.last()) else { return Vec::new() };
        let name = |path: &PathBuf| printable(&path.to_string_lossy()).into_owned();
        let (is_series, total) = (trail.files.len() > 1, |of: fn(&Verdict) -> usize| {
            trail.files.iter().map(|it| of(&it.verdict)).sum()
        });
        let mut lines: Vec<_> =
            trail.gaps.iter().map(|gap| format!("{}: FAILED: {}", name(&trail.path), gap.message)).collect();
        lines.extend(
            trail.problems().map(|(file, problem)| format!("{}: FAILED at {problem}", name(&file.path))),
        );
        if trail.passes() {
            let extent = match is_series {
                true => format!("segments {} to {}", first.number, last.number),
                false => count(last.verdict.sessions, "session"),
            };
            let (amount, seals) = (count(total(|it| it.lines), "line"), count(total(|it| it.seals), "seal"));
            let path = name(if is_series { &trail.path } else { &last.path });
            lines.push(match last.verdict.lines {
                0 => format!("{path}: nothing has been recorded yet"),
                _ => format!("{path}: the chain is whole: {amount}, {extent}, {seals}"),
            });
        } else if last.verdict.problem.as_ref().is_some_and(|it| it.kind == ProblemKind::UnsealedTail) {
            lines.push("  if it is being written, check it with --open".into());
        }
        let is_sound =
            trail.gaps.is_empty() && trail.problems().all(|(_, it)| it.kind == ProblemKind::UnsealedTail);
        let Some(head) = last.verdict.head.filter(|_| is_sound) else { return lines };
        lines.push(format!("  head {head}"));
        lines.push(match &last.verdict.signer {
            Some(_) if trail.sealed().is_none() => "  it names a key, but nothing is signed yet".into(),
            Some(_) if self.key.is_some() => "  signed with the given key".into(),
            Some(signer) => {
                format!("  signed with the key {signer}; to check that it is yours, give --key FILE.pub")
            }
            None => {
                "  not signed: anyone could have made this chain anew, which only a kept --head shows".into()
            }
        });
        let of = |number| if is_series { format!(" of segment {number}") } else { String::new() };
        if self.open {
            lines.push(match trail.sealed() {
                Some((number, sealed)) => {
                    let time = sealed.time.map(|time| format!(", {time:.3}")).unwrap_or_default();
                    format!("  sealed up to line {}{}{time}", sealed.line, of(number))
                }
                None => "  nothing is sealed yet".into(),
            });
        }
        if let Some(Removed { through, before, time, .. }) = trail.removed() {
            let which =
                if through == 1 { "segment 1 was".into() } else { format!("segments 1 to {through} were") };
            let age = Period(time.duration_since(before).unsigned_abs()).exactly();
            lines.push(format!("  {which} removed by --retain {age}, most recently at {time:.0}"));
        }
        for FileVerdict { number, verdict, .. } in &trail.files {
            let kept = verdict.kept_heads.iter().map(|kept| kept.line);
            lines.extend(kept.map(|line| {
                format!("  nothing has changed up to the kept head, at line {line}{}", of(*number))
            }));
            let place = if is_series && *number != last.number {
                format!("in segment {number}, ")
            } else {
                String::new()
            };
            lines.extend(verdict.notes(self.open).map(|note| format!("  note: {place}{note}")));
        }
        if self.open && is_overdue(trail, last) {
            let note = "its last lines have been unsealed for over a minute: its recorder was killed, or this is a copy, or it was cut";
            lines.push(format!("  note: {note}"));
        }
        if !trail.is_whole && trail.is_rotated() {
            let which = if is_series {
                "these are some segments".into()
            } else {
                format!("this is segment {}", last.verdict.segment)
            };
            lines.push(format!("  note: {which} of a trail; give its folder to check that none is missing"));
        }
        lines
    }
}

/// Whether a running recorder would have sealed the end by now.
fn is_overdue(trail: &TrailVerdict, last: &FileVerdict) -> bool {
    let sealed = trail.sealed().map(|(number, sealed)| (number, sealed.line));
    let mut unsealed =
        last.verdict.unclosed.iter().filter(|it| Some((it.segment, it.last_line)) > sealed).peekable();
    unsealed.peek().is_some() && unsealed.all(|session| session.is_overdue())
}

impl<'a> CheckedFile<'a> {
    fn of(FileVerdict { path, verdict, .. }: &'a FileVerdict) -> Self {
        Self { cassette: path.display().to_string(), ok: verdict.problem.is_none(), verdict }
    }
}

impl<'a> CheckedTrail<'a> {
    fn of(trail: &'a TrailVerdict) -> Self {
        Self {
            trail: trail.path.display().to_string(),
            ok: trail.passes(),
            segments: trail.files.iter().map(|file| file.number).collect(),
            problems: &trail.gaps,
            head: trail.files.last().and_then(|file| file.verdict.head),
            sealed: trail.sealed().map(|(segment, it)| SealedTo { segment, line: it.line, time: it.time }),
            removed: trail.removed(),
        }
    }
}
