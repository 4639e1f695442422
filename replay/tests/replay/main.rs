//! The player and the faults, as transcripts in virtual time. `transcript.rs` explains the notation.

mod causes;
mod eras;
mod faults;
mod matching;
mod properties;
mod stubs;
mod transcript;
mod variables;
