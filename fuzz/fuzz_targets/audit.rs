#![no_main]

use std::io::BufReader;

use mcpreel_cassettes::audit::Verifier;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let verdict = |capacity: usize| {
        let mut verifier = Verifier::new(None, Vec::new());
        let is_read = verifier.read(&mut BufReader::with_capacity(capacity, bytes)).is_ok();
        (is_read, serde_json::to_string(&verifier.verdict()).unwrap())
    };
    assert_eq!(verdict(7), verdict(1 << 16));
});
