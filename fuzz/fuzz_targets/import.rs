#![no_main]

use std::fs;

use mcpreel_cassettes::{Reader, Redaction, import::import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let [foreign, cassette] = ["foreign", "c.jsonl"].map(|name| folder.path().join(name));
    fs::write(&foreign, bytes).unwrap();
    match import(&foreign, &cassette, Redaction::default()) {
        Ok(_) => assert!(Reader::open(&cassette).unwrap().all(|line| line.is_ok())),
        Err(_) => assert!(!cassette.exists()),
    }
});
