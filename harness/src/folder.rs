//! A run's temporary folder, and the environment that leads to it.
//!
//! | Within it | Holds |
//! |---|---|
//! | `bin/` | a stand-in for each configured command; it leads the PATH |
//! | `servers/` | a stand-in for each server, which the rewritten configuration names |
//! | `hooked/` | the two stand-ins that a hook starts in place of a program |
//! | `drafts/` | recordings that wait for the end of the run |
//! | `hooks/` | what Python and Node load at their start |
//! | `config/` | the rewritten configuration |

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::TempDir;

use crate::platform;

const PREFIX: &str = "mcpreel-run-";
pub(crate) const COMMANDS: &str = "bin";
pub(crate) const SERVERS: &str = "servers";
pub(crate) const HOOKED: &str = "hooked";
pub(crate) const DRAFTS: &str = "drafts";
const HOOKS: &str = "hooks";

/// Names the folder if the hooks are to find servers.
pub(crate) const RUN: &str = "MCPREEL_RUN";
/// Names the process or thread of a test runner that a process descends from.
pub(crate) const TRACK: &str = "MCPREEL_TRACK";

macro_rules! hooks {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("hooks/", $name)))),*] };
}

const HOOK_FILES: [(&str, &str); 17] = hooks![
    "sitecustomize.py",
    "_mcpreel_hooks/__init__.py",
    "_mcpreel_hooks/channel.py",
    "_mcpreel_hooks/network.py",
    "_mcpreel_hooks/plugin.py",
    "_mcpreel_hooks/processes.py",
    "_mcpreel_hooks/runner.py",
    "_mcpreel_hooks/temporary.py",
    "preload.cjs",
    "node/channel.cjs",
    "node/index.cjs",
    "node/network.cjs",
    "node/processes.cjs",
    "node/runners.cjs",
    "node/jest.cjs",
    "node/vitest.cjs",
    "node/windows.cjs"
];

/// Removed when it is dropped.
pub(crate) struct Folder {
    /// Without links, since Node names its files so.
    root: PathBuf,
    _owner: TempDir,
}

impl Folder {
    pub(crate) fn create() -> anyhow::Result<Self> {
        let create = || {
            let owner = platform::private_folder(PREFIX)?;
            let root = dunce::canonicalize(owner.path())?;
            for name in [COMMANDS, SERVERS, HOOKED, DRAFTS, "config"] {
                fs::create_dir(root.join(name))?;
            }
            for (name, text) in HOOK_FILES {
                let path = root.join(HOOKS).join(name);
                fs::create_dir_all(path.with_file_name(""))?;
                fs::write(path, text)?;
            }
            io::Result::Ok(Self { root, _owner: owner })
        };
        create().context("cannot make a temporary folder; set TMPDIR to one that can be written to")
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Makes a stand-in in one of the folders for them, unless it is there.
    pub(crate) fn add_stand_in(&self, among: &str, name: &str) -> anyhow::Result<()> {
        let link = stand_in(&self.root, among, name);
        if !link.exists() {
            env::current_exe()
                .and_then(|program| platform::link_program(&program, &link))
                .with_context(|| format!("cannot make the stand-in {}", link.display()))?;
        }
        Ok(())
    }

    /// The copy keeps its name, which tells some readers its format.
    pub(crate) fn add_config(&self, original: &Path, text: &str) -> anyhow::Result<PathBuf> {
        let path = self.root.join("config").join(original.file_name().unwrap_or("mcp.json".as_ref()));
        fs::write(&path, text).with_context(|| format!("cannot write to {}", path.display()))?;
        Ok(path)
    }

    /// The variables that make the tests meet the stand-ins.
    pub(crate) fn environment(&self) -> anyhow::Result<Vec<(&'static str, OsString)>> {
        let leading = |name: &'static str, folder: &str| {
            let others = list(name).into_iter();
            env::join_paths([self.root.join(folder)].into_iter().chain(others)).map(|value| (name, value))
        };
        // Ours comes last, so that it has the last word on the PATH.
        let options = format!("{} {}", env::var("NODE_OPTIONS").unwrap_or_default(), preload(&self.root));
        Ok(vec![
            leading("PATH", COMMANDS)?,
            leading("PYTHONPATH", HOOKS)?,
            ("NODE_OPTIONS", options.trim().into()),
        ])
    }
}

pub(crate) fn stand_in(root: &Path, among: &str, name: &str) -> PathBuf {
    root.join(among).join(format!("{name}{}", env::consts::EXE_SUFFIX))
}

/// The run that a folder of stand-ins belongs to, judged by its name alone.
pub(crate) fn run_of(stand_ins: &Path) -> Option<&Path> {
    stand_ins.parent().filter(|root| {
        root.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    })
}

/// What [`Folder::environment`] set, as it would be without the run; `None` for what would be unset.
/// A live server gets this, since what it starts is no part of the tests.
pub(crate) fn environment_without(
    root: &Path,
    value_of: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, Option<OsString>)> {
    let without = |name: &'static str| {
        let value = value_of(name).unwrap_or_default();
        (
            name,
            env::join_paths(env::split_paths(&value).filter(|folder| !folder.starts_with(root)))
                .unwrap_or_default(),
        )
    };
    let options = value_of("NODE_OPTIONS").unwrap_or_default().to_string_lossy().replace(&preload(root), "");
    let all = [without("PATH"), without("PYTHONPATH"), ("NODE_OPTIONS", options.trim().into())];
    let all = all.map(|(name, value)| (name, (!value.is_empty()).then_some(value)));
    all.into_iter().chain([(RUN, None), (TRACK, None)]).collect()
}

/// The folders in a variable such as PATH.
pub(crate) fn list(name: &str) -> Vec<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).iter().flat_map(env::split_paths).collect()
}

fn preload(root: &Path) -> String {
    let path = root.join(HOOKS).join("preload.cjs");
    format!("--require \"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}
