//! The commands that serve a whole project.
#![cfg(unix)]

mod configs;
mod log;
mod project;
mod reach;
mod run;
mod stubs;
mod sweep;
mod tidy;
mod wrap;
