//! Tamper evidence: a hash chain over the lines of a cassette, with signed seals.
