//! Adds links and seals to an audit file, in turn with every other process that does.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha256};

use super::{
    key,
    link::{self, Hash, Hex, Opening},
};
use crate::{Error, format::Sink, lock};

/// A session is sealed after this many lines, and within this long of any line.
const SEAL_AFTER_LINES: usize = 1000;
const SEAL_WITHIN: Duration = Duration::from_secs(10);

pub(crate) struct Chain {
    sink: Arc<Sink>,
    key: Option<SigningKey>,
    state: Mutex<State>,
    /// Under `--sync`, how many of our writes are known to be on the disk.
    synced: Option<Mutex<u64>>,
    writes: AtomicU64,
}

#[derive(Default)]
struct State {
    end: End,
    /// By session, as a JSON string.
    unsealed: HashMap<Vec<u8>, Unsealed>,
    out: Vec<u8>,
}

/// The end of the file, as we last saw it.
#[derive(Default)]
struct End {
    length: u64,
    has_link: bool,
    /// Has taken in all that the next hash covers so far.
    hasher: Sha256,
}

/// The lines of a session since its last seal.
#[derive(Default)]
struct Unsealed {
    count: usize,
    hashes: Sha256,
}

impl Chain {
    /// Reads the key first, so that a bad one leaves no file behind.
    pub(crate) fn open(path: &Path, key: Option<&Path>, sync: bool) -> Result<Arc<Self>, Error> {
        let key = key.map(key::load_private).transpose()?;
        let sink = Arc::new(Sink::open(path)?);
        let synced = sync.then(Mutex::default);
        let chain = Arc::new(Self { sink, key, state: Mutex::default(), synced, writes: AtomicU64::new(0) });
        if !path.is_file() {
            return Err(chain.refused("is not a regular file, which an audit file must be"));
        }
        chain.extend(|_| {})?;
        if sync && cfg!(unix) {
            // The file's name must survive a power loss too.
            let folder = path.canonicalize().map(|path| path.parent().map(PathBuf::from).unwrap_or(path));
            folder
                .and_then(|folder| File::open(folder)?.sync_all())
                .map_err(|cause| chain.sink.failed(cause))?;
        }
        let weak = Arc::downgrade(&chain);
        let sealer = move || {
            // A write that fails here makes the next one fail too, and that one is reported.
            while let (_, Some(chain)) = (thread::sleep(SEAL_WITHIN), weak.upgrade()) {
                _ = chain.seal_all().and_then(|()| chain.sync());
            }
        };
        thread::Builder::new().spawn(sealer).map_err(|cause| chain.sink.failed(cause))?;
        Ok(chain)
    }

    pub(crate) fn sink(&self) -> Arc<Sink> {
        self.sink.clone()
    }

    /// Writes `line`, which is a JSON object. A session's last line and its seal go out in one write,
    /// so that no other session's seal can come between them and pass for the end of the file.
    pub(crate) fn append(&self, session: &[u8], line: &[u8], is_last: bool) -> Result<(), Error> {
        self.extend(|state| {
            let start = state.out.len();
            state.out.extend_from_slice(line.strip_suffix(b"}").unwrap_or(line));
            if let Some(signer) = self.signer()
                && !state.end.has_link
            {
                state.out.extend(link::BEFORE_SIGNER.iter().copied().chain(signer.digits()).chain(*b"\""));
            }
            let hash = state.link(start);
            let unsealed = state.unsealed.entry(session.to_vec()).or_default();
            unsealed.count += 1;
            unsealed.hashes.update(hash.to_string());
            if is_last || unsealed.count >= SEAL_AFTER_LINES {
                self.seal(state, session, is_last);
            }
        })
    }

    fn seal_all(&self) -> Result<(), Error> {
        if lock(&self.state).unsealed.is_empty() {
            return Ok(());
        }
        self.extend(|state| {
            for session in state.unsealed.keys().cloned().collect::<Vec<_>>() {
                self.seal(state, &session, false);
            }
        })
    }

    fn seal(&self, state: &mut State, session: &[u8], closes: bool) {
        let lines = Hash::of(state.unsealed.remove(session).unwrap_or_default().hashes);
        let (start, out) = (state.out.len(), &mut state.out);
        out.extend([b"{\"session\":", session].concat());
        _ = write!(out, ",\"seal\":{{\"digest\":\"{lines}\",\"closes\":{closes}");
        if let Some(key) = &self.key {
            out.extend_from_slice(link::BEFORE_SIGNATURE);
            let message = link::signed_message(state.end.hasher.clone().chain_update(&out[start..]));
            out.extend(Hex(key.sign(&message).to_bytes()).digits());
            out.extend_from_slice(link::AFTER_SIGNATURE);
        } else {
            out.push(b'}');
        }
        state.link(start);
    }

    fn signer(&self) -> Option<Hex<32>> {
        self.key.as_ref().map(|key| Hex(key.verifying_key().to_bytes()))
    }

    /// Writes the lines that `compose` makes, while no other thread or process can.
    fn extend(&self, compose: impl FnOnce(&mut State)) -> Result<(), Error> {
        let (mut state, file) = (lock(&self.state), &self.sink.file);
        file.lock().map_err(|cause| self.sink.failed(cause))?;
        let written = self.catch_up(&mut state.end).and_then(|()| {
            state.out.clear();
            compose(&mut state);
            self.sink.write(&state.out)?;
            state.end.length += state.out.len() as u64;
            self.writes.fetch_add(1, Ordering::SeqCst);
            Ok(())
        });
        file.unlock().map_err(|cause| self.sink.failed(cause))?;
        written
    }

