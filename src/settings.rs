//! `mcpreel.yaml`. Each key is the twin of the flag with its name.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use mcpreel_cassettes::{Redaction, Rule, Selector, Var};
use serde::Deserialize;

const FILE_NAME: &str = "mcpreel.yaml";

/// Settings at one level: the file's top, one of its servers, or the command line.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub(crate) config: Option<PathBuf>,
    pub(crate) cassettes: Option<PathBuf>,
    pub(crate) ignore: Vec<Selector>,
    pub(crate) var: Vec<Var>,
    pub(crate) redact: Vec<Rule>,
    pub(crate) keep: Vec<Rule>,
    pub(crate) no_redact: Option<bool>,
    pub(crate) error_when: Vec<Selector>,
    pub(crate) servers: BTreeMap<String, Settings>,
}

impl Settings {
    /// Reads the file that `--settings` names, or else the nearest `mcpreel.yaml` from here upwards.
    pub(crate) fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let nearest = || {
            let here = std::env::current_dir().ok()?;
            here.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file())
        };
        let Some(path) = named.map(Path::to_owned).or_else(nearest) else { return Ok(Self::default()) };
        let mut settings = read_yaml::<Option<Self>>(&path)?.unwrap_or_default();
        if let Some((name, _)) = settings.servers.iter().find(|(_, server)| !server.servers.is_empty()) {
            bail!("{}: the server `{name}` has `servers` of its own; they belong at the top", path.display());
        }
        settings.anchor(path.parent().unwrap_or(Path::new("")));
        Ok(settings)
    }

    /// Paths in the file are relative to the file.
    fn anchor(&mut self, folder: &Path) {
        for path in [&mut self.config, &mut self.cassettes].into_iter().flatten() {
            *path = folder.join(&path);
        }
        self.servers.values_mut().for_each(|server| server.anchor(folder));
    }

    /// What holds for one server: the file's top, then its entry there, then the flags.
    pub(crate) fn resolve(&self, server: Option<&str>, flags: &Self) -> Self {
        let own = server.and_then(|name| self.servers.get(name)).cloned().unwrap_or_default();
        self.clone().under(own).under(flags.clone())
    }

    /// Lists add up; any other value of `top` wins.
    fn under(self, top: Self) -> Self {
        Self {
            config: top.config.or(self.config),
            cassettes: top.cassettes.or(self.cassettes),
            ignore: [self.ignore, top.ignore].concat(),
            var: [top.var, self.var].concat(),
            redact: [self.redact, top.redact].concat(),
            keep: [self.keep, top.keep].concat(),
            no_redact: top.no_redact.or(self.no_redact),
            error_when: [self.error_when, top.error_when].concat(),
            servers: BTreeMap::new(),
        }
    }

    /// The rules of redaction, which look for secrets in this process's environment too.
    pub(crate) fn redaction(&self) -> Redaction {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut settings: Vec<_> =
            std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        settings.sort();
        Redaction {
            off: self.no_redact.unwrap_or(false),
            redact: self.redact.clone(),
            keep: self.keep.clone(),
            vars: self.var.clone(),
            settings,
        }
    }
}

/// Reads any of our YAML files. A mistake is reported with the file and the line.
pub(crate) fn read_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = read_text(path)?;
    serde_saphyr::from_str(&text).map_err(|error| anyhow!("{}: {error}", path.display()))
}

/// Reads a file that a person wrote, without its byte order mark.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned()),
        _ => bail!("{} is not in UTF-8; save it in that encoding", path.display()),
    }
}

/// The name of the server that a cassette is for: `git` for `cassettes/git.jsonl`.
pub(crate) fn server_name(cassette: &Path) -> String {
    cassette.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
