//! The commands that serve a whole project.

mod configs;
mod log;
mod project;
mod reach;
mod run;
mod stubs;
mod sweep;
mod tidy;
mod wrap;
