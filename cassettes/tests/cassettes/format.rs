//! What is written is what is read, and what is damaged is found.

use std::{fs, io::Write, path::Path, sync::Arc};

use mcpreel_cassettes::{
    Appender, End, Error, Event, FaultNote, Frame, Header, Http, Line, Reader, Recorder, Redaction, Redactor,
    Side, Store,
};
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

fn write(session: &str, events: &[Event]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c.jsonl");
    let redactor = Redactor::new(Redaction { off: true, ..Redaction::default() });
    let mut recorder = Recorder::for_session(session, Arc::new(Appender::open(&path).unwrap()), redactor);
    events.iter().zip(0..).for_each(|(event, tick)| recorder.write(f64::from(tick) * 1.125, event).unwrap());
    fs::read(path).unwrap()
}

fn read(file: &[u8]) -> Result<(Vec<Line>, Vec<usize>), Error> {
    let mut reader = Reader::new(Path::new("c.jsonl"), file);
    let lines = reader.by_ref().collect::<Result<_, _>>()?;
    Ok((lines, reader.torn().iter().map(|torn| torn.line).collect()))
}

fn essence(event: &Event) -> String {
    match event {
        Event::Message(side, it) => {
            format!("{side:?} {:?} {:?} {:?} {:?}", it.kind(), it.compact(), it.exchange, it.http)
        }
        other => format!("{other:?}"),
    }
}

fn event() -> impl Strategy<Value = Event> {
    let bytes = prop_oneof![
        value(text()).prop_map(|result| respelt(&json!({"id": 1, "result": result})).into_bytes()),
        value(text()).prop_map(|stray| stray.to_string().into_bytes()),
        text().prop_map(String::into_bytes),
        prop::collection::vec(any::<u8>(), 0..8),
        Just(b"{\"method\":\"\xFF\",\"params\":\"\\ud800\"}".to_vec()),
    ];
    let http = (
        prop::option::of(100..600u16),
        prop::collection::btree_map(text(), text(), 0..2),
        prop::option::of(text()),
    );
    let http =
        http.prop_map(|(status, headers, body)| Arc::new(Http { status, headers, body, ..Http::default() }));
    let message = (any::<bool>(), bytes, any::<Option<u64>>(), prop::option::of(http));
    prop_oneof![
        6 => message.prop_map(|(is_client, bytes, exchange, http)| {
            let mut frame = Frame::new(bytes);
            (frame.exchange, frame.http) = (exchange, http.filter(|http| **http != Http::default()));
            Event::Message(if is_client { Side::Client } else { Side::Server }, frame)
        }),
        1 => text().prop_map(Event::Stderr),
        1 => text().prop_map(|it| Event::Start(Box::new(Header { command: vec![it], ..Header::default() }))),
        1 => text().prop_map(|it| Event::Fault(Box::new(FaultNote { spec: it.clone(), delivered: vec![it], ..FaultNote::default() }))),
        1 => (any::<Option<i32>>(), any::<bool>()).prop_map(|(exit, died)| Event::End(End { exit, died, ..End::default() })),
    ]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn events_survive_the_round_trip(session in text(), events in prop::collection::vec(event(), 0..6)) {
        let file = write(&session, &events);
        let (lines, torn) = read(&file).unwrap();
        prop_assert!(torn.is_empty() && lines.len() == events.len());
        prop_assert!(str::from_utf8(&file).unwrap().lines().count() == events.len());
        let store = Store::in_memory(Path::new("c.jsonl"), file);
        for ((line, event), tick) in lines.iter().zip(&events).zip(0..) {
            prop_assert_eq!((&*line.session, essence(&line.event)), (&*session, essence(event)));
            if let Event::Message(side, _) = event {
                prop_assert_eq!(line.ms, f64::from(tick) * 1.125);
                prop_assert_eq!(essence(&Event::Message(*side, store.frame(line.span.clone(), line.checksum).unwrap())), essence(event));
            }
        }
    }
}

#[test]
fn a_line_torn_anywhere_costs_only_itself() {
    let start = Event::Start(Box::default());
    let quoting = Frame::new(r#"{"id":1,"result":[{"session":"x","stderr":"é\n"},1.5e3,true]}"#);
    let killed = write("killed", &[start.clone(), Event::Message(Side::Server, quoting)]);
    let next = write("next", &[start, Event::Stderr("hi".into())]);
    let whole = killed.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    for cut in (1..whole - 1).chain(whole + 1..killed.len() - 1) {
        // A recorder that starts later ends the line first. One that is running does not.
        for glue in [&b"\n"[..], b""] {
            let file = [&killed[..cut], glue, &next].concat();
            let (lines, torn) = read(&file).unwrap_or_else(|error| panic!("{error}: {}", lossy(&file)));
            let sessions: Vec<_> = lines.iter().map(|line| &*line.session).collect();
            let is_second = usize::from(cut > whole);
            assert_eq!(
                (&sessions[..], torn),
                (&["killed", "next", "next"][1 - is_second..], vec![1 + is_second]),
                "{}",
                lossy(&file)
            );
        }
    }
}

#[test]
fn a_person_may_leave_out_the_session_and_the_time_and_add_fields() {
    let file = r#"{"client": {"method": "a"}, "note": "no header"}
        {"mcpreel": 1, "colour": "blue"}
        {"ms": 5, "stderr": "x"}
        {"session": "line2", "future": {}}
        {"stderr": "y"}"#;
    let (lines, _) = read(file.as_bytes()).unwrap();
    let places: Vec<_> = lines.iter().map(|line| (line.number, &*line.session, line.ms)).collect();
    assert_eq!(places, [(1, "", 0.0), (2, "line2", 0.0), (3, "line2", 5.0), (5, "line2", 5.0)]);
}

#[test]
fn other_damage_is_an_error_that_says_what_is_wrong() {
    let cases: [(&[u8], _); 9] = [
        (b"{\"mcpreel\":1}\r{\"session\":\"a\",\"ms\":1,\"end\":{}}\r", "end in CR"),
        (b"\xFF\xFE{\0", "UTF-16"),
        (b"[\n", "no cassette"),
        (br#"{"client":{},"server":{}}"#, "more than one event"),
        (br#"{"mcpreel":"1"}"#, "the format's version"),
        (br#"{"server_base64":"!"}"#, "base64"),
        (br#"{"end":{"exit":"0"}}"#, "\"end\" is wrong"),
        (br#"{"session":1,"stderr":""}"#, "\"session\" must be a string"),
        (br#"{"server":{},"http":{"status":-1}}"#, "\"http\" is wrong"),
    ];
    for (file, why) in cases {
        let error = read(file).unwrap_err().to_string();
        assert!(error.starts_with("c.jsonl, line 1: ") && error.contains(why), "{error}");
    }
}

#[test]
fn a_line_that_another_recorder_is_writing_is_not_taken_for_torn() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c.jsonl");
    fs::write(&path, write("a", &[Event::Stderr("first".into())])).unwrap();
    let line = write("a", &[Event::Stderr("x".repeat(1 << 20))]);
    let mut other = fs::File::options().append(true).open(&path).unwrap();
    let writing = std::thread::spawn(move || (0..20).for_each(|_| other.write_all(&line).unwrap()));
    while !writing.is_finished() {
        Appender::open(&path).unwrap();
    }
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 21);
}
