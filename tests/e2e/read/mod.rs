//! The commands that read cassettes.
