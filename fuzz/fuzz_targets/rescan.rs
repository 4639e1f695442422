#![no_main]

use std::path::Path;

use mcpreel_cassettes::{Redaction, Redactor, Store, rescan};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let store = |bytes: &[u8]| Store::in_memory(Path::new("c.jsonl"), bytes.to_vec());
    let (mut seen, mut tidied, mut events) = (Vec::new(), Vec::new(), 0);
    let outcome = rescan(&store(bytes), &mut Redactor::new(Redaction::default()), |row| {
        seen.extend_from_slice(row.bytes);
        tidied.extend(row.to_bytes());
        events += usize::from(row.line.is_some());
        row.secrets();
    });
    if outcome.is_ok() {
        assert_eq!(seen, bytes);
        assert_eq!(store(&tidied).reader().map(Result::unwrap).count(), events);
    }
});
