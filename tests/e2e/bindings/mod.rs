//! The Rust library, and the command behind the Python and Node packages.

mod first;
mod fixture;
mod library;
