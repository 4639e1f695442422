//! What `record`, `replay` and `proxy` share: they serve clients until the end, and give a verdict.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{anyhow, bail, ensure};
use mcpreel_cassettes::End;
use mcpreel_proxy::{Listener, platform::Signals, serve_stdio, tell};
use mcpreel_replay::{Fault, Verdict};

use super::{Breaking, Limiting, Listening, Redacting, SettingsFile};
use crate::{
    input::server_name,
    job::Job,
    process::{TROUBLE, block_on, status},
    settings::Settings,
};

#[derive(clap::Args)]
pub(crate) struct Serving {
    /// The server's name, for its entry in mcpreel.yaml and for server= [default: the cassette's, or server]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Share positions, variables, fault counters and the report with other processes through DIR
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Write the verdict to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    file: SettingsFile,
    #[command(flatten)]
    breaking: Breaking,
    #[command(flatten)]
    redacting: Redacting,
    #[command(flatten)]
    listening: Listening,
}

impl Serving {
    /// The server's name, and all that holds for it. `flags` are the command's own.
    pub(crate) fn settings(
        &self,
        cassette: Option<&Path>,
        flags: Settings,
    ) -> anyhow::Result<(String, Settings)> {
        let name = self.name.clone().or(cassette.map(server_name)).unwrap_or_else(|| "server".into());
        let flags = Settings { state: self.state.clone(), report: self.report.clone(), ..flags };
        let flags =
            self.redacting.clone().onto(self.breaking.clone().onto(self.limiting.clone().onto(flags)));
        for fault in &flags.fault {
            fault.check_server(&name).map_err(|why| anyhow!("{why}; change the selector or --name"))?;
        }
        let mut settings = self.file.load()?.resolve(Some(&name), &flags);
        settings.fault.retain(|fault| fault.is_for(&name));
        if let Some(fault) =
            settings.fault.iter().find(|fault| fault.needs_http() && self.listening.listen().is_none())
        {
            bail!("the fault `{fault}` needs a client on HTTP; add --listen, or use error=CODE over stdio");
        }
        if settings.fault.iter().any(Fault::is_random) {
            tell(format_args!("faults are drawn with --seed {}", settings.seed.unwrap_or(0)));
        }
        Ok((name, settings))
    }

    pub(crate) fn serve(self, job: Job) -> anyhow::Result<ExitCode> {
        let pipeline = job.pipeline.clone();
        pipeline.check_faults()?;
        let served = block_on(async {
            let Some(listen) = self.listening.listen() else { return serve_stdio(&pipeline).await };
            let mut signals = Signals::new()?;
            let listener = Listener::bind(&listen, &pipeline).await?;
            writeln!(std::io::stdout(), "{}", listener.url())?;
            listener.serve(async { _ = signals.stop().await }).await.map(|()| End::default())
        });
        let has_lost_its_recording = job.has_lost_its_recording();
        let verdict = job.finish()?;
        verdict.failures().into_iter().for_each(tell);
        let status = exit_status(served?, &verdict)?;
        Ok(if has_lost_its_recording && status == ExitCode::SUCCESS { TROUBLE.into() } else { status })
    }
}

/// Over stdio a server's own status is passed on. Where it is 0, the verdict decides.
fn exit_status(end: End, verdict: &Verdict) -> anyhow::Result<ExitCode> {
    ensure!(end.error.is_none(), end.error.unwrap_or_default());
    Ok(if end.status() == 0 { status(verdict.ok) } else { end.status().into() })
}
