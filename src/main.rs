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

use mcpreel_harness::StandIn;

fn main() -> std::process::ExitCode {
    // Under `run`, this program also stands in for the servers' commands, by their names.
    let outcome = match StandIn::detect() {
        Some(stand_in) => log::start(false).and_then(|()| stand_in.run()),
        None => cli::run(),
    };
    outcome.unwrap_or_else(|error| process::fail(&error))
}
