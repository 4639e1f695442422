#![no_main]

use mcpreel_cassettes::Lines;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&size, stream)) = bytes.split_first() else { return };
    let (mut lines, mut read) = (Lines::new(1 << 20), Vec::new());
    for chunk in stream.chunks(usize::from(size) + 1) {
        lines.push(chunk);
        loop {
            match lines.pop() {
                Ok(Some(line)) => read.push(line),
                Ok(None) => break,
                Err(_) => {
                    return assert!(
                        stream.to_ascii_lowercase().windows(15).any(|it| it == b"content-length:")
                    );
                }
            }
        }
    }
    read.extend(lines.rest());
    assert!(read.iter().eq(stream.split_inclusive(|&byte| byte == b'\n')));
});
