//! The file of `--cursor`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use mcpreel_harness::files::replace;
use mcpreel_inspect::read::Cursor;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Content {
    version: u32,
    shipped: Cursor,
}

pub(super) struct CursorFile {
    path: PathBuf,
    saved: Cursor,
}

impl CursorFile {
    /// Makes the file if there is none, so that one which cannot be written shows before anything is sent.
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let mut file = Self { path: path.to_owned(), saved: Cursor::new() };
        ensure!(
            path.is_file() || !path.exists(),
            "{} is no regular file; give --cursor another name",
            path.display()
        );
        if crate::input::has_content(path) {
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let content =
                serde_json::from_slice::<Content>(&bytes).ok().filter(|content| content.version == 1);
            let why =
                || format!("{} is no cursor of `mcpreel export`; give --cursor another name", path.display());
            file.saved = content.with_context(why)?.shipped;
        }
        file.write()?;
        Ok(file)
    }

    pub(super) fn saved(&self) -> Cursor {
        self.saved.clone()
    }

    pub(super) fn save(&mut self, cursor: Cursor) -> anyhow::Result<()> {
        if cursor == self.saved {
            return Ok(());
        }
        self.saved = cursor;
        self.write()
    }

    fn write(&self) -> anyhow::Result<()> {
        let text = serde_json::to_string_pretty(&Content { version: 1, shipped: self.saved() })? + "\n";
        replace(&self.path, text.as_bytes(), self.path.metadata().ok().as_ref())
    }
}
