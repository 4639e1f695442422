//! Tests through the real binary. Their servers and clients are the program in `peer/`.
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
