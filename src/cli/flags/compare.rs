//! What the commands that compare share.

use std::path::Path;

use mcpreel_harness::Settings;
use mcpreel_inspect::drift::{Changes, Impact, Options};

use super::{ErrorArgs, IgnoreArgs};
use crate::junit::{Case, case, outcome};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Comparing")]
pub(crate) struct StrictnessArgs {
    /// Compare only fields and types, not values
    #[arg(long)]
    shape: bool,
    /// Also count ids and times inside answers
    #[arg(long, conflicts_with = "shape")]
    exact: bool,
    /// Pass if every change is compatible, such as a new tool or field
    #[arg(long)]
    allow_compatible: bool,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Comparing")]
pub(crate) struct CompareArgs {
    #[command(flatten)]
    strictness: StrictnessArgs,
    #[command(flatten)]
    ignore: IgnoreArgs,
    #[command(flatten)]
    errors: ErrorArgs,
}

impl CompareArgs {
    pub(crate) fn flags(&self) -> Settings {
        self.errors.clone().onto(self.ignore.clone().onto(Settings::default()))
    }
}

impl std::ops::Deref for CompareArgs {
    type Target = StrictnessArgs;

    fn deref(&self) -> &StrictnessArgs {
        &self.strictness
    }
}

impl StrictnessArgs {
    pub(crate) fn options(&self, settings: &Settings) -> Options {
        let (ignore, error_when) = (settings.ignore.clone(), settings.error_when.clone());
        Options { shape: self.shape, exact: self.exact, ignore, error_when }
    }

    fn allows(&self, impact: Impact) -> bool {
        self.allow_compatible && impact == Impact::Compatible
    }

    pub(crate) fn passes(&self, found: &Changes) -> bool {
        found.changes.iter().all(|change| self.allows(change.impact))
    }

    /// A case for each subject that was compared.
    pub(crate) fn cases(&self, cassette: &Path, found: &Changes) -> Vec<Case> {
        let case = |subject: &String| {
            let failures = found.of(subject).filter(|change| !self.allows(change.impact));
            case(cassette, subject, outcome(failures))
        };
        found.compared.iter().map(case).collect()
    }
}
