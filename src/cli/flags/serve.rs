//! What `record`, `replay` and `proxy` share: they serve clients until the end, and give a verdict.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{anyhow, bail};
use mcpreel_cassettes::End;
use mcpreel_harness::{Server, Settings, files::server_name, stubs};
use mcpreel_proxy::{Listener, Upstream, platform::Signals, serve_stdio, tell};
use mcpreel_replay::{Fault, Verdict};

use super::{FaultArgs, LimitArgs, ListenArgs, RedactArgs, ServerArgs, SettingsArgs};
use crate::{
    output,
    process::{block_on, status},
    report,
};

#[derive(clap::Args)]
pub(crate) struct ServeArgs {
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
    limits: LimitArgs,
    #[command(flatten)]
    file: SettingsArgs,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    redaction: RedactArgs,
    #[command(flatten)]
    listen: ListenArgs,
}

impl ServeArgs {
    /// Serves what `open` makes of the server's name and settings. `flags` are the command's own.
    pub(crate) fn serve(
        self,
        cassette: Option<&Path>,
        flags: Settings,
        live: ServerArgs,
        open: impl FnOnce(&str, Settings) -> anyhow::Result<Server>,
    ) -> anyhow::Result<ExitCode> {
        let name = self.name.clone().or(cassette.map(server_name)).unwrap_or_else(|| "server".into());
        let token = self.listen.listen().and_then(|listen| listen.access.token);
        let environment = Vec::from_iter(token.map(|token| ("MCPREEL_TOKEN".into(), token)));
        let flags = Settings { state: self.state.clone(), report: self.report.clone(), environment, ..flags };
        let flags = self.redaction.clone().onto(self.faults.clone().onto(self.limits.clone().onto(flags)));
        let settings = self.file.load().map(|file| file.resolve(Some(&name), &flags));
        let report = settings.as_ref().unwrap_or(&flags).report.clone();
        let served = settings.and_then(|mut settings| {
            if let Some(report) = &report {
                output::protect(report)?;
            }
            self.select_faults(&name, &flags, &mut settings)?;
            stubs::check_servers(&flags.stubs, &[&name])?;
            let upstream = live.upstream(&mut settings);
            self.serve_and_judge(&open(&name, settings)?, upstream)
        });
        let (mut verdict, status) =
            served.inspect_err(|error| report::write_failure(report.as_deref(), error))?;
        if let Err(error) = &status {
            verdict.failures.push(report::reason(error));
            verdict.ok = false;
        }
        if let Some(path) = &report {
            output::write_json(path, &verdict)?;
        }
        status
    }

    /// Keeps the faults that are for this server, and refuses one that could never fire.
    fn select_faults(&self, name: &str, flags: &Settings, settings: &mut Settings) -> anyhow::Result<()> {
        for fault in &flags.fault {
            fault.check_server(name).map_err(|why| anyhow!("{why}; change the selector or --name"))?;
        }
        settings.fault.retain(|fault| fault.is_for(name));
        if let Some(fault) =
            settings.fault.iter().find(|fault| fault.needs_http() && self.listen.listen().is_none())
        {
            bail!("the fault `{fault}` needs a client on HTTP; add --listen, or use error=CODE over stdio");
        }
        if settings.fault.iter().any(Fault::is_random) {
            tell(format_args!("faults are drawn with --seed {}", settings.seed.unwrap_or(0)));
        }
        Ok(())
    }

    /// There is a verdict even if serving broke off.
    fn serve_and_judge(
        &self,
        server: &Server,
        upstream: anyhow::Result<Upstream>,
    ) -> anyhow::Result<(Verdict, anyhow::Result<ExitCode>)> {
        let pipeline = server.pipeline(upstream.into())?;
        pipeline.check_faults()?;
        for note in stubs::refuse_any(&stubs::check_before(&[server]))? {
            tell(note);
        }
        let served = block_on(async {
            let Some(listen) = self.listen.listen() else { return serve_stdio(&pipeline).await };
            let mut signals = Signals::new()?;
            let listener = Listener::bind(&listen, &pipeline).await?;
            writeln!(std::io::stdout(), "{}", listener.url())?;
            listener.serve(async { _ = signals.stop().await }).await.map(|()| End::default())
        });
        let loss =
            match server.recording.is_some() && !server.is_distorted() && server.state.trouble().is_some() {
                true => Some("the recording failed"),
                false if server.state.has_failed_to_sign_in() => Some("the stored login failed"),
                // A listener's server may come up after it, so there a 502 is nothing to fail for.
                false => (server.state.has_lost_a_request() && self.listen.listen().is_none())
                    .then_some("a message to or from the server was lost"),
            };
        let (stale_stubs, notes) = stubs::sentences(&stubs::check_after(server)?);
        let (fate, mut verdict) = (server.settle(None)?, server.verdict()?);
        verdict.ok &= stale_stubs.is_empty();
        verdict.failures.extend(stale_stubs);
        for message in fate.iter().chain(&notes).chain(&verdict.failures) {
            tell(message);
        }
        let status = served.and_then(|end| exit_status(end, &verdict, loss));
        Ok((verdict, status))
    }
}

/// Over stdio, a server's non-zero status is passed on. Otherwise a failed verdict gives 1, and a loss gives 2.
fn exit_status(end: End, verdict: &Verdict, loss: Option<&str>) -> anyhow::Result<ExitCode> {
    let (own, has_own) = (end.status(), end.exit.or(end.signal).is_some_and(|status| status != 0));
    match (end.error, loss) {
        (Some(error), _) => bail!(error),
        (_, Some(loss)) if verdict.ok && !has_own => bail!("{loss}"),
        _ => Ok(if own == 0 { status(verdict.ok) } else { own.into() }),
    }
}
