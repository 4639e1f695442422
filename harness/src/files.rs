//! Finds and reads the files that people write, and replaces files whole.

use std::{
    fs::{self, File, Metadata},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use mcpreel_cassettes::{Event, Header, Reader};

use mcpreel_cassettes::audit::Segment;

use crate::platform;

/// A file with one of these names in `folder`, or in the nearest folder above it.
pub fn nearest(names: &[impl AsRef<Path>], folder: &Path) -> Option<PathBuf> {
    let mut paths = folder.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}

/// Reads any of our YAML files. A mistake is reported with the file and the line.
pub fn read_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = read_text(path)?;
    // `no`, `on` and `007` are text: nobody who writes them as an argument means false, true or 7.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // One anchor may serve many steps. The budget's other limits stop anchors that multiply.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    };
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
        let advice = match error.without_snippet() {
            serde_saphyr::Error::Unexpected { expected: "sequence start", .. } => {
                "\nThat takes a list: start each item with `- `, or write it as in fault: [\"exit,first=1\"]"
            }
            serde_saphyr::Error::Unexpected { expected: "string scalar", .. } => {
                "\nPut text that starts with { or [ in quotes"
            }
            _ => "",
        };
        let (path, error) =
            (path.display().to_string(), error.render_with_formatter(&serde_saphyr::UserMessageFormatter));
        let error = error.trim_start_matches("error: ").replacen("<input>", &path, 1);
        anyhow!("{path}: {}{}{advice}", error.trim_end(), note_on_odd_space(&text))
    })
}

/// For a mistake in YAML, whose cause may be invisible. Empty if it is not that.
pub(crate) fn note_on_odd_space(yaml: &str) -> String {
    let Some(index) = yaml.lines().position(|line| line.contains('\u{a0}')) else { return String::new() };
    format!("\n  line {} has a no-break space (U+00A0), which is no space to YAML", index + 1)
}

/// Reads a file that a person wrote, without its byte order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read_text_up_to(path, 64)
}

pub fn read_text_up_to(path: &Path, mebibytes: u64) -> anyhow::Result<String> {
    let (mut bytes, most) = (Vec::new(), mebibytes << 20);
    File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > most {
        bail!("{} is over {mebibytes} MiB, the most that such a file may be; check its path", path.display());
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned()),
        _ => bail!("{} is not in UTF-8; save it in that encoding", path.display()),
    }
}

/// By its name. A closed segment counts even if it has just been renamed, as readers find it by its number.
pub fn is_cassette(path: &Path) -> bool {
    (path.extension().is_some_and(|extension| extension == "jsonl") && path.is_file())
        || Segment::named(path).is_some()
}

/// The cassettes in a folder and in every folder below it, in order.
pub fn cassettes_below(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    search(folder, cassettes_below)
}

/// The same without the folders that cannot be read, such as a container's volume in a project.
pub(crate) fn readable_cassettes_below(folder: &Path) -> Vec<PathBuf> {
    search(folder, |inner| Ok(readable_cassettes_below(inner))).unwrap_or_default()
}

fn search(folder: &Path, below: fn(&Path) -> std::io::Result<Vec<PathBuf>>) -> std::io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (entry, skipped) = (entry?, ["node_modules", "target", "site-packages"]);
        let (name, path) = (entry.file_name(), entry.path());
        if entry.file_type()?.is_dir()
            && !name.as_encoded_bytes().starts_with(b".")
            && !skipped.iter().any(|it| name == *it)
        {
            found.extend(below(&path)?);
        } else if is_cassette(&path) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// The name of the server that a cassette is for: `git` for `cassettes/git.jsonl`.
pub fn server_name(cassette: &Path) -> String {
    let cassette = match Segment::named(cassette) {
        Some(segment) => segment.trail,
        None if cassette.extension().is_some_and(|extension| extension == "gz") => {
            cassette.with_extension("")
        }
        None => cassette.to_owned(),
    };
    cassette.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A reader sees the old file or the new one, never a part. A user's own file is made `like` the one that it
/// follows, so that no more people can read it, and is on the disk before it takes that one's place.
pub fn replace(path: &Path, content: &[u8], like: Option<&Metadata>) -> anyhow::Result<()> {
    let replace = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        let create = |draft: &Path| {
            like.map_or_else(|| File::create_new(draft), |like| platform::create_like(draft, like))
        };
        let mut draft = tempfile::Builder::new().make_in(folder, create)?;
        draft.write_all(content)?;
        if like.is_some() {
            draft.as_file().sync_all()?;
        }
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// The first line of a cassette.
pub(crate) fn header_of(cassette: &Path) -> Option<Header> {
    match Reader::open(cassette).ok()?.next()?.ok()?.event {
        Event::Start(header) => Some(*header),
        _ => None,
    }
}

/// The shorter way to name a file below the working folder.
pub(crate) fn from_here(path: &Path) -> PathBuf {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).to_owned()
}
