//! Commits or abandons a recording that is to replace a cassette. Every command comes through here.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::{Staging, text::shell_word};
use mcpreel_proxy::tell;

use crate::mode::Contents;

/// It holds no file open, so it can wait for the end of a long run. Settle or discard it once every
/// session has ended.
#[derive(Clone)]
pub struct Recording {
    pub(crate) cassette: PathBuf,
    pub(crate) staging: Staging,
    /// Where sessions record if not beside the cassette: a scope's draft, or the file under `--state`. A copy is committed.
    pub(crate) shared: Option<PathBuf>,
    /// Faults were set that later runs will not have, so the client may not have made its usual calls.
    pub(crate) is_distorted: bool,
    /// A whole suite has ended, so a probe alone is all that its client will say.
    pub(crate) is_of_suite: bool,
    /// A test needs a cassette whatever it said, and keeps only its last failure.
    pub(crate) is_of_test: bool,
}

impl Recording {
    /// The file that sessions append to.
    pub(crate) fn path(&self) -> &Path {
        self.shared.as_deref().unwrap_or(self.staging.path())
    }

    /// Commits it, unless there was `trouble`. Returns a sentence that says what became of it.
    pub(crate) fn settle(&self, trouble: Option<&str>) -> anyhow::Result<String> {
        let staged = self.staging.path();
        self.stage_shared()?;
        let failed = Staging::tagged(&self.cassette, "failed");
        if let Some(why) = trouble.or(self.is_distorted.then_some("faults were set")) {
            if !self.is_of_test || !staged.exists() {
                return Ok(format!("{why}, so {}", self.staging.abandon()));
            }
            fs::rename(staged, failed.path()).with_context(|| cannot_write(failed.path()))?;
            return Ok(format!("{why}, so {}", failed.abandon()));
        }
        let is_needed = self.is_of_test || (self.is_of_suite && Contents::of(staged) == Contents::NoCall);
        let commit = match is_needed && !self.cassette.exists() {
            true => self.staging.commit_as_it_is(),
            false => self.staging.commit(),
        };
        let commit = commit.map_err(|error| anyhow::anyhow!("{error}; {}", self.staging.abandon()))?;
        if self.is_of_test {
            failed.discard();
        }
        Ok(format!("{} {commit}", self.cassette.display()))
    }

    /// Commits whatever it holds, unless the cassette says the same and `must_replace` is false.
    #[cfg(feature = "suites")]
    pub(crate) fn keep(&self, must_replace: bool) -> anyhow::Result<mcpreel_cassettes::Commit> {
        let keep = || {
            self.stage_shared()?;
            mcpreel_cassettes::hide_late_secrets(self.staging.path())?;
            if !must_replace && self.staging.is_like_cassette() {
                return Ok(mcpreel_cassettes::Commit::Unchanged);
            }
            Ok(self.staging.commit_as_it_is()?)
        };
        let commit = keep();
        self.staging.discard();
        commit
    }

    fn stage_shared(&self) -> anyhow::Result<()> {
        let staged = self.staging.path();
        if let Some(shared) = self.shared.as_ref().filter(|shared| shared.exists()) {
            let copied =
                fs::create_dir_all(staged.with_file_name("")).and_then(|()| fs::copy(shared, staged));
            copied.with_context(|| cannot_write(staged))?;
        }
        Ok(())
    }

    /// For a server that no client used.
    pub(crate) fn discard(&self) {
        self.staging.discard();
        if self.is_of_test {
            _ = fs::remove_dir(self.staging.path().with_file_name(""));
        }
    }

    /// Whether calls went to the live server, and it answered none of them.
    #[cfg(feature = "suites")]
    pub(crate) fn was_never_answered(&self) -> bool {
        use mcpreel_cassettes::{Calls, Reader, Side};
        let Ok(reader) = Reader::open(self.path()) else { return false };
        let mut calls = Calls::new(reader).flatten().filter(|call| call.side == Side::Client).peekable();
        calls.peek().is_some() && calls.all(|call| call.response.is_none())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Some clients kill each server, so that its recording is never committed. `commits` makes up for that.
pub(crate) fn recover(cassette: &Path, commits: bool) -> anyhow::Result<()> {
    let Some(left) = Staging::left_by_kill(cassette) else { return Ok(()) };
    let [cassette_name, left_name] =
        [cassette, left.path()].map(|path| shell_word(&path.to_string_lossy()).into_owned());
    if commits {
        tell(format_args!("{cassette_name} {}, from what a killed recorder left", left.commit()?));
    } else {
        tell(format_args!(
            "a recorder was killed, as some clients do; keep what it recorded with `mv {left_name} {cassette_name}`"
        ));
    }
    Ok(())
}
