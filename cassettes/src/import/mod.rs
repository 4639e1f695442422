//! Reads other tools' recordings.
