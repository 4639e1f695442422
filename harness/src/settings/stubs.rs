//! Reads stubs: from their own files, from `mcpreel.yaml`, and from a test's options.

use std::{
    fmt,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::ensure;
use mcpreel_replay::{Stub, WrittenStub};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use serde_saphyr::Spanned;

use super::Settings;
use crate::files::{from_here, read_yaml};

/// What `stub` is set to: a stub, the name of a file of them, or a list of such.
#[derive(Clone, Debug, Default)]
pub struct StubSources(Vec<Source>);

#[derive(Clone, Debug)]
enum Source {
    File(PathBuf),
    /// With its line, or 0 if that is not known.
    Inline(Box<WrittenStub>, u64),
}

/// A file that `--stub` names.
#[derive(Clone)]
pub struct StubFile(PathBuf, Vec<Arc<Stub>>);

impl StubFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let written = read_yaml::<Option<Vec<Spanned<WrittenStub>>>>(path)?.unwrap_or_default();
        ensure!(
            !written.is_empty(),
            "{} holds no stub; write a list, as in `- {{tool: quota, json: {{left: 0}}}}`",
            path.display()
        );
        let sources =
            written.into_iter().map(|stub| Source::Inline(stub.value.into(), stub.referenced.line()));
        Ok(Self(path.to_owned(), StubSources(sources.collect()).read(StubOrigin::File(path))?))
    }
}

/// Where stubs were written.
#[derive(Clone, Copy)]
pub(crate) enum StubOrigin<'a> {
    File(&'a Path),
    /// In a test that lies in this folder, and has so many stubs already.
    Test(&'a Path, usize),
}

impl StubSources {
    pub(super) fn and(self, more: Self) -> Self {
        Self([self.0, more.0].concat())
    }

    fn read(&self, origin: StubOrigin) -> anyhow::Result<Vec<Arc<Stub>>> {
        let (mut stubs, mut last_line) = (Vec::new(), 0);
        for source in &self.0 {
            match (source, origin) {
                (Source::File(file), StubOrigin::File(path)) => {
                    stubs.extend(StubFile::read(&path.with_file_name(file))?.1)
                }
                (Source::File(file), StubOrigin::Test(folder, _)) => {
                    stubs.extend(StubFile::read(&folder.join(file))?.1)
                }
                (Source::Inline(written, line), _) => {
                    let place = match origin {
                        StubOrigin::Test(_, before) => format!("stub {}", before + stubs.len() + 1),
                        StubOrigin::File(path) => {
                            let file = from_here(&path::absolute(path)?).display().to_string();
                            match std::mem::replace(&mut last_line, *line) == *line {
                                true => format!("{file}, stub {}", stubs.len() + 1),
                                false => format!("{file}, line {line}"),
                            }
                        }
                    };
                    stubs.push(Arc::new(Stub::new((**written).clone(), &place)?));
                }
            }
        }
        Ok(stubs)
    }
}

impl Settings {
    pub fn with_stub_files(self, files: Vec<StubFile>) -> Self {
        let stubs = files.iter().flat_map(|file| file.1.clone()).collect();
        Self {
            stubs,
            stub: StubSources(files.into_iter().map(|file| Source::File(file.0)).collect()),
            ..self
        }
    }

    /// Makes `stubs` of `stub`, also for each server.
    pub(crate) fn read_stubs(&mut self, origin: StubOrigin) -> anyhow::Result<()> {
        self.stubs = self.stub.read(origin)?;
        self.servers.values_mut().try_for_each(|server| server.read_stubs(origin))
    }

    /// The files that `stub` names, for a process in another folder.
    pub(crate) fn stub_files(&self) -> Vec<PathBuf> {
        self.stub.files().filter_map(|file| path::absolute(file).ok()).collect()
    }
}

impl StubSources {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter_map(|source| if let Source::File(file) = source { Some(file) } else { None })
    }
}

/// As the values of `--stub`.
impl Serialize for StubSources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.files().map(|file| file.to_string_lossy()))
    }
}

impl<'de> Deserialize<'de> for StubSources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for StubSources {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of stubs, or the name of a file that has one")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, file: &str) -> Result<Self, E> {
        Ok(Self(vec![Source::File(file.into())]))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Ok(Self(vec![Source::Inline(Deserialize::deserialize(MapAccessDeserializer::new(map))?, 0)]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Spanned { value: Self(sources), referenced, .. }) = items.next_element()? {
            self.0.extend(sources.into_iter().map(|source| match source {
                Source::Inline(written, _) => Source::Inline(written, referenced.line()),
                file => file,
            }));
        }
        Ok(self)
    }
}
