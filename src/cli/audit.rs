//! `mcpreel audit keygen` and `mcpreel audit verify`

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use mcpreel_cassettes::{
    audit::{self, Hash, PublicKey, Verdict, Verifier},
    text::{count, printable},
};
use serde::Serialize;

use super::flags::{ReportArgs, read};
use crate::{
    input,
    junit::{case, outcome},
};

/// Make signing keys, and check that an audit file has not been changed
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  mcpreel audit keygen audit.key
  mcpreel record git.jsonl --audit --key audit.key -- mcp-server-git
  mcpreel audit verify git.jsonl --key audit.key.pub")]
pub(super) enum Command {
    /// Write a new Ed25519 private key to FILE, and its public key to FILE.pub
    #[command(after_help = "Examples:
  mcpreel audit keygen audit.key
  mcpreel record git.jsonl --audit --key audit.key -- mcp-server-git")]
    Keygen {
        /// Where the private key goes
        file: PathBuf,
    },
    Verify(Verify),
}

/// Check the chain and the seals of an audit file, and print its head
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpreel audit verify git.jsonl --key audit.key.pub")]
pub(super) struct Verify {
    /// Audit files, or folders of them
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// Require that the seals were signed with the private key of this public key
    #[arg(long, value_name = "FILE.pub")]
    key: Option<PathBuf>,
    /// Require this head, kept from an earlier check, to be in the chain; for several files, give one for each
    #[arg(long, value_name = "HASH")]
    head: Vec<Hash>,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Serialize)]
struct Report {
    cassettes: Vec<Checked>,
    missing_heads: Vec<Hash>,
}

#[derive(Serialize)]
struct Checked {
    cassette: String,
    ok: bool,
    #[serde(flatten)]
    verdict: Verdict,
}

pub(super) fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Keygen { file } => keygen(&file),
        Command::Verify(args) => args.report.clone().cover("audit verify", || verify(args)),
    }
}

fn keygen(file: &Path) -> anyhow::Result<ExitCode> {
    let public = audit::generate_key(file)?;
    writeln!(io::stdout(), "{} signs, with `--audit --key`; keep it secret", file.display())?;
    writeln!(io::stdout(), "{} checks, with `audit verify --key`; give it to anyone", public.display())?;
    Ok(ExitCode::SUCCESS)
}

fn verify(args: Verify) -> anyhow::Result<ExitCode> {
    let key = args.key.as_deref().map(PublicKey::load).transpose()?;
    let paths = input::FolderArgs::default().some_cassettes(&args.paths)?;
    let progress = read::progress(&paths);
    let mut cassettes = Vec::new();
    for path in &paths {
        let mut verifier = Verifier::new(key.clone(), args.head.clone());
        File::open(path)
            .and_then(|file| verifier.read(&mut BufReader::with_capacity(1 << 16, progress.wrap_read(file))))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let verdict = verifier.verdict();
        cassettes.push(Checked {
            cassette: path.display().to_string(),
            ok: verdict.problem.is_none(),
            verdict,
        });
    }
    progress.finish_and_clear();
    let found = cassettes.iter().flat_map(|checked| &checked.verdict.kept_heads).map(|kept| kept.head);
    let mut missing_heads = args.head;
    for found in found {
        missing_heads.retain(|head| *head != found);
    }
    let passed = missing_heads.is_empty() && cassettes.iter().all(|checked| checked.ok);
    let report = Report { cassettes, missing_heads };
    args.report.say(format_args!("{}\n", describe(&report, key.is_some())));
    let chains = report.cassettes.iter().map(|Checked { cassette, verdict, .. }| {
        case(cassette.as_ref(), "chain", outcome(verdict.problem.iter()))
    });
    let heads = report
        .missing_heads
        .iter()
        .map(|head| case("kept heads".as_ref(), head, outcome(["it is not in the chain"].iter())));
    args.report.finish("audit verify", passed, &report, chains.chain(heads))
}

fn describe(report: &Report, has_key: bool) -> String {
    let mut lines = Vec::new();
    for Checked { cassette, verdict, .. } in &report.cassettes {
        let path = printable(cassette);
        lines.push(match &verdict.problem {
            Some(problem) => format!("{path}: FAILED at {problem}"),
            None => {
                let (amount, sessions) = (count(verdict.lines, "line"), count(verdict.sessions, "session"));
                format!("{path}: the chain is whole: {amount}, {sessions}, {}", count(verdict.seals, "seal"))
            }
        });
        let Some(head) = verdict.head else { continue };
        lines.push(format!("  head {head}"));
        lines.push(match &verdict.signer {
            Some(_) if has_key => "  signed with the given key".into(),
            Some(signer) => {
                format!("  signed with the key {signer}; to check that it is yours, give --key FILE.pub")
            }
            None => {
                "  not signed: anyone could have made this chain anew, which only a kept --head shows".into()
            }
        });
        let kept = verdict.kept_heads.iter();
        lines.extend(
            kept.map(|kept| format!("  nothing has changed up to the kept head, at line {}", kept.line)),
        );
        lines.extend(verdict.notes().map(|note| format!("  note: {note}")));
    }
    lines.extend(report.missing_heads.iter().map(|head| {
        format!(
            "FAILED: the kept head {head} is not in the chain: the end was cut off, or the file was replaced"
        )
    }));
    lines.join("\n")
}
