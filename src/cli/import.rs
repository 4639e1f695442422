//! `mcpreel import`

use std::{
    io::Write,
    path::{self, PathBuf},
    process::ExitCode,
};

use mcpreel_cassettes::import::import;
use mcpreel_harness::{Settings, files::server_name};
use mcpreel_proxy::tell;

use super::flags::{RedactArgs, SettingsArgs};

/// Convert a recording of mcp-cassette, mcp-recorder or mcp-rec to a cassette
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpreel import old/git.json cassettes/git.jsonl")]
pub(super) struct Args {
    /// The other tool's file; its format is detected
    file: PathBuf,
    /// The cassette to write
    cassette: PathBuf,
    /// Replace the cassette if there is one
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    redaction: RedactArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { file, cassette, overwrite, settings, redaction } = args;
    let name = cassette.display();
    anyhow::ensure!(
        !cassette.is_dir() && !cassette.to_string_lossy().ends_with(path::is_separator),
        "{name} is a folder; name the cassette, as in {}",
        cassette.join(server_name(&file) + ".jsonl").display()
    );
    anyhow::ensure!(
        !file.canonicalize().is_ok_and(|file| cassette.canonicalize().is_ok_and(|it| it == file)),
        "{name} is the file to import, which is never replaced; give the cassette another name"
    );
    let has_content = crate::input::has_content(&cassette);
    anyhow::ensure!(overwrite || !has_content, "{name} exists; replace it with --overwrite");
    let flags = redaction.onto(Settings::default());
    let settings = settings.load()?.resolve(Some(&server_name(&cassette)), &flags);
    let imported = import(&file, &cassette, settings.redaction())?;
    for warning in &imported.warnings {
        tell(format_args!("{}: {warning}", file.display()));
    }
    writeln!(std::io::stdout(), "Imported {imported}; {name} {}", imported.commit)?;
    Ok(ExitCode::SUCCESS)
}
