//! Flags that mean the same in every command. Each group adds itself to a [`Settings`].

use std::path::PathBuf;

use mcpreel_cassettes::{Rule, Selector, Var};

use crate::settings::Settings;

#[derive(clap::Args, Clone)]
pub(crate) struct SettingsFile {
    /// Read settings from FILE, and not from the nearest mcpreel.yaml
    #[arg(long, value_name = "FILE", env = "MCPREEL_SETTINGS")]
    pub(crate) settings: Option<PathBuf>,
}

impl SettingsFile {
    pub(crate) fn load(&self) -> anyhow::Result<Settings> {
        Settings::load(self.settings.as_deref())
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Secrets and variables")]
pub(crate) struct Redacting {
    /// Also hide this: a JSONPath, the name of a variable, flag, header or key, or a regular expression
    #[arg(long, value_name = "RULE")]
    redact: Vec<Rule>,
    /// Do not hide this: a JSONPath, a name or a regular expression
    #[arg(long, value_name = "RULE")]
    keep: Vec<Rule>,
    /// Store secrets as they are
    #[arg(long)]
    no_redact: bool,
    /// Name a value that differs between runs, such as a temporary folder, or give a secret's value
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<Var>,
}

impl Redacting {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        let Self { redact, keep, no_redact, var } = self;
        Settings { redact, keep, var, no_redact: no_redact.then_some(true), ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct Ignoring {
    /// Leave out what this JSONPath selects, as in $.params.arguments.timestamp
    #[arg(long, value_name = "PATH")]
    ignore: Vec<Selector>,
}

impl Ignoring {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { ignore: self.ignore, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct Judging {
    /// Also count a response as an error if this JSONPath selects something in it
    #[arg(long, value_name = "PATH")]
    error_when: Vec<Selector>,
}

impl Judging {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { error_when: self.error_when, ..flags }
    }
}
