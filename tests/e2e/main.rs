//! Tests through the real binary. They need only Rust, and on Unix a POSIX shell.
//! Only a test of something that Unix alone has, such as a signal, uses `sh`.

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
