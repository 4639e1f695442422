#![no_main]

use mcpreel_cassettes::{
    Frame,
    json::{Json, differences},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.starts_with('\u{feff}')
    {
        assert_eq!(
            Frame::new(bytes.to_vec()).is_json(),
            serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        );
    }
    for frame in Frame::new(bytes.to_vec()).messages() {
        let Some(json) = frame.json() else { continue };
        let canonical = json.canonical();
        let canonical = Json::parse(&canonical).unwrap();
        assert_eq!(canonical.canonical(), canonical.bytes());
        assert_eq!(differences(json, canonical), []);
        assert!(Json::parse(&frame.key()).is_some() && Json::parse(&frame.outcome()).is_some());
        json.to_unfolded_value();
        frame.title();
        for key in ["name", "_meta", "task"] {
            assert_eq!(frame.param(key), frame.params().and_then(|params| params.get(key)));
        }

        let id = Json::parse(b"\"new\"").unwrap();
        let moved = frame.with_id(id);
        let read_again = Frame::new(moved.to_line());
        assert!(read_again.json().is_some());
        if frame.id().is_some() {
            assert_eq!((moved.id(), read_again.id(), moved.params()), (Some(id), Some(id), frame.params()));
        }
    }
});
