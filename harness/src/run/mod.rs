//! Runs a whole test command with every server recorded or replayed.
//!
//! A [`Suite`] is settings, a test command and perhaps a configuration. Each run of it makes a temporary folder
//! of stand-ins and hooks, tells each of them whether it has met a server, and serves those that have.

mod command;
mod configured;
mod hooked;
mod identify;
mod report;
mod supervise;
mod usage;

use std::{ffi::OsString, path::PathBuf, process::Command, sync::Arc};

use anyhow::{Context, bail};
pub use hooked::last_stale;
pub(crate) use hooked::{Origin, Played};
use mcpreel_cassettes::{Redaction, text::printable};
pub use report::{Report, Scoped, Verified};
pub use supervise::{Ending, Interrupted, in_background, in_foreground};

use crate::{
    Scoping, Settings,
    config::{Config, Configured},
};

#[derive(Clone)]
pub struct Suite {
    config: Option<Arc<Config>>,
    /// From `mcpreel.yaml`.
    file: Settings,
    /// The file that `--settings` named.
    file_path: Option<PathBuf>,
    pub flags: Settings,
    /// Empty if the tests have started this run themselves.
    tests: Vec<OsString>,
}

impl Suite {
    pub fn new(
        file: Settings,
        file_path: Option<PathBuf>,
        flags: Settings,
        tests: Vec<OsString>,
    ) -> anyhow::Result<Self> {
        let config =
            file.resolve(None, &flags).config.map(|path| Config::read(&path).map(Arc::new)).transpose()?;
        let suite = Self { config, file, file_path, flags, tests };
        suite.config.iter().try_for_each(|config| config.check_cassette_names())?;
        if let Some(config) = suite.unhooked_config() {
            for name in suite.file.servers.keys().filter(|name| !config.has_disabled(name)) {
                config.server(name).context("the settings name a server that is not configured")?;
            }
            suite.check_faults(config)?;
        }
        Ok(suite)
    }

    /// `more` goes on top of the suite's settings. `supervise` starts the tests and waits for them.
    pub async fn run(
        &self,
        more: &Settings,
        supervise: impl AsyncFnOnce(Command) -> anyhow::Result<Ending>,
    ) -> anyhow::Result<Report> {
        match self.unhooked_config() {
            Some(config) => self.run_configured(config, more, supervise).await,
            None => self.run_hooked(more, supervise).await,
        }
    }

    /// The configuration, if it alone says which servers there are.
    fn unhooked_config(&self) -> Option<&Config> {
        let Settings { scope, verifies, only, .. } = self.settings(None);
        self.config.as_deref().filter(|_| scope.is_none() && !verifies && only.is_empty())
    }

    fn scoping(&self) -> Scoping {
        self.flags.scope.or(self.file.scope).unwrap_or(if self.config.is_some() {
            Scoping::Suite
        } else {
            Scoping::Test
        })
    }

    pub fn servers(&self) -> &[Configured] {
        self.config.as_ref().map_or(&[], |config| &config.servers)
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
        all.settings.extend(self.servers().iter().flat_map(Configured::settings));
        all
    }

    /// Refuses a fault that could never fire.
    fn check_faults(&self, config: &Config) -> anyhow::Result<()> {
        let of_servers = config.servers.iter().flat_map(|server| self.settings(Some(&server.name)).fault);
        for fault in of_servers {
            let has_it = |name: &str| fault.is_for(name) && self.settings(Some(name)).fault.contains(&fault);
            let targets: Vec<_> = config.servers.iter().filter(|server| has_it(&server.name)).collect();
            let spec = fault.to_string();
            if targets.is_empty() {
                bail!("the fault `{}` selects no server of {}", printable(&spec), config.path.display());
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
