//! What the commands that compare share.

use std::path::Path;

use anyhow::ensure;
use mcpreel_inspect::drift::{Changes, Impact, Options, Recording};

use crate::{
    cli::{
        flags::{Ignoring, Judging},
        reporting::{case, outcome},
    },
    junit::Case,
    settings::Settings,
};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Comparing")]
pub(super) struct Comparing {
    /// Compare only fields and types, not values
    #[arg(long)]
    shape: bool,
    /// Also count ids and times inside answers
    #[arg(long, conflicts_with = "shape")]
    exact: bool,
    /// Pass if every change is compatible, such as a new tool or field
    #[arg(long)]
    allow_compatible: bool,
    #[command(flatten)]
    ignoring: Ignoring,
    #[command(flatten)]
    judging: Judging,
}

impl Comparing {
    pub(super) fn flags(&self) -> Settings {
        self.judging.clone().onto(self.ignoring.clone().onto(Settings::default()))
    }

    pub(super) fn options(&self, settings: &Settings) -> Options {
        let (ignore, error_when) = (settings.ignore.clone(), settings.error_when.clone());
        Options { shape: self.shape, exact: self.exact, ignore, error_when }
    }

    fn allows(&self, impact: Impact) -> bool {
        self.allow_compatible && impact == Impact::Compatible
    }

    pub(super) fn passes(&self, found: &Changes) -> bool {
        found.changes.iter().all(|change| self.allows(change.impact))
    }

    /// A case for each subject that was compared.
    pub(super) fn cases(&self, cassette: &Path, found: &Changes) -> Vec<Case> {
        let case = |subject: &String| {
            let failures = found.of(subject).filter(|change| !self.allows(change.impact));
            case(cassette, subject, outcome(failures))
        };
        found.compared.iter().map(case).collect()
    }
}

pub(super) fn read(cassette: &Path) -> anyhow::Result<Recording> {
    ensure!(
        !cassette.is_dir(),
        "{} is a folder; give one cassette, such as {}",
        cassette.display(),
        cassette.join("SERVER.jsonl").display()
    );
    let recording = Recording::read(cassette)?;
    recording.torn.iter().for_each(mcpreel_proxy::tell);
    ensure!(!recording.is_empty(), "{} is empty; record it again", cassette.display());
    Ok(recording)
}
