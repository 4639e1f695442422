//! Internal to mcpreel: frames, the cassette format, selectors and redaction
