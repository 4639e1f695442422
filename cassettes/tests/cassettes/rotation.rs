//! Trails of several segments, from the writer to the verifier.

use std::{
    cell::Cell,
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};

use jiff::Timestamp;
use mcpreel_cassettes::{
    Appender, Calls, Event, Frame, Header, Reader, Recorder, Redaction, Redactor, Side,
    audit::{self, Policy, ProblemKind, PublicKey, Segment, TrailVerdict, TrailVerifier},
    open_unpacked,
};
use proptest::{prelude::*, sample::Index};

use crate::audit::{call, end, rechain};

thread_local! {
    static DAY: Cell<i64> = const { Cell::new(0) };
}

fn clock() -> Timestamp {
    Timestamp::from_second((20_000 + DAY.get()) * 86_400).unwrap()
}

fn next_day() {
    DAY.set(DAY.get() + 1);
}

struct Trail {
    folder: tempfile::TempDir,
    key: PublicKey,
    retain: Option<Duration>,
}

impl Trail {
    fn new() -> Self {
        DAY.set(0);
        let folder = tempfile::tempdir().unwrap();
        let key = PublicKey::load(&audit::generate_key(&folder.path().join("key")).unwrap()).unwrap();
        Self { folder, key, retain: None }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("a.jsonl")
    }

    fn open(&self) -> Result<Appender, mcpreel_cassettes::Error> {
        let (key, rotate) = (Some(self.folder.path().join("key")), "1d".parse().unwrap());
        Appender::open_audit(&self.path(), Policy { key, rotate, retain: self.retain, clock, sync: false })
    }

    /// A session with an appender of its own, as another process has.
    fn start(&self) -> Recorder {
        let mut recorder = Recorder::new(Arc::new(self.open().unwrap()), Redactor::new(Redaction::default()));
        recorder
            .write(0.0, &Event::Start(Box::new(Header { started: Some(clock()), ..<_>::default() })))
            .unwrap();
        recorder
    }

    fn session(&self) {
        let mut recorder = self.start();
        call(&mut recorder, 0);
        end(&mut recorder);
    }

