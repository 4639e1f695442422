//! The `mcpreel` command.

mod cli;
mod demo;
mod input;
mod junit;
mod log;
mod output;
mod process;
mod report;
mod scenario;
mod ship;
mod sweep;
mod tidy;
mod viewer;

use std::{process::ExitCode, thread};

use mcpreel_harness::StandIn;

fn main() -> ExitCode {
    if !cfg!(windows) {
        return run();
    }
    // The main thread has 1 MiB there, which the deepest JSON that we read would overflow. Unix gives 8.
    match thread::Builder::new().stack_size(8 << 20).spawn(run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => process::fail(&error.into()),
    }
}

fn run() -> ExitCode {
    // Under `run`, this program also stands in for the servers' commands, by their names.
    let outcome = match StandIn::detect() {
        Some(stand_in) => log::start(false).and_then(|()| stand_in.run()),
        None => cli::run(),
    };
    outcome.unwrap_or_else(|error| process::fail(&error))
}
