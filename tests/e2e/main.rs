//! Tests through the real binary. They need only Rust and a POSIX shell.

mod bindings;
mod compatibility;
mod demo;
mod drift;
mod help;
mod http;
mod import;
mod load;
mod modes;
mod read;
mod reports;
mod stdio;
mod suite;
mod support;
mod variants;