    /// A session on each of these days, and one through all of them whose last call takes a night.
    fn of_days(days: usize) -> Self {
        let trail = Self::new();
        let mut lasting = trail.start();
        for day in 1..days {
            trail.session();
            call(&mut lasting, day);
            if day + 1 == days {
                say(&mut lasting, Side::Client, r#"{"id":"slow","method":"wait"}"#);
            }
            next_day();
        }
        trail.session();
        say(&mut lasting, Side::Server, r#"{"id":"slow","result":{}}"#);
        end(&mut lasting);
        trail
    }

    /// The closed ones, and then the current.
    fn files(&self) -> Vec<PathBuf> {
        Segment::all(&self.path()).unwrap().into_iter().map(|it| it.path).chain([self.path()]).collect()
    }

    fn verdict(&self) -> TrailVerdict {
        verify(&self.path(), None, &self.key)
    }

    /// Each finding's kind and segment.
    fn findings(&self) -> Vec<(ProblemKind, u64)> {
        let verdict = self.verdict();
        let gaps = verdict.gaps.iter().map(|gap| (gap.kind, gap.segment));
        verdict.problems().map(|(file, problem)| (problem.kind, file.number)).chain(gaps).collect()
    }
}

fn say(recorder: &mut Recorder, side: Side, message: &'static str) {
    recorder.write(2.0, &Event::Message(side, Frame::new(message))).unwrap();
}

fn verify(path: &Path, only: Option<u64>, key: &PublicKey) -> TrailVerdict {
    let mut verifier = TrailVerifier::new(path, only.map(|it| it..=it), Some(key.clone()), Vec::new());
    while verifier.advance(1000).unwrap() {}
    verifier.verdict().unwrap()
}

fn content(path: &Path) -> Vec<u8> {
    let mut content = Vec::new();
    open_unpacked(path).unwrap().read_to_end(&mut content).map(|_| content).unwrap_or_default()
}

fn lines(path: &Path) -> Vec<Vec<u8>> {
    content(path).split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect()
}

#[test]
fn a_series_verifies_and_so_does_each_segment_alone() {
    let trail = Trail::of_days(4);
    let names: Vec<_> = trail.files().iter().map(|path| path.file_name().unwrap().to_owned()).collect();
    let dated =
        ["a.000001.2024-10-04.jsonl.gz", "a.000002.2024-10-05.jsonl.gz", "a.000003.2024-10-06.jsonl.gz"];
    assert_eq!(names, [&dated[..], &["a.jsonl"]].concat());
    assert_eq!(trail.findings(), []);
    for (path, number) in trail.files().iter().zip(1..) {
        assert!(verify(&trail.path(), Some(number), &trail.key).passes(), "segment {number}");
        let calls = Calls::new(Reader::open(path).unwrap()).map(Result::unwrap);
        assert_eq!(calls.filter(|call| call.response.is_some()).count(), 2, "segment {number}");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded(200))]

    #[test]
    fn any_changed_byte_of_a_series_is_found_in_its_segment(which: Index, at: Index, change in 1..=255u8, is_unpacked: bool) {
        static SAMPLE: LazyLock<Trail> = LazyLock::new(|| Trail::of_days(3));
        let (files, copy) = (SAMPLE.files(), tempfile::tempdir().unwrap());
        let (which, own) = (which.index(files.len()), |path: &Path| copy.path().join(path.file_name().unwrap()));
        for path in &files {
            fs::copy(path, own(path)).unwrap();
        }
        let mut bytes = if is_unpacked { content(&files[which]) } else { fs::read(&files[which]).unwrap() };
        let at = at.index(bytes.len());
        bytes[at] ^= change;
        fs::write(own(&files[which]), bytes).unwrap();
        // A few bytes of gzip's header say nothing of the content.
        prop_assume!(content(&own(&files[which])) != content(&files[which]));
        let verdict = verify(&own(&SAMPLE.path()), None, &SAMPLE.key);
        let blamed: Vec<_> = verdict.problems().map(|(file, _)| file.path.clone()).collect();
        prop_assert_eq!(blamed, [own(&files[which])]);
    }
}

#[test]
fn every_removal_swap_and_cut_of_a_segment_is_named() {
    let (trail, other) = (Trail::of_days(4), Trail::new());
    fs::copy(trail.folder.path().join("key"), other.folder.path().join("key")).unwrap();
    for _ in 0..4 {
        other.session();
        next_day();
    }
    let files = trail.files();
    for ((path, number), foreign) in files.iter().zip(1..).zip(other.files()) {
        let stored = fs::read(path).unwrap();
        for (second, its) in files.iter().zip(1..).filter(|(_, its)| *its > number) {
            let kept = fs::read(second).unwrap();
            fs::write(path, &kept).and_then(|()| fs::write(second, &stored)).unwrap();
            let findings = trail.findings();
            assert!(
                findings.contains(&(ProblemKind::SwappedSegment, its)),
                "{number} and {its}: {findings:?}"
            );
            fs::write(second, kept).unwrap();
        }
        fs::copy(foreign, path).unwrap();
        assert_eq!(trail.findings()[0], (ProblemKind::SwappedSegment, number.max(2)));
        fs::remove_file(path).unwrap();
        assert_eq!(trail.findings(), [(ProblemKind::MissingSegment, number)]);
        fs::write(path, &stored).unwrap();
        if *path != trail.path() {
            let lines = lines(path);
            let cuts = (0..lines.len())
                .map(|kept| lines[..kept].concat())
                .chain([stored[..stored.len() / 2].to_vec()]);
            for cut in cuts {
                fs::write(path, cut).unwrap();
                assert_eq!(trail.findings(), [(ProblemKind::CutSegment, number)]);
            }
            fs::write(path, [lines.concat(), b"more".into()].concat()).unwrap();
            assert_eq!(trail.findings(), [(ProblemKind::BrokenChain, number)]);
            fs::write(path, &stored).unwrap();
        }
    }
    assert_eq!(trail.findings(), []);
}

#[test]
fn retention_leaves_a_line_that_only_the_key_can_make() {
    let mut trail = Trail::of_days(6);
    trail.retain = Some(Duration::from_hours(2 * 24));
    trail.session();
    let verdict = trail.verdict();
    assert!(verdict.passes(), "{verdict:?}");
    assert_eq!((verdict.removed().unwrap().through, verdict.files[0].number, trail.files().len()), (3, 4, 3));

    fs::remove_file(&trail.files()[0]).unwrap();
    assert_eq!(trail.findings(), [(ProblemKind::MissingSegment, 4)]);
    let forged =
        String::from_utf8(content(&trail.path())).unwrap().replace(r#""through":3"#, r#""through":4"#);
    fs::write(trail.path(), forged).unwrap();
    fs::write(trail.path(), rechain(&lines(&trail.path()))).unwrap();
    assert_eq!(trail.findings()[0], (ProblemKind::BadSeal, 6));
}

#[test]
fn a_line_slipped_in_before_another_recorder_rotates_is_found() {
    let trail = Trail::new();
    let mut victim = trail.start();
    call(&mut victim, 0);
    let changed = String::from_utf8(content(&trail.path())).unwrap().replace(r#""sum":10"#, r#""sum":99"#);
    fs::write(trail.path(), changed).unwrap();
    fs::write(trail.path(), rechain(&lines(&trail.path()))).unwrap();
    next_day();
    trail.session();
    end(&mut victim);
    assert_eq!(trail.findings(), [(ProblemKind::BadSeal, 2)]);
}

#[test]
fn the_next_recorder_finishes_a_rotation_that_was_broken_off_anywhere() {
    for step in ["closed", "renamed", "created", "begun", "compressing", "compressed", "drafted"] {
        let trail = Trail::of_days(2);
        let packed = trail.files().remove(0);
        let (closed, plain, first) =
            (content(&packed), packed.with_extension(""), lines(&trail.path()).remove(0));
        fs::remove_file(trail.path()).unwrap();
        if !matches!(step, "compressed" | "drafted") {
            fs::remove_file(&packed).unwrap();
        }
        if step != "drafted" {
            fs::write(if step == "closed" { trail.path() } else { plain }, closed).unwrap();
        }
        match step {
            "created" => fs::write(trail.path(), ""),
            "begun" => fs::write(trail.path(), &first[..50]),
            "compressing" | "drafted" => fs::write(packed.with_added_extension("part"), [7; 9000]),
            _ => Ok(()),
        }
        .unwrap();
        trail.session();
        assert_eq!(trail.findings(), [], "{step}");
        assert_eq!(trail.files(), [packed, trail.path()], "{step}");
        assert_eq!(fs::read_dir(trail.folder.path()).unwrap().count(), 4, "{step}");
    }
}

#[test]
fn an_older_copy_in_the_current_place_is_found_and_overwrites_nothing() {
    let trail = Trail::new();
    trail.session();
    let old = content(&trail.path());
    next_day();
    trail.session();
    fs::write(trail.path(), old).unwrap();
    assert_eq!(trail.findings(), [(ProblemKind::SwappedSegment, 1)]);
    assert!(trail.open().map(drop).unwrap_err().to_string().contains("an older copy"));
}
