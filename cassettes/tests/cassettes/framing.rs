//! However a stream is cut, the same messages come out.

use std::{io::Read, time::Duration};

use mcpreel_cassettes::{
    Lines, TooLong,
    json::Values,
    sse::{Event, Events},
};
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

/// Gives at most so many bytes to each read.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.by_ref().take(self.1 as u64).read(buffer)
    }
}

fn events(stream: &str, size: usize) -> Vec<Event> {
    let (mut parser, mut events) = (Events::new(1 << 20), Vec::new());
    for chunk in stream.as_bytes().chunks(size) {
        parser.push(chunk);
        events.extend(std::iter::from_fn(|| parser.pop().unwrap()));
    }
    events
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn lines_do_not_depend_on_reads(lengths in prop::collection::vec(prop_oneof![0..9usize, 60_000..70_000usize], 0..5),
        rest in "[é\r]{0,2}", size in prop_oneof![1000..9000usize, Just(1 << 20)])
    {
        let stream = lengths.iter().map(|&length| "é".repeat(length) + "\n").collect::<String>() + &rest;
        let (mut lines, mut source) = (Lines::new(140_000), Trickle(stream.as_bytes(), size));
        let read: Vec<_> = std::iter::from_fn(|| lines.read(&mut source).unwrap()).collect();
        prop_assert!(read.iter().eq(stream.split_inclusive('\n')));
    }

    #[test]
    fn only_a_line_past_the_limit_is_refused(length in 0..20usize, size in 1..30usize) {
        let stream = "x".repeat(length) + "\nnext";
        let read = Lines::new(10).read(&mut Trickle(stream.as_bytes(), size));
        prop_assert_eq!(read.ok().flatten().map(|line| line.len()), (length <= 10).then_some(length + 1));
    }

    #[test]
    fn events_do_not_depend_on_reads_or_line_endings(data in prop::collection::vec("[a:é \n]{0,6}", 0..4),
        ending in "\n|\r\n|\r", size in 1..20usize)
    {
        let stream: String = data.iter().map(|data| format!(": hi\ndata: {}\n\n", data.replace('\n', "\ndata: "))).collect();
        let read = events(&stream.replace('\n', &ending), size);
        prop_assert_eq!(read.iter().map(|event| lossy(&event.data)).collect::<Vec<_>>(), data);
    }

    #[test]
    fn values_do_not_depend_on_reads(values in prop::collection::vec(value(text()), 0..4), gap in "|\n|\r\n ", size in 1..20usize) {
        let values: Vec<_> = values.iter().map(|value| json!({"v": value}).to_string()).collect();
        let (mut parser, mut read) = (Values::new(1 << 20), Vec::new());
        for chunk in (values.join(&gap) + &gap).as_bytes().chunks(size) {
            parser.push(chunk);
            read.extend(std::iter::from_fn(|| parser.pop().unwrap()).map(lossy));
        }
        prop_assert_eq!((read, parser.rest()), (values, None));
    }
}

#[test]
fn an_event_has_its_fields_and_a_priming_event_is_no_message() {
    let read = events(
        "\u{feff}id: 1\nretry: 50\ndata:\n\nevent: endpoint\ndata:/a\n\ndata: {}\n\ndata: unfinished",
        1,
    );
    assert_eq!(
        read[0],
        Event { id: Some("1".into()), retry: Some(Duration::from_millis(50)), ..Event::default() }
    );
    assert_eq!((&*read[1].name, &*read[1].data), ("endpoint", &b"/a"[..]));
    assert_eq!(read.iter().map(Event::is_message).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_ends() {
    let (mut events, mut values) = (Events::new(10), Values::new(10));
    events.push(&b"data: 123\n".repeat(4));
    values.push(b"[\"12345678901");
    assert_eq!((events.pop(), values.pop()), (Err(TooLong(10)), Err(TooLong(10))));
}