    pub(crate) fn wants_sync(&self) -> bool {
        self.synced.is_some()
    }

    /// Returns once all writes so far are on the disk. One sync serves all who were waiting for it.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        let writes = self.writes.load(Ordering::SeqCst);
        let Some(mut synced) = self.synced.as_ref().map(lock) else { return Ok(()) };
        if *synced < writes {
            let so_far = self.writes.load(Ordering::SeqCst);
            self.sink.attempt(File::sync_data)?;
            *synced = so_far;
        }
        Ok(())
    }

    /// Takes in what others have written since we last looked, torn lines included.
    fn catch_up(&self, end: &mut End) -> Result<(), Error> {
        let (mut file, failed) = (&self.sink.file, |cause| self.sink.failed(cause));
        self.sink.attempt(|_| Ok(()))?;
        let mut length = file.metadata().map_err(failed)?.len();
        if length == end.length {
            return Ok(());
        } else if length < end.length {
            return Err(self.refused("was cut short while it was being recorded to"));
        } else if !end.has_link {
            self.check_opening()?;
        }
        if link::bytes_before(file, length, 1).map_err(failed)? != b"\n" {
            self.sink.write(link::TORN_ENDING)?;
            length += link::TORN_ENDING.len() as u64;
        }
        let linked = end_of_links(file, length).map_err(failed)?.ok_or_else(|| {
            self.refused(
                "ends in a line that is not chained, so it was changed; \
                 see where with `mcpreel audit verify`, and record to a new file",
            )
        })?;
        let start = file.seek(SeekFrom::Start(linked.saturating_sub(link::TAIL as u64))).map_err(failed)?;
        let (mut covered, mut hasher, mut block) = (file.take(length - start), Sha256::new(), [0; 4096]);
        while let count @ 1.. = covered.read(&mut block).map_err(failed)? {
            hasher.update(&block[..count]);
        }
        *end = End { length, has_link: linked > 0, hasher };
        Ok(())
    }

    /// A file has one signer or none, from its first line on.
    fn check_opening(&self) -> Result<(), Error> {
        let why = match link::opening(&self.sink.path, &self.sink.file)? {
            Opening::Empty => return Ok(()),
            Opening::Chained { signer } if signer == self.signer() => return Ok(()),
            Opening::Plain => {
                "was recorded without --audit, and a chain cannot begin halfway; record to a new file"
            }
            Opening::Chained { signer: None } => "is not signed; leave out --key, or record to a new file",
            Opening::Chained { .. } if self.key.is_none() => {
                "is signed; give its --key, or record to a new file"
            }
            Opening::Chained { .. } => "is signed with another key; give that --key, or record to a new file",
        };
        Err(self.refused(why))
    }

    fn refused(&self, why: &str) -> Error {
        Error::Refused { path: self.sink.path.clone(), why: why.into() }
    }
}

impl State {
    /// Makes a link of the unclosed object at `out[start..]`.
    fn link(&mut self, start: usize) -> Hash {
        self.out.extend_from_slice(link::BEFORE_HASH);
        let hash = Hash::of(std::mem::take(&mut self.end.hasher).chain_update(&self.out[start..]));
        self.out.extend(hash.digits());
        self.out.extend_from_slice(link::AFTER_HASH);
        self.end.hasher.update(&self.out[self.out.len() - link::TAIL..]);
        self.end.has_link = true;
        hash
    }
}

/// Where the last link ends, or 0 if there is none, provided that only torn lines follow.
fn end_of_links(file: &File, mut end: u64) -> io::Result<Option<u64>> {
    while end > 0 && link::hash_before(file, end)?.is_none() {
        if link::bytes_before(file, end, link::TORN_ENDING.len())? != link::TORN_ENDING {
            return Ok(None);
        }
        end -= 1;
        while end > 0 {
            let block = link::bytes_before(file, end, 1 << 16)?;
            let newline = memchr::memrchr(b'\n', &block);
            end -= (block.len() - newline.map_or(0, |at| at + 1)) as u64;
            if newline.is_some() {
                break;
            }
        }
    }
    Ok(Some(end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::{ProblemKind, Verifier};

    #[test]
    fn the_timer_seals_idle_sessions_once_and_leaves_them_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.jsonl");
        let chain = Chain::open(&path, None, false).unwrap();
        chain.append(b"\"a\"", br#"{"mcpreel":1,"session":"a"}"#, false).unwrap();
        chain.append(b"\"b\"", br#"{"mcpreel":1,"session":"b"}"#, false).unwrap();
        chain.seal_all().unwrap();
        chain.seal_all().unwrap();
        let mut verifier = Verifier::new(None, Vec::new());
        verifier.read(&mut &*std::fs::read(&path).unwrap()).unwrap();
        let verdict = verifier.verdict();
        assert_eq!((verdict.lines, verdict.seals), (4, 2));
        assert!(verdict.unclosed.iter().all(|session| session.unsealed_from.is_none()));
        assert_eq!(verdict.problem.unwrap().kind, ProblemKind::UnsealedTail);
    }
}
