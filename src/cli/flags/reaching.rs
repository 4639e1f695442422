//! `SERVER`, wherever a command takes one.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use mcpreel_cassettes::Rule;
use mcpreel_proxy::{Program, Remote, Server};

use crate::settings::Settings;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Server")]
pub(crate) struct Reaching {
    /// Reach the server at an http://, https://, ws:// or wss:// URL
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    url: Option<String>,
    /// Send this header to it. ${VAR} is read from the environment, so that a token stays out of argv
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// The command that starts the server, after --
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Reaching {
    pub(crate) fn is_given(&self) -> bool {
        self.url.is_some() || !self.command.is_empty()
    }

    /// Whatever `${VAR}` brings into a header is a secret, under any name, and goes into `settings`.
    pub(crate) fn server(self, settings: &mut Settings) -> anyhow::Result<Server> {
        ensure!(self.is_given(), "no server is given; end with `-- COMMAND ARGS…`, or use --url URL");
        let Some(url) = &self.url else {
            return Ok(Server::Program(Program { command: self.command, ..Program::default() }));
        };
        Ok(Server::Remote(remote(url, &self.header, self.ca_cert.as_deref(), settings)?))
    }
}

/// A URL with its `--header` and `--ca-cert` flags, and with each `${VAR}` filled in.
pub(super) fn remote(
    url: &str,
    flags: &[String],
    ca_cert: Option<&Path>,
    settings: &mut Settings,
) -> anyhow::Result<Remote> {
    let mut headers = Vec::new();
    for header in flags {
        let (name, value) = header.split_once(':').context("a --header has no colon; write 'Name: value'")?;
        headers.push((name.trim().to_owned(), expand(value.trim(), settings)?));
    }
    let url = expand(url, &mut Settings::default())?;
    Remote::new(&url, &headers, ca_cert.or(settings.ca_cert.as_deref()))
}

fn expand(mut text: &str, settings: &mut Settings) -> anyhow::Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        let (name, after) = rest.split_once('}').context("a `${` in --header or --url has no closing `}`")?;
        let value = std::env::var(name)
            .ok()
            .with_context(|| format!("the environment variable {name} is not set"))?;
        settings.redact.push(Rule::Name(name.to_owned()));
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}
