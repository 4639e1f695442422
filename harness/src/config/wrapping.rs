//! Decides what `wrap` and `wrap --undo` make of a file, and writes it.
//!
//! The backup is always the file with no server wrapped. As long as the file is just the backup with
//! recorders put in, every change starts again from the backup, which restores it byte for byte.
//! Once somebody has edited the file, the entries are changed where they stand.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, bail};
use serde_json::Value;

use super::{Config, Configured, Document, Recorder, document::Format};
use crate::files;

/// The recorder in front of each server that has one.
pub type Recorders = BTreeMap<String, Recorder>;

/// A file's next text, not yet written.
pub struct Rewrite<'a> {
    config: &'a Config,
    next: Document,
    /// `None` once nothing is wrapped.
    backup: Option<Document>,
}

impl Config {
    pub fn recorders(&self) -> Recorders {
        self.entries().filter_map(|server| Some((server.name.clone(), server.recorder.clone()?))).collect()
    }

    /// Refuses YAML, which no library that we have can edit with its comments and layout kept.
    pub fn check_editable(&self) -> anyhow::Result<()> {
        if self.document.format() == Format::Yaml {
            bail!(
                "{} is YAML, which `wrap` cannot edit; to record a server, put \
                 `mcpreel record CASSETTE --` in front of its command yourself",
                self.path.display()
            );
        }
        Ok(())
    }

    pub fn backup_path(&self) -> PathBuf {
        self.path.with_added_extension("mcpreel-backup")
    }

    /// The file with exactly these recorders in it.
    pub fn rewrite(&self, wanted: &Recorders) -> anyhow::Result<Rewrite<'_>> {
        self.check_editable()?;
        let backup = Document::read_as(&self.backup_path(), self.document.format()).ok();
        let backup = backup.map(|backup| Self::of(&self.path, backup));
        let before = backup.as_ref().map(|backup| &backup.document);
        let is_unedited = |backup: &&Self| {
            backup.with(&self.recorders(), None).is_ok_and(|wrapped| wrapped.text() == self.document.text())
        };
        let start = backup.as_ref().filter(is_unedited).unwrap_or(self);
        let backup = (!wanted.is_empty()).then(|| start.with(&Recorders::new(), before)).transpose()?;
        Ok(Rewrite { config: self, next: start.with(wanted, before)?, backup })
    }

    pub(super) fn with(&self, wanted: &Recorders, before: Option<&Document>) -> anyhow::Result<Document> {
        let changing =
            || self.entries().filter(|server| server.recorder.as_ref() != wanted.get(&server.name));
        let unwrap = |server: &Configured| {
            let before = before.and_then(|before| before.get(&server.place)).unwrap_or(&Value::Null);
            Some(server.recorder.as_ref()?.unwrap(&self.document, server, self.client, before))
        };
        let bare = self.document.edit(changing().filter_map(unwrap).collect())?;
        bare.edit(
            changing()
                .filter_map(|server| Some(wanted.get(&server.name)?.wrap(&bare, server, self.client)))
                .collect(),
        )
    }
}

impl Rewrite<'_> {
    pub fn write(&self) -> anyhow::Result<()> {
        let (path, backup) = (&self.config.path, self.config.backup_path());
        // A link keeps pointing at the file, as a repository of dotfiles needs.
        let file = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        let like = fs::metadata(&file)?;
        if like.permissions().readonly() {
            bail!("{} is read-only; make it writable first", path.display());
        }
        if fs::read(&file)? != self.config.document.text().as_bytes() {
            bail!("{} has just been changed by another program; try again", path.display());
        }
        if let Some(document) = &self.backup {
            files::replace(&backup, document.text().as_bytes(), Some(&like))?;
        }
        files::replace(&file, self.next.text().as_bytes(), Some(&like))?;
        if self.backup.is_none() {
            _ = fs::remove_file(backup);
        }
        Ok(())
    }
}
