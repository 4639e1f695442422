//! A recording that may replace a cassette.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::Staging;
use mcpreel_proxy::tell;

pub(super) struct Replacement {
    cassette: PathBuf,
    staging: Staging,
    /// Under `--state` every process records into this one file, and each clean end commits a copy.
    shared: Option<PathBuf>,
    pub(super) is_spoilt_by_faults: bool,
}

impl Replacement {
    pub(super) fn new(
        cassette: &Path,
        shared: Option<PathBuf>,
        is_spoilt_by_faults: bool,
    ) -> anyhow::Result<Self> {
        let staging = Staging::beside(cassette);
        staging.check()?;
        Ok(Self { cassette: cassette.to_owned(), staging, shared, is_spoilt_by_faults })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.shared.clone().unwrap_or_else(|| self.staging.path().to_owned())
    }

    pub(super) fn settle(&self, trouble: Option<String>) -> anyhow::Result<()> {
        if let Some(shared) = &self.shared {
            let copy = || {
                self.staging.path().parent().map(fs::create_dir_all).transpose()?;
                fs::copy(shared, self.staging.path())
            };
            copy().with_context(|| format!("cannot write {}", self.staging.path().display()))?;
        }
        match (trouble, self.is_spoilt_by_faults) {
            (Some(trouble), _) => tell(format_args!("{trouble}, so {}", self.staging.abandon())),
            (_, true) => tell(format_args!("faults were set, so {}", self.staging.abandon())),
            _ => tell(format_args!("{} {}", self.cassette.display(), self.staging.commit()?)),
        }
        Ok(())
    }
}
