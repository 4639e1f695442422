//! `SERVER`, wherever a command takes one.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, ensure};
use mcpreel_cassettes::Rule;
use mcpreel_harness::{Settings, config::HEADER_VARIABLE, spec::expand_or_fail};
use mcpreel_proxy::{Program, Remote, Upstream};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerArgs {
    /// Reach the server at an http://, https://, ws:// or wss:// URL. ${VAR} is read from the environment
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    url: Option<String>,
    /// Send this header to it. ${VAR} is read from the environment, so that a token stays out of argv
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// Send the header NAME with the value of the environment variable VAR, as `wrap` writes it
    #[arg(long, value_name = "NAME=VAR", requires = "url")]
    header_env: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// The command that starts the server, after --
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl ServerArgs {
    pub(crate) const MISSING: &str = "no server is given; end with `-- COMMAND ARGS…`, or use --url URL";

    pub(crate) fn is_given(&self) -> bool {
        self.url.is_some() || !self.command.is_empty()
    }

    /// Whatever `${VAR}` brings into a header is a secret, under any name, and goes into `settings`.
    pub(crate) fn upstream(self, settings: &mut Settings) -> anyhow::Result<Upstream> {
        ensure!(self.is_given(), Self::MISSING);
        let Some(url) = &self.url else {
            return Ok(Upstream::Program(Program { command: self.command, ..Program::default() }));
        };
        let mut headers = headers(&self.header, settings)?;
        for flag in &self.header_env {
            let (name, variable) =
                flag.split_once('=').context("a --header-env has no `=`; write NAME=VAR")?;
            let value = env::var(variable).ok();
            let value = value.with_context(|| format!("the environment variable {variable} is not set"))?;
            // `wrap` moves every header into such a variable, also a plain one like `X-Team: a`.
            if !variable.starts_with(HEADER_VARIABLE) {
                settings.redact.push(Rule::Name(variable.into()));
            }
            headers.push((name.to_owned(), value.trim().to_owned()));
        }
        let ca_cert = self.ca_cert.as_deref().or(settings.ca_cert.as_deref());
        Ok(Upstream::Remote(Remote::new(&expand_or_fail(url)?.0, &headers, ca_cert)?))
    }
}

pub(super) fn headers(flags: &[String], settings: &mut Settings) -> anyhow::Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    for header in flags {
        let (name, value) = header.split_once(':').context("a --header has no colon; write 'Name: value'")?;
        let (value, variables) = expand_or_fail(value.trim())?;
        settings.redact.extend(variables.into_iter().map(Rule::Name));
        headers.push((name.trim().to_owned(), value));
    }
    Ok(headers)
}
