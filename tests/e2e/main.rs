//! Tests through the real binary. They need only Rust and a POSIX shell.

mod demo;
mod drift;
mod read;
mod suite;
mod support;
