//! The other end in the end-to-end tests: a server, a client or a project's test command, on any system.
//!
//! `peer SCRIPT [ARGUMENT…]` runs a script, which is often one word: `peer echo`. A copy of this
//! program under another name, such as `srv`, runs the file `srv.steps` beside it instead.
//!
//! `script.rs` has the syntax, and `steps.rs` lists the steps.

mod clients;
mod script;
mod servers;
mod steps;

use std::{env, fs, io, path::PathBuf, process};

fn main() {
    let status = run().unwrap_or_else(|error| {
        // Many tests hang up on their server.
        if error.kind() != io::ErrorKind::BrokenPipe {
            eprintln!("peer: {error}");
        }
        125
    });
    process::exit(status)
}

fn run() -> io::Result<i32> {
    let mut args: Vec<_> = env::args().collect();
    let own = own_path()?;
    let script = match own.file_stem().is_some_and(|name| name == "peer") {
        true => args.remove(1),
        false => fs::read_to_string(own.with_extension("steps"))?,
    };
    script::State::new(args).run(&script)
}

/// Without links, which only some systems have resolved already.
fn own_path() -> io::Result<PathBuf> {
    env::current_exe()?.canonicalize()
}
