#![no_main]

use mcpreel_cassettes::{json::Values, sse::Events};

const LIMIT: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&size, body)) = bytes.split_first().filter(|_| bytes.len() < LIMIT) else { return };
    let read = |size: usize| {
        let (mut events, mut values) = (Events::new(LIMIT), Values::new(LIMIT));
        let (mut read_events, mut read_values) = (Vec::new(), Vec::new());
        for chunk in body.chunks(size) {
            events.push(chunk);
            values.push(chunk);
            read_events.extend(std::iter::from_fn(|| events.pop().unwrap()));
            read_values.extend(std::iter::from_fn(|| values.pop().unwrap()));
        }
        (read_events, read_values, values.rest())
    };
    assert_eq!(read(usize::from(size) + 1), read(LIMIT));
});
