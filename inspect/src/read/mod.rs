//! What a cassette holds: transcripts, statistics and exports.
