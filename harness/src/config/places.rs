//! Where clients keep their files, and which of those files are on this machine.

use std::{
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
};

use super::{Config, clients::CLIENTS};

/// A folder, and a path in it. A file name `*.yaml` stands for all that end so.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Project(&'static str),
    Home(&'static str),
    /// `$XDG_CONFIG_HOME` or `~/.config`, on every system.
    DotConfig(&'static str),
    /// The same on Linux, `~/Library/Application Support` on macOS, and `%APPDATA%` on Windows.
    AppSettings(&'static str),
    /// The folder that an environment variable names, if it is set.
    Variable(&'static str, &'static str),
}

/// A file in one of a client's places.
pub struct Found {
    pub client: &'static str,
    pub path: PathBuf,
    pub config: anyhow::Result<Config>,
}

/// The files of the project around `here`, then the user's. Those that name no server are left out.
pub fn find(here: &Path) -> Vec<Found> {
    let mut places: Vec<_> =
        CLIENTS.iter().flat_map(|client| client.places.iter().map(|place| (client.name, place))).collect();
    places.sort_by_key(|(_, place)| !matches!(place, Place::Project(_)));
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (client, place) in places {
        for path in place.files(here) {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let config = Config::open(&path);
            if !config.as_ref().is_ok_and(|it| it.entries().next().is_none() && it.passed_over.is_empty()) {
                found.push(Found { client, path, config });
            }
        }
    }
    found
}

/// Where a client starts the servers of a configuration: in its folder, or above `.vscode` and the like.
pub fn project(config: &Path) -> PathBuf {
    let folder = folder_of(config);
    let own_folders = CLIENTS.iter().flat_map(|client| client.places).filter_map(|place| match place {
        Place::Project(path) => Path::new(path).parent(),
        _ => None,
    });
    let depth = own_folders.filter(|own| folder.ends_with(own)).map(|own| own.components().count()).max();
    folder.ancestors().nth(depth.unwrap_or(0)).unwrap_or(&folder).to_owned()
}

pub(super) fn folder_of(config: &Path) -> PathBuf {
    let mut folder = std::path::absolute(config).unwrap_or_default();
    folder.pop();
    folder
}

impl Place {
    pub(super) fn path(self) -> &'static str {
        let (Self::Project(path)
        | Self::Home(path)
        | Self::DotConfig(path)
        | Self::AppSettings(path)
        | Self::Variable(_, path)) = self;
        path
    }

    fn files(self, here: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for mut path in self.folders(here) {
            // Part by part, so that a path has its system's separator throughout.
            path.extend(self.path().split('/'));
            match self.path().split_once('*') {
                Some((_, ending)) => files.extend(files_that_end_in(ending, &path.with_file_name(""))),
                None => files.push(path),
            }
        }
        files.retain(|path| path.is_file());
        files
    }

    fn folders(self, here: &Path) -> Vec<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let in_home = |path| env::home_dir().map(|home| home.join(path));
        let folder = match self {
            Self::Project(_) => {
                // From a subfolder of a repository, the project's files are further up.
                let depth = here.ancestors().position(|folder| folder.join(".git").exists());
                return here.ancestors().take(depth.unwrap_or(0) + 1).map(Path::to_owned).collect();
            }
            Self::Home(_) => env::home_dir(),
            Self::AppSettings(_) if cfg!(windows) => variable("APPDATA"),
            Self::AppSettings(_) if cfg!(target_os = "macos") => in_home("Library/Application Support"),
            Self::AppSettings(_) | Self::DotConfig(_) => {
                variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"))
            }
            Self::Variable(name, _) => variable(name),
        };
        Vec::from_iter(folder)
    }
}

fn files_that_end_in(ending: &str, folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    paths.sort();
    paths
}
