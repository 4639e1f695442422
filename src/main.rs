//! The `mcpreel` command.

mod cli;
mod clients;
mod demo;
mod job;
mod junit;
mod report;
mod scenario;
mod settings;
mod suite;
mod viewer;

fn main() -> std::process::ExitCode {
    // Under `run`, this program also stands in for the servers' commands, by their names.
    let outcome = suite::stand_in().unwrap_or_else(cli::run);
    outcome.unwrap_or_else(|error| cli::fail(&error))
}
