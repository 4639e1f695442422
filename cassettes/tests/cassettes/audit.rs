//! The audit chain, from the writer to the verifier.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    thread,
};

use mcpreel_cassettes::{
    Appender, Calls, End, Error, Event, Frame, Reader, Recorder, Redaction, Redactor, Side, Staging,
    audit::{self, Policy, ProblemKind, PublicKey, Verdict, Verifier},
};
use proptest::{prelude::*, sample::Index};
use sha2::{Digest, Sha256};

struct Trail {
    folder: tempfile::TempDir,
    path: PathBuf,
    key: PathBuf,
    public: PublicKey,
}

impl Trail {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, key) = (folder.path().join("a.jsonl"), folder.path().join("key"));
        let public = PublicKey::load(&audit::generate_key(&key).unwrap()).unwrap();
        Self { folder, path, key, public }
    }

    /// A session with an appender of its own, as another process has.
    fn start(&self) -> Recorder {
        start(Arc::new(open(&self.path, Some(&self.key), false).unwrap()))
    }

    fn session(&self, calls: usize) {
        let mut recorder = self.start();
        (0..calls).for_each(|id| call(&mut recorder, id));
        end(&mut recorder);
    }

    /// Two sessions at once, and then a third.
    fn sample() -> Self {
        let trail = Self::new();
        let (mut first, mut second) = (trail.start(), trail.start());
        call(&mut first, 0);
        call(&mut second, 0);
        end(&mut first);
        end(&mut second);
        trail.session(1);
        trail
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    fn lines(&self) -> Vec<Vec<u8>> {
        self.bytes().split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect()
    }

    fn problem(&self, bytes: &[u8]) -> Option<(ProblemKind, usize)> {
        verify(&self.public, bytes).problem.map(|problem| (problem.kind, problem.line))
    }
}

fn open(path: &Path, key: Option<&Path>, sync: bool) -> Result<Appender, Error> {
    Appender::open_audit(path, Policy { key: key.map(Into::into), sync, ..Policy::default() })
}

fn verify(key: &PublicKey, mut bytes: &[u8]) -> Verdict {
    let mut verifier = Verifier::new(Some(key.clone()), vec![]);
    verifier.read(&mut bytes).unwrap();
    verifier.verdict()
}

fn start(appender: Arc<Appender>) -> Recorder {
    let mut recorder = Recorder::new(appender, Redactor::new(Redaction::default()));
    recorder.write(0.0, &Event::Start(Box::default())).unwrap();
    recorder
}

