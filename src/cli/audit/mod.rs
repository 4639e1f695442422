//! `mcpreel audit`

mod token;
mod verify;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use mcpreel_cassettes::audit;

/// Make signing keys and callers' tokens, and check that an audit trail has not been changed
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
    Token(token::Args),
    Verify(verify::Args),
}

pub(super) fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Keygen { file } => keygen(&file),
        Command::Verify(args) => args.report.clone().reporting_errors("audit verify", || verify::run(args)),
        Command::Token(args) => token::run(args),
    }
}

fn keygen(file: &Path) -> anyhow::Result<ExitCode> {
    let public = audit::generate_key(file)?;
    writeln!(io::stdout(), "{} signs, with `--audit --key`; keep it secret", file.display())?;
    writeln!(io::stdout(), "{} checks, with `audit verify --key`; give it to anyone", public.display())?;
    Ok(ExitCode::SUCCESS)
}
