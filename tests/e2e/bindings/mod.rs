//! Import, help and completions, the Rust library, and the command behind the Python and Node packages.

mod first;
mod fixture;
mod help;
mod import;
mod library;
