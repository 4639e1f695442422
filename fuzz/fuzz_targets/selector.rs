#![no_main]

use mcpreel_cassettes::{
    Frame, Selector,
    json::{Edit, Json},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((segments, value)) = text.split_once('\n') else { return };
    // Each `..` multiplies what the library finds by the depth of the message.
    if segments.matches("..").count() > 2 || text.len() > 512 {
        return;
    }
    // A list in brackets keeps the second from being followed without a tree.
    let paths = ["$.a", "$['a','a']"].map(|root| [root, segments].concat().parse::<Selector>());
    let message = Frame::new(format!(r#"{{"a":{value}}}"#));
    let ([Ok(path), Ok(listed)], Some(json)) = (paths, message.json()) else { return };

    // A tree has only the last value of a key that is given twice.
    let places = path.select(json);
    if segments.starts_with(['.', '[']) {
        assert!(listed.select(json).iter().all(|place| places.contains(place)));
    }
    assert!(path.values(json).iter().all(|value| Json::parse(value).is_some()));
    for edit in [Edit::Set(b"\"\\\"\""), Edit::Remove, Edit::Rename("\"")] {
        assert!(path.edit(json, edit).is_none_or(|edited| Json::parse(&edited).is_some()));
    }
    assert!(message.without(&[path]).json().is_some());
});
