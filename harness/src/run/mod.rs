//! Runs a whole test command with every configured server recorded or replayed.
//!
//! A [`Suite`] is a configuration, settings and a test command. Each run of it makes a temporary folder of
//! stand-ins, tells each one that the tests start whether it is a server, and serves those that are.

mod attempt;
mod command;
mod identify;
mod report;
mod supervise;
mod usage;

use std::ffi::OsString;

use anyhow::{Context, bail};
use mcpreel_cassettes::{Redaction, text::printable};
pub use report::Report;
pub use supervise::{Ending, Interrupted, in_background, in_foreground};

use crate::{
    Settings,
    config::{Config, Configured},
};

pub struct Suite {
    pub config: Config,
    /// From `mcpreel.yaml`.
    file: Settings,
    pub flags: Settings,
    pub tests: Vec<OsString>,
}

impl Suite {
    pub fn new(file: Settings, flags: Settings, tests: Vec<OsString>) -> anyhow::Result<Self> {
        let config = file.resolve(None, &flags).config;
        let config =
            config.context("say which servers there are, with --config FILE or `config` in mcpreel.yaml")?;
        let suite = Self { config: Config::read(&config)?, file, flags, tests };
        suite.config.check_cassette_names()?;
        for name in suite.file.servers.keys().filter(|name| !suite.config.has_disabled(name)) {
            suite.config.server(name).context("the settings name a server that is not configured")?;
        }
        suite.check_faults()?;
        Ok(suite)
    }

    /// What holds for the run as a whole, or for one server.
    pub fn settings(&self, server: Option<&str>) -> Settings {
        self.file.resolve(server, &self.flags)
    }

    /// The rules of all servers together, for text that belongs to no one of them.
    pub fn redaction(&self) -> Redaction {
        let mut all = self.settings(None).redaction();
        for own in self.file.servers.values() {
            all.redact.extend(own.redact.clone());
            all.keep.extend(own.keep.clone());
            all.vars.extend(own.var.clone());
        }
        all.settings.extend(self.config.servers.iter().flat_map(Configured::settings));
        all
    }

    /// Refuses a fault that could never fire.
    fn check_faults(&self) -> anyhow::Result<()> {
        let of_servers =
            self.config.servers.iter().flat_map(|server| self.settings(Some(&server.name)).fault);
        for fault in of_servers {
            let has_it = |name: &str| fault.is_for(name) && self.settings(Some(name)).fault.contains(&fault);
            let targets: Vec<_> = self.config.servers.iter().filter(|server| has_it(&server.name)).collect();
            let spec = fault.to_string();
            if targets.is_empty() {
                bail!("the fault `{}` selects no server of {}", printable(&spec), self.config.path.display());
            }
            if fault.needs_http() && !targets.iter().any(|server| server.spec.is_http()) {
                bail!(
                    "the fault `{}` needs a server on HTTP; over stdio or WebSocket use error=CODE",
                    printable(&spec)
                );
            }
        }
        Ok(())
    }
}
