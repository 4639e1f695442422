//! The project's folders: which are variables, and where a scope's cassettes lie.

use std::{
    env,
    path::{self, Path, PathBuf},
    sync::Mutex,
};

use mcpreel_cassettes::{Var, lock};

use crate::naming::{CASSETTES, Places, Test, fit};

/// Folders of installed code, which is not the project's own.
pub(super) const INSTALLED: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];

pub(super) struct Project {
    pub(super) root: PathBuf,
    /// The git checkout that holds it, or else the root.
    pub(super) repository: PathBuf,
    /// What `--cassettes` gave.
    cassettes: Option<PathBuf>,
    places: Mutex<Places>,
}

impl Project {
    /// The project is the nearest folder with one of its usual files, so that tests can be run from any folder in it.
    pub(super) fn find(cassettes: Option<&Path>) -> anyhow::Result<Self> {
        let marks =
            [&crate::Settings::FILE_NAMES[..], &["pyproject.toml", "setup.py", "package.json", ".git"]]
                .concat();
        let (here, home) = (env::current_dir()?, env::home_dir());
        let nearest = |marks: &[&str]| {
            let mut below_home = here.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
            below_home.find(|folder| marks.iter().any(|mark| folder.join(mark).exists()))
        };
        let root = nearest(&marks).unwrap_or(&here);
        Ok(Self {
            repository: nearest(&[".git"]).unwrap_or(root).to_owned(),
            root: root.to_owned(),
            cassettes: cassettes.map(path::absolute).transpose()?,
            places: Mutex::default(),
        })
    }

    /// Where two have one value, a recorder uses the first.
    pub(super) fn vars(&self) -> Vec<Var> {
        let folders = [
            ("PROJECT", Some(self.root.clone())),
            ("REPOSITORY", Some(self.repository.clone())),
            ("HOME", env::home_dir()),
        ];
        let var = |(name, folder): (&str, Option<PathBuf>)| {
            let folder = folder.filter(|folder| folder.parent().is_some())?;
            Some(Var { name: name.into(), value: folder.to_str()?.to_owned() })
        };
        folders.into_iter().filter_map(var).collect()
    }

    /// A path from the root, with `/` on every system.
    pub(super) fn relative(&self, path: &Path) -> String {
        let shared = self.root.ancestors().position(|folder| path.starts_with(folder)).unwrap_or(0);
        let below = self
            .root
            .ancestors()
            .nth(shared)
            .and_then(|folder| path.strip_prefix(folder).ok())
            .unwrap_or(path);
        let parts = below.iter().map(|part| part.to_string_lossy());
        std::iter::repeat_n("..".into(), shared).chain(parts).collect::<Vec<_>>().join("/")
    }

    /// `FILE::CLASS::TEST`, as pytest has it.
    pub(super) fn id(&self, test: &Test) -> String {
        [&[self.relative(&test.file)], &test.names[..]].concat().join("::")
    }

    pub(super) fn place(&self, test: &Test) -> PathBuf {
        lock(&self.places).give(test, &self.cassettes_for(&test.file)).components().collect()
    }

    /// The folder that holds a folder for each test file beside this one.
    pub(super) fn cassettes_for(&self, file: &Path) -> PathBuf {
        let Some(cassettes) = &self.cassettes else { return file.with_file_name(CASSETTES) };
        let folder = self.relative(file.parent().unwrap_or(file));
        let parts = folder.split('/').filter(|part| *part != "..");
        cassettes.join(parts.skip_while(|part| ["tests", "test"].contains(part)).collect::<PathBuf>())
    }

    /// Where the cassettes of the suite's scope lie.
    pub(super) fn suite_place(&self) -> PathBuf {
        self.cassettes.clone().unwrap_or_else(|| self.root.join(CASSETTES))
    }

    /// Where those of a test that `MCPREEL_TEST` names lie.
    pub(super) fn named_place(&self, name: &str) -> PathBuf {
        self.suite_place().join(name.split('/').map(fit).collect::<PathBuf>())
    }
}
