//! Finds and reads the files that people give us.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_inspect::drift::Cassette;

/// A file with one of these names in `folder`, or in the nearest folder above it.
pub(crate) fn nearest(names: &[impl AsRef<Path>], folder: &Path) -> Option<PathBuf> {
    let mut paths = folder.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}

/// The cassettes in a folder, or else the path itself.
pub(crate) fn cassettes(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut found: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", path.display()))?;
    found.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl") && path.is_file());
    found.sort();
    Ok(found)
}

/// The cassettes that the paths name. A folder with none is a mistake.
pub(crate) fn some_cassettes(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths {
        let found = cassettes(path)?;
        if found.is_empty() {
            bail!("the folder {} holds no cassette; their names end in .jsonl", path.display());
        }
        all.extend(found);
    }
    Ok(all)
}

/// All of one cassette, which must hold something.
pub(crate) fn read_cassette(path: &Path) -> anyhow::Result<Cassette> {
    let cassette = Cassette::read(path)?;
    cassette.torn.iter().for_each(mcpreel_proxy::tell);
    ensure!(!cassette.is_empty(), "{} is empty; record it again", path.display());
    Ok(cassette)
}

/// Reads any of our YAML files. A mistake is reported with the file and the line.
pub(crate) fn read_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = read_text(path)?;
    // `no`, `on` and `007` are text: nobody who writes them as an argument means false, true or 7.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
        let (path, error) = (path.display().to_string(), error.to_string());
        let error = error.trim_start_matches("error: ").replacen("<input>", &path, 1);
        let odd_space = text.lines().position(|line| line.contains('\u{a0}')).map(|index| {
            format!("\n  line {} has a no-break space (U+00A0), which is no space to YAML", index + 1)
        });
        anyhow!("{path}: {}{}", error.trim_end(), odd_space.unwrap_or_default())
    })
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
