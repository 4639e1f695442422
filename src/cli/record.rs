//! `mcpreel record`

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use mcpreel_cassettes::audit::is_audit_file;
use mcpreel_harness::{Server, Settings};
use mcpreel_proxy::tell;

use super::flags::{ServeArgs, ServerArgs, TrailArgs};

/// Stand between a client and a server, and append all that they say to a cassette
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel record git.jsonl -- mcp-server-git
  mcpreel record api.jsonl --listen 8080 --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  mcpreel record logs/git.jsonl --key audit.key --rotate 1d --retain 365d -- mcp-server-git")]
pub(super) struct Args {
    /// The file to append to; it is made if need be
    cassette: PathBuf,
    /// Replace the cassette, once the session has ended cleanly with a call in it
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    serve: ServeArgs,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    audit: TrailArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { cassette, overwrite, serve, server, audit } = args;
    serve.serve(Some(&cassette), audit.onto(Settings::default()), server, |name, settings| {
        ensure!(
            !overwrite || !settings.is_audited(),
            "an audit file is only ever added to, so --audit does not go with --overwrite"
        );
        let is_plain = || crate::input::has_content(&cassette) && !is_audit_file(&cassette);
        if !overwrite && !settings.is_audited() && is_plain() {
            tell(format_args!(
                "appending to {}, whose older answers play first; --overwrite replaces it",
                cassette.display()
            ));
        }
        Server::recorder(name, &cassette, overwrite, settings)
    })
}