pub(crate) fn call(recorder: &mut Recorder, id: usize) {
    let request = Frame::new(format!(r#"{{"id":{id},"method":"pay","params":{{"sum":10}}}}"#));
    recorder.write(1.0, &Event::Message(Side::Client, request)).unwrap();
    // A message may end just as a link does.
    let response = Frame::new(format!(r#"{{"id":{id},"result":{{}},"chain":"{}"}}"#, "a".repeat(64)));
    recorder.write(2.0, &Event::Message(Side::Server, response)).unwrap();
}

pub(crate) fn end(recorder: &mut Recorder) {
    recorder.write(3.0, &Event::End(End::default())).unwrap();
}

/// Makes every hash right again, as anyone can who has read the documentation.
pub(crate) fn rechain(lines: &[Vec<u8>]) -> Vec<u8> {
    let (mut file, mut from) = (Vec::new(), 0);
    for line in lines {
        file.extend(&line[..line.len() - 67]);
        let hash: String = Sha256::digest(&file[from..]).iter().map(|byte| format!("{byte:02x}")).collect();
        from = file.len();
        file.extend(format!("{hash}\"}}\n").bytes());
    }
    file
}

fn replaced(line: &[u8], old: &str, new: &str) -> Vec<u8> {
    let line = str::from_utf8(line).unwrap();
    assert!(line.contains(old), "{line}");
    line.replace(old, new).into()
}

#[test]
fn a_signed_file_verifies_and_is_still_a_cassette() {
    let trail = Trail::sample();
    let verdict = verify(&trail.public, &trail.bytes());
    assert!(verdict.problem.is_none(), "{verdict:?}");
    assert_eq!((verdict.lines, verdict.sessions, verdict.seals, verdict.notes(false).count()), (15, 3, 3, 0));
    assert_eq!(rechain(&trail.lines()), trail.bytes());
    assert_eq!(
        Calls::new(Reader::open(&trail.path).unwrap()).filter_map(|call| call.unwrap().response).count(),
        3
    );
}

proptest! {
    #![proptest_config(crate::support::seeded(300))]

    #[test]
    fn any_changed_byte_is_found_on_its_line(at: Index, change in 1..=255u8) {
        static SAMPLE: LazyLock<(PublicKey, Vec<u8>)> = LazyLock::new(|| {
            let trail = Trail::sample();
            (trail.public.clone(), trail.bytes())
        });
        let (key, mut bytes) = SAMPLE.clone();
        let at = at.index(bytes.len());
        let line = 1 + bytes[..at].iter().filter(|&&byte| byte == b'\n').count();
        bytes[at] ^= change;
        // Without its newline, the last seal is torn, and its whole session unsealed.
        let expected = if at + 1 == bytes.len() { 11 } else { line };
        prop_assert_eq!(verify(&key, &bytes).problem.map(|problem| problem.line), Some(expected));
    }
}

#[test]
fn every_removal_move_and_repeat_of_a_line_is_found() {
    let trail = Trail::sample();
    let lines = trail.lines();
    for from in 0..lines.len() {
        let mut without = lines.clone();
        let line = without.remove(from);
        let expected =
            if from == 14 { (ProblemKind::UnsealedTail, 11) } else { (ProblemKind::BrokenChain, from + 1) };
        assert_eq!(trail.problem(&without.concat()), Some(expected));
        for to in (0..lines.len()).filter(|&to| to != from) {
            let mut moved = without.clone();
            moved.insert(to, line.clone());
            assert_eq!(trail.problem(&moved.concat()), Some((ProblemKind::BrokenChain, from.min(to) + 1)));
        }
        let mut repeated = lines.clone();
        repeated.insert(from, line);
        assert_eq!(trail.problem(&repeated.concat()), Some((ProblemKind::BrokenChain, from + 2)));
    }
}

#[test]
fn a_cut_passes_only_where_whole_sessions_end() {
    let trail = Trail::sample();
    let (bytes, whole) = (trail.bytes(), trail.lines()[..10].concat().len());
    let ends = (0..bytes.len()).filter(|&end| end == 0 || bytes[end - 1] == b'\n' || bytes[end] == b'\n');
    assert_eq!(ends.filter(|&end| trail.problem(&bytes[..end]).is_none()).collect::<Vec<_>>(), [whole]);
}

#[test]
fn a_chain_made_anew_fails_at_the_next_seal() {
    let trail = Trail::sample();
    let mut lines = trail.lines();
    lines[2] = replaced(&lines[2], r#""sum":10"#, r#""sum":99"#);
    assert_eq!(trail.problem(&rechain(&lines)), Some((ProblemKind::BadSeal, 8)));
    let mut lines = trail.lines();
    lines[14] = replaced(&lines[14], "true", "true ");
    assert_eq!(trail.problem(&rechain(&lines)), Some((ProblemKind::BadSeal, 15)));
    assert_eq!(trail.problem(&rechain(&trail.lines()[10..])), Some((ProblemKind::WrongKey, 1)));
}

#[test]
fn a_recorder_does_not_sign_what_was_slipped_into_its_running_session() {
    let trail = Trail::new();
    let mut recorder = trail.start();
    call(&mut recorder, 0);
    let mut lines = trail.lines();
    lines[1] = replaced(&lines[1], r#""sum":10"#, r#""sum":1000"#);
    fs::write(&trail.path, rechain(&lines)).unwrap();
    end(&mut recorder);
    assert_eq!(trail.problem(&trail.bytes()), Some((ProblemKind::BadSeal, 5)));
}

#[test]
fn the_next_writer_chains_over_a_line_torn_anywhere() {
    let trail = Trail::new();
    trail.session(1);
    let bytes = trail.bytes();
    let looks_linked = memchr::memmem::find(&bytes, b"aaaa\"}").unwrap() + 6;
    let newlines = memchr::memchr_iter(b'\n', &bytes[..bytes.len() - 1]).flat_map(|at| [at, at + 1]);
    for cut in (1..bytes.len()).step_by(13).chain(newlines).chain([looks_linked, bytes.len() - 1]) {
        fs::write(&trail.path, &bytes[..cut]).unwrap();
        assert_eq!(trail.problem(&bytes[..cut]).unwrap().0, ProblemKind::UnsealedTail);
        trail.session(1);
        let mut mended = trail.bytes();
        let verdict = verify(&trail.public, &mended);
        assert!(verdict.problem.is_none() && verdict.notes(false).count() > 0, "cut at {cut}: {verdict:?}");
        assert!(Reader::open(&trail.path).unwrap().all(|line| line.is_ok()), "cut at {cut}");
        mended[cut - 1] ^= 1;
        assert!(trail.problem(&mended).is_some(), "the torn bytes are covered too");
    }
}

#[test]
fn a_long_session_is_sealed_on_the_way_and_cannot_be_cut_there() {
    let trail = Trail::new();
    trail.session(600);
    let lines = trail.lines();
    let seal =
        lines.iter().position(|line| memchr::memmem::find(line, b"\"closes\":false").is_some()).unwrap();
    assert!(seal <= 1000);
    assert_eq!(trail.problem(&lines.concat()), None);
    assert_eq!(trail.problem(&lines[..=seal].concat()), Some((ProblemKind::UnsealedTail, seal + 2)));
}

#[test]
fn threads_share_an_appender_and_its_syncs() {
    let trail = Trail::new();
    let appender = Arc::new(open(&trail.path, Some(&trail.key), true).unwrap());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut recorder = start(appender.clone());
                (0..10).for_each(|id| call(&mut recorder, id));
                end(&mut recorder);
            });
            scope.spawn(|| trail.session(10));
        }
    });
    let verdict = verify(&trail.public, &trail.bytes());
    assert!(verdict.problem.is_none(), "{verdict:?}");
    assert_eq!((verdict.sessions, verdict.lines - verdict.seals), (8, 8 * 22));
}

#[test]
fn writers_that_would_break_the_chain_are_refused() {
    let trail = Trail::sample();
    let before = trail.bytes();
    let why = |opened: Result<Appender, Error>| opened.map(drop).unwrap_err().to_string();
    let (other, plain) = (trail.folder.path().join("other"), trail.folder.path().join("plain.jsonl"));
    let public = audit::generate_key(&other).unwrap();
    assert!(why(Appender::open(&trail.path)).contains("is an audit file; add to it with --audit"));
    assert!(why(open(&trail.path, None, false)).contains("is signed; give its --key"));
    assert!(why(open(&trail.path, Some(&other), false)).contains("another key"));
    assert!(why(open(&plain, Some(&public), false)).contains("is a public key"));
    assert!(!plain.exists());

    let staging = Staging::beside(&trail.path);
    assert!(staging.check().unwrap_err().to_string().contains("never rewritten"));
    call(&mut start(Arc::new(Appender::open(staging.path()).unwrap())), 0);
    assert!(
        staging.commit().is_err()
            && Staging::rewrite(&trail.path, &before, &fs::read(staging.path()).unwrap()).is_err()
    );
    assert_eq!(trail.bytes(), before);

    start(Arc::new(Appender::open(&plain).unwrap()));
    assert!(why(open(&plain, None, false)).contains("recorded without --audit"));
    fs::write(&trail.path, [&*before, b"{\"session\":\"x\",\"stderr\":\"\"}\n"].concat()).unwrap();
    assert!(why(open(&trail.path, Some(&trail.key), false)).contains("not chained"));
}

#[test]
fn a_file_cut_under_its_recorder_stops_it() {
    let trail = Trail::new();
    let mut recorder = trail.start();
    fs::write(&trail.path, "").unwrap();
    let error = recorder.write(1.0, &Event::Stderr("x".into())).unwrap_err();
    assert!(error.to_string().contains("was cut short"));
}
