//! Finds and reads `mcpreel.yaml`.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::{Settings, StubOrigin};
use crate::files::{self, read_yaml};

impl Settings {
    pub(crate) const FILE_NAMES: [&str; 2] = ["mcpreel.yaml", "mcpreel.yml"];

    /// Reads the file that `--settings` names, or else the nearest `mcpreel.yaml` from here upwards.
    pub fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let nearest = || Self::nearest(&std::env::current_dir().ok()?);
        let Some(path) = named.map(Path::to_owned).or_else(nearest) else { return Ok(Self::default()) };
        let mut settings = read_yaml::<Option<Self>>(&path)?.unwrap_or_default();
        tracing::debug!("reads settings from {}", path.display());
        if let Some((name, _)) = settings.servers.iter().find(|(_, server)| !server.servers.is_empty()) {
            bail!("{}: the server `{name}` has `servers` of its own; they belong at the top", path.display());
        }
        settings.read_stubs(StubOrigin::File(&path))?;
        settings.anchor(path.parent().unwrap_or(Path::new("")));
        Ok(settings)
    }

    /// The file that holds for `folder`.
    pub fn nearest(folder: &Path) -> Option<PathBuf> {
        files::nearest(&Self::FILE_NAMES, folder)
    }

    /// Paths in the file are relative to the file.
    fn anchor(&mut self, folder: &Path) {
        for path in [
            &mut self.config,
            &mut self.cassettes,
            &mut self.state,
            &mut self.report,
            &mut self.key,
            &mut self.ca_cert,
        ]
        .into_iter()
        .flatten()
        {
            *path = folder.join(&path);
        }
        for server in self.servers.values_mut() {
            server.anchor(folder);
        }
    }
}
