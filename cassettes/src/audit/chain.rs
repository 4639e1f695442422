//! An audit trail as the sessions of one process share it, with the work that goes on between their lines.

use std::{
    fs::File,
    mem,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{Policy, compose::Composer, segment::sync_folder, upkeep, writer::Writer};
use crate::{Error, format::Sink, lock};

/// A line is sealed within this long, and an idle segment is closed this soon after its time.
const TICK: Duration = Duration::from_secs(10);

pub(crate) struct Chain {
    writer: Mutex<Writer>,
    /// Under `--sync`, how many of our writes are known to be on the disk.
    synced: Option<Mutex<u64>>,
    writes: AtomicU64,
    /// Whether a session of ours has written since the timer last closed a segment.
    has_lines: AtomicBool,
    compressing: Mutex<Option<JoinHandle<()>>>,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Chain {
    pub(crate) fn open(path: &Path, policy: Policy) -> Result<Arc<Self>, Error> {
        let (sync, rotates) = (policy.sync, !policy.rotate.is_never());
        let chain = Arc::new(Self {
            writer: Mutex::new(Writer::open(path, policy)?),
            synced: sync.then(Mutex::default),
            writes: AtomicU64::new(0),
            has_lines: AtomicBool::new(false),
            compressing: Mutex::default(),
            warnings: Arc::default(),
        });
        // A killed recorder may have left segments to compress or to remove.
        lock(&chain.writer).has_rotated = rotates;
        chain.extend(|_| Ok(()))?;
        if sync {
            sync_folder(path).map_err(|cause| chain.sink().failed(cause))?;
        }
        let weak = Arc::downgrade(&chain);
        let timer = move || {
            // A write that fails here makes the next one fail too, and that one is reported.
            while let (_, Some(chain)) = (thread::sleep(TICK), weak.upgrade()) {
                _ = chain.tick().and_then(|()| chain.sync());
            }
        };
        thread::Builder::new().spawn(timer).map_err(|cause| chain.sink().failed(cause))?;
        Ok(chain)
    }

    /// The file that we last wrote to.
    pub(crate) fn sink(&self) -> Arc<Sink> {
        lock(&self.writer).sink.clone()
    }

    /// Writes a session's lines in one write. So no other session's seal can come between its last line
    /// and its own seal, and pass for the end of the file.
    pub(crate) fn append(&self, is_last: bool, compose: impl FnOnce(&mut Composer)) -> Result<(), Error> {
        self.extend(|writer| {
            if is_last {
                writer.check_path()?;
            }
            compose(&mut writer.composer);
            Ok(())
        })?;
        self.has_lines.store(true, SeqCst);
        Ok(())
    }

    fn tick(&self) -> Result<(), Error> {
        let writer = lock(&self.writer);
        // An idle recorder closes its segment, and then no empty ones.
        let closes = writer.is_due() && self.has_lines.swap(false, SeqCst);
        let is_idle = writer.composer.unsealed.is_empty() && !closes;
        drop(writer);
        if is_idle {
            return Ok(());
        }
        self.extend(|writer| {
            writer.composer.seal_all();
            Ok(())
        })
    }

    fn extend(&self, work: impl FnOnce(&mut Writer) -> Result<(), Error>) -> Result<(), Error> {
        let mut writer = lock(&self.writer);
        writer.extend(|writer| {
            if mem::take(&mut writer.has_rotated) {
                // Old segments that stay are no reason to stop the traffic.
                if let Err(error) = writer.remove_expired() {
                    lock(&self.warnings).push(format!("old segments were not removed: {error}"));
                }
                self.compress(&writer.path);
            }
            work(writer)
        })?;
        self.writes.fetch_add(1, SeqCst);
        Ok(())
    }

    /// On another thread, so that no message waits for it.
    fn compress(&self, trail: &Path) {
        let mut compressing = lock(&self.compressing);
        let (earlier, trail, warnings) = (compressing.take(), trail.to_owned(), self.warnings.clone());
        let work = move || {
            if let Some(earlier) = earlier {
                _ = earlier.join();
            }
            if let Err(error) = upkeep::compress_all(&trail) {
                lock(&warnings).push(format!("a closed segment stays uncompressed for now: {error}"));
            }
        };
        *compressing = thread::Builder::new().spawn(work).ok();
    }

    /// Waits until the segments that we have closed are compressed.
    pub(crate) fn finish(&self) {
        let compressing = lock(&self.compressing).take();
        if let Some(compressing) = compressing {
            _ = compressing.join();
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        mem::take(&mut lock(&self.warnings))
    }

    pub(crate) fn wants_sync(&self) -> bool {
        self.synced.is_some()
    }

    /// Returns once all writes so far are on the disk. One sync serves all who were waiting for it.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        let writes = self.writes.load(SeqCst);
        let Some(mut synced) = self.synced.as_ref().map(lock) else { return Ok(()) };
        if *synced < writes {
            let so_far = self.writes.load(SeqCst);
            // A file is synced when it is left, so only the current one can be behind.
            self.sink().attempt(File::sync_data)?;
            *synced = so_far;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicI64;

    use jiff::Timestamp;

    use super::*;
    use crate::audit::{ProblemKind, Segment, Verifier};

    fn start(chain: &Chain, session: &str) {
        let header = format!(r#"{{"mcpreel":1,"session":{session}}}"#);
        chain.append(false, |composer| composer.line(session.as_bytes(), header.as_bytes(), false)).unwrap();
    }

    #[test]
    fn the_timer_seals_idle_sessions_once_and_leaves_them_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.jsonl");
        let chain = Chain::open(&path, Policy::default()).unwrap();
        start(&chain, "\"a\"");
        start(&chain, "\"b\"");
        chain.tick().unwrap();
        chain.tick().unwrap();
        let mut verifier = Verifier::new(None, Vec::new());
        verifier.read(&mut &*std::fs::read(&path).unwrap()).unwrap();
        let verdict = verifier.verdict();
        assert_eq!((verdict.lines, verdict.seals), (4, 2));
        assert!(verdict.unclosed.iter().all(|session| session.unsealed_from.is_none()));
        assert_eq!(verdict.problem.unwrap().kind, ProblemKind::UnsealedTail);
    }

    #[test]
    fn no_line_goes_to_a_removed_file_however_soon_it_comes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.jsonl");
        for _ in 0..20 {
            let chain = Chain::open(&path, Policy::default()).unwrap();
            chain.append(true, |_| {}).unwrap();
            std::fs::remove_file(&path).unwrap();
            let error = chain.append(false, |_| {}).unwrap_err();
            assert!(error.to_string().contains("removed or replaced"), "{error}");
        }
    }

    #[test]
    fn the_timer_closes_an_idle_segment_and_no_empty_one() {
        static DAY: AtomicI64 = AtomicI64::new(0);
        let clock = || Timestamp::from_second(DAY.load(SeqCst) * 86_400).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.jsonl");
        let chain =
            Chain::open(&path, Policy { rotate: "1d".parse().unwrap(), clock, ..<_>::default() }).unwrap();
        start(&chain, "\"a\"");
        for (day, closed) in [(0, 0), (1, 1), (2, 1), (3, 1)] {
            DAY.store(day, SeqCst);
            chain.tick().unwrap();
            chain.finish();
            assert_eq!(Segment::all(&path).unwrap().len(), closed, "day {day}");
        }
    }
}
