//! `mcpreel audit token`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::ensure;
use mcpreel_cassettes::text::printable;
use mcpreel_harness::files::replace;
use mcpreel_proxy::{Token, tell};

/// Print a new token for a caller of a shared listener, and put its hash into FILE
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel audit token tokens.txt alice
  mcpreel record logs/git.jsonl --audit --listen 8080 --tokens tokens.txt -- mcp-server-git
  mcpreel audit token tokens.txt alice --revoke")]
pub(crate) struct Args {
    /// The file for --tokens; it is made if need be, and a running listener sees each change
    file: PathBuf,
    /// What the trail will call the caller. A token that it had stops working
    name: String,
    /// Let this token reach the control routes too
    #[arg(long)]
    admin: bool,
    /// Take the caller's token away, and make none
    #[arg(long, conflicts_with = "admin")]
    revoke: bool,
}

pub(super) fn run(Args { file, name, admin, revoke }: Args) -> anyhow::Result<ExitCode> {
    let mut lines = if file.exists() || revoke { Token::read_all(&file)? } else { Vec::new() };
    let old = lines.extract_if(.., |(_, token)| token.as_ref().is_some_and(|it| it.name == name));
    let old: Vec<_> = old.filter_map(|(_, token)| token).collect();
    let had_one = !old.is_empty();
    let (shown, path) = (printable(&name), file.display());
    ensure!(had_one || !revoke, "{path} has no token for {shown}");
    let new = if revoke { None } else { Some(Token::issue(&name, admin)?) };
    let lines = lines.iter().map(|(line, _)| line).chain(new.iter().map(|(_, line)| line));
    let text: String = lines.map(|line| format!("{line}\n")).collect();
    replace(&file.canonicalize().unwrap_or(file.clone()), text.as_bytes(), file.metadata().ok().as_ref())?;
    if had_one {
        tell(format_args!("the token that {shown} had no longer works"));
    }
    if let Some((secret, _)) = new {
        if !admin && old.iter().any(|token| token.is_admin) {
            tell("unlike that one, the new token is no administrator's; give --admin if it should be");
        }
        writeln!(io::stdout(), "{secret}")?;
        tell(format_args!(
            "give this token to {shown}; {path} has only its hash, so it cannot be shown again"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
