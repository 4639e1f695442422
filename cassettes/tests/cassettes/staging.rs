//! Which recordings may replace a cassette.

use std::fs;

use mcpreel_cassettes::{Commit, Staging};

#[test]
fn only_a_recording_with_an_answer_replaces_a_cassette() {
    let folder = tempfile::tempdir().unwrap();
    let cassette = folder.path().join("c.jsonl");
    let request = r#"{"client":{"id":1,"method":"tools/call"}}"#;
    let good = format!("{request}\n{}\n", r#"{"server":{"id":1,"result":{}}}"#);
    fs::write(&cassette, &good).unwrap();
    let commit = |response: &str| {
        let staging = Staging::beside(&cassette);
        fs::write(staging.path(), format!("{request}\n{response}\n")).unwrap();
        staging.commit().unwrap()
    };
    assert_eq!(commit(""), Commit::NoCalls);
    assert_eq!(
        commit(r#"{"server":{"id":1,"error":{}},"http":{"status":502,"body":"down"}}"#),
        Commit::NoCalls
    );
    assert_eq!(fs::read_to_string(&cassette).unwrap(), good);
    assert_eq!(
        commit(r#"{"server":{"id":1,"error":{}},"http":{"status":200}}"#),
        Commit::Replaced { dropped: vec![] }
    );
}
