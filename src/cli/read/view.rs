//! `mcpreel view`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use mcpreel_cassettes::audit::PublicKey;
use mcpreel_proxy::tell;

use super::input::Reading;
use crate::{cli::block_on, viewer};

/// Serve a local web page that shows cassettes, and follows them as they are recorded
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpreel view cassettes/")]
pub(in crate::cli) struct Args {
    /// Cassettes, or folders of them, which are merged in time order
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// Serve here, and not on a free port of the loopback interface
    #[arg(long, value_name = "[HOST:]PORT", default_value = "0", hide_default_value = true)]
    listen: u16,
    /// Check the seals of audit files against this public key
    #[arg(long, value_name = "FILE.pub")]
    key: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (finder, key) = (args.reading.finder()?, args.key.as_deref().map(PublicKey::load).transpose()?);
    let library = viewer::Library::new(Box::new(move || finder.so_far(&args.paths)), key)?;
    block_on(async {
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", args.listen)).await?;
        writeln!(io::stdout(), "http://{}/", listener.local_addr()?)?;
        tell("open that address in a browser; Ctrl-C stops the viewer");
        axum::serve(listener, viewer::routes(library)).await?;
        Ok(ExitCode::SUCCESS)
    })
}
