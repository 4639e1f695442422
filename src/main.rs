//! The `mcpreel` command.

mod cli;
mod clients;
mod demo;
mod fixture;
mod input;
mod job;
mod junit;
mod output;
mod platform;
mod process;
mod report;
mod scenario;
mod settings;
mod suite;
mod tidy;
mod viewer;

fn main() -> std::process::ExitCode {
    // Under `run`, this program also stands in for the servers' commands, by their names.
    let outcome = suite::stand_in().unwrap_or_else(cli::run);
    outcome.unwrap_or_else(|error| process::fail(&error))
}
