//! All that a process needs to record or play one server, whatever its own environment and folder.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{bail, ensure};
use mcpreel_proxy::{Server, serve_stdio};
use serde::{Deserialize, Serialize};

use super::folder;
use crate::{
    clients::Program,
    job::{Job, Task},
    process::block_on,
    settings::{Mode, Settings},
};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) name: String,
    pub(super) role: Role,
    /// Every path in them is absolute.
    pub(super) settings: Settings,
    /// The environment of the run and of the configuration. The SDKs keep it from their servers, but the
    /// tests may send its secrets.
    pub(super) environment: Vec<(String, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Role {
    /// Appends to this file.
    Record(PathBuf),
    /// In the mode `none` or `new`.
    Replay(PathBuf),
}

impl Assignment {
    /// Without a server, a recording job only reads what other processes have done.
    pub(super) fn job(&self, server: Option<Server>) -> anyhow::Result<Job> {
        let task = match (self.role.clone(), server) {
            (Role::Replay(cassette), server) => Task::Replay(cassette, server),
            (Role::Record(file), Some(server)) => Task::Record(file, server),
            (Role::Record(_), None) => Task::Watch,
        };
        let settings = Settings {
            environment: self.environment.clone(),
            how_to_record: Some("`mcpreel run --record MODE -- TESTS`"),
            ..self.settings.clone()
        };
        Job::new(&self.name, task, &settings)
    }

    pub(super) fn may_record(&self) -> bool {
        matches!(self.role, Role::Record(_)) || self.settings.record == Some(Mode::New)
    }

    /// Serves the client of a stand-in.
    pub(super) fn serve_stdio(&self, program: &Program, run: &Path) -> anyhow::Result<ExitCode> {
        let mut program = mcpreel_proxy::Program::from(program);
        let given =
            |name: &str| program.env.iter().find(|(own, _)| own == name).and_then(|(_, value)| value.clone());
        let outside = folder::environment_without(run, |name| given(name).or_else(|| std::env::var_os(name)));
        program.env.extend(outside.into_iter().map(|(name, value)| (OsString::from(name), value)));
        let job = self.job(Some(Server::Program(program)))?;
        let end = block_on(serve_stdio(&job.pipeline))?;
        ensure!(end.error.is_none(), end.error.unwrap_or_default());
        if self.has_failed(&job) {
            let how = end.exit.map(|code| format!(" with status {code}")).unwrap_or_default();
            bail!("the live server ended by itself{how}; what it printed is in the recording");
        }
        // The verdict is the run's to give, over all processes: this one ends as its server did.
        Ok(end.status().into())
    }

    /// Whether a live server went away, and no fault can have been the cause.
    pub(super) fn has_failed(&self, job: &Job) -> bool {
        matches!(self.role, Role::Record(_))
            && self.settings.fault.is_empty()
            && job.pipeline.trouble().is_some()
    }
}
