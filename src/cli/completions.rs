//! `mcpreel completions`

use std::{io::Write, process::ExitCode};

use clap::CommandFactory;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel completions bash > ~/.local/share/bash-completion/completions/mcpreel
  mcpreel completions zsh > \"${fpath[1]}/_mcpreel\"
  mcpreel completions fish > ~/.config/fish/completions/mcpreel.fish")]
pub(super) struct Args {
    /// The shell that will run the script
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generators would offer hidden commands too, and panic at a closed pipe.
    let all = super::Command::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("mcpreel").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "mcpreel", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
