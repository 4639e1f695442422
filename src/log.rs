//! Diagnostics, which `--verbose` or `MCPREEL_LOG` switches on.

use std::{
    env,
    fs::File,
    io::{self, Write},
    sync::Mutex,
};

use anyhow::Context;
use mcpreel_cassettes::{Redactor, Side, text::printable};
use mcpreel_harness::Settings;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt};

/// `MCPREEL_LOG` is `stderr`, `1` or a level's name for stderr, and otherwise a file to append to.
pub(crate) fn start(is_verbose: bool) -> anyhow::Result<()> {
    let place = env::var_os("MCPREEL_LOG").unwrap_or_default();
    let output: Box<dyn Write + Send> =
        match place.to_str() {
            Some("" | "0" | "false" | "off") if !is_verbose => return Ok(()),
            Some("" | "0" | "false" | "off" | "1" | "true" | "stderr") => Box::new(io::stderr()),
            Some("error" | "warn" | "info" | "debug" | "trace") => Box::new(io::stderr()),
            _ => {
                crate::output::protect(place.as_ref())?;
                let file = File::options().append(true).create(true).open(&place);
                Box::new(file.with_context(|| {
                    format!("cannot write to {}, which MCPREEL_LOG names", place.display())
                })?)
            }
        };
    let writer = Redacted { output, redactor: Redactor::new(Settings::default().redaction()) };
    let layer = fmt::layer().with_writer(Mutex::new(writer)).with_level(false).with_target(false);
    // The libraries that we use would log whole messages.
    let ours = Targets::new().with_target("mcpreel", Level::DEBUG);
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(ours))?)
}

struct Redacted {
    output: Box<dyn Write + Send>,
    redactor: Redactor,
}

/// Each write is one whole line.
impl Write for Redacted {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = self.redactor.string(Side::Client, String::from_utf8_lossy(line).trim_end());
        self.output
            .write_all(format!("mcpreel[{}] {}\n", std::process::id(), printable(&text)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
