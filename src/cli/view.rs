//! `mcpreel view`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use mcpreel_cassettes::audit::PublicKey;
use mcpreel_proxy::{Access, Address, Guard, platform::allow_many_files, tell};

use super::flags::read::{FilterArgs, ReadArgs};
use crate::{process::block_on, viewer};

/// Serve a local web page that shows cassettes, and follows them as they are recorded
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpreel view cassettes/\n  mcpreel view logs/ --since 7d --key audit.key.pub"
)]
pub(super) struct Args {
    /// Cassettes, or folders of them, which are merged in time order
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// Serve here, and not on a free port of the loopback interface
    #[arg(long, value_name = "[HOST:]PORT")]
    listen: Option<Address>,
    /// Demand this of every browser, as ?token=. Needed beyond loopback
    #[arg(long, value_name = "TOKEN", env = "MCPREEL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Admit requests that a gateway, such as nginx or Caddy, forwards under this name
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Check the seals of audit files against this public key
    #[arg(long, value_name = "FILE.pub")]
    key: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (finder, key) = (args.read.finder()?, args.key.as_deref().map(PublicKey::load).transpose()?);
    let address = args.listen.unwrap_or_default();
    let and_token = args.token.as_ref().map_or("", |_| ", with ?token=TOKEN after it");
    let guard =
        Guard::new(address, &Access { token: args.token, hosts: args.allow_host, ..Access::default() })?;
    allow_many_files();
    let library =
        viewer::Library::new(Box::new(move || finder.so_far(&args.paths)), args.filter.filter()?, key)?;
    block_on(async {
        let listener = tokio::net::TcpListener::bind(address.0)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        writeln!(io::stdout(), "http://{}/", listener.local_addr()?)?;
        tell(format_args!("open that address in a browser{and_token}; Ctrl-C stops the viewer"));
        axum::serve(listener, viewer::routes(library, guard)).await?;
        Ok(ExitCode::SUCCESS)
    })
}
