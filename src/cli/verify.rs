//! `mcpreel verify`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::{Staging, audit::is_audit_file};
use mcpreel_harness::{Settings, config::Config, files::server_name, run::Interrupted};
use mcpreel_inspect::drift::{Cassette, Reach, Verification, Verified};
use mcpreel_proxy::{Upstream, tell};
use serde_json::json;

use super::flags::{
    CompareArgs, LimitArgs, ReadOnlyArgs, RedactArgs, ReportArgs, ServerArgs, SettingsArgs, time,
};
use crate::{
    input::read_cassette,
    junit::{Outcome, case},
    process::{TROUBLE, block_on},
    scenario,
};

/// Send a cassette's requests to the live server, and report what has changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel verify git.jsonl -- mcp-server-git
  mcpreel verify --config .mcp.json --cassettes tests/cassettes --shape

Only listings, reads and tools that the server marks read-only are sent, unless you ask for more.")]
pub(super) struct Args {
    /// The cassette; without one, every server of --config is verified
    cassette: Option<PathBuf>,
    /// Take the servers from this client configuration, such as .mcp.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder that holds SERVER.jsonl for each server of --config
    #[arg(long, value_name = "DIR", conflicts_with = "cassette")]
    cassettes: Option<PathBuf>,
    /// Send every request, whatever its effects
    #[arg(long)]
    all: bool,
    /// Also send the calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    #[command(flatten)]
    read_only: ReadOnlyArgs,
    /// Write the answers that have changed into the cassette
    #[arg(long)]
    update: bool,
    /// How long to wait for the server to start, and for each answer
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time)]
    timeout: Duration,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    redaction: RedactArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    server: ServerArgs,
}

struct Target {
    name: String,
    cassette: Cassette,
    server: Upstream,
    settings: Settings,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.report.clone().reporting_errors("verify", || verify(args))
}

fn verify(args: Args) -> anyhow::Result<ExitCode> {
    let targets = args.targets()?;
    for tool in &args.tool {
        ensure!(
            targets.iter().any(|target| target.cassette.calls_tool(tool)),
            "no call of the tool `{tool}` is recorded"
        );
    }
    for path in targets.iter().map(|target| &target.cassette.path).filter(|_| args.update) {
        ensure!(
            !is_audit_file(path),
            "{} is an audit file, and --update would break its chain",
            path.display()
        );
    }
    let (mut all, mut failures, mut cases) = (Vec::new(), Vec::new(), Vec::new());
    for target in targets {
        let cassette = target.cassette.path.clone();
        // One server that is down must not hide what is wrong with the others.
        match args.verify(target) {
            Ok(verified) => {
                args.report.say(&verified);
                match verified.ok {
                    true if args.update => cases.push(case(&cassette, "update", Outcome::Passed)),
                    false if verified.sent == 0 => {
                        cases.push(case(&cassette, "verify", Outcome::Failed("nothing was verified".into())))
                    }
                    _ => cases.extend(args.compare.cases(&cassette, &verified.found)),
                }
                let skips = verified.skips().into_iter();
                cases.extend(
                    skips.map(|(it, _)| case(&cassette, &it.subject, Outcome::Skipped(it.message.clone()))),
                );
                all.push(verified);
            }
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                cases.push(case(&cassette, "verify", Outcome::Failed(format!("{error:#}"))));
                failures.push(format!("{error:#}"));
            }
        }
    }
    let passed = failures.is_empty() && all.iter().all(|verified| verified.ok);
    let report = json!({"cassettes": serde_json::to_value(all)?, "failures": failures});
    let status = args.report.finish("verify", passed, report, cases)?;
    for message in &failures {
        tell(message);
    }
    Ok(if failures.is_empty() { status } else { TROUBLE.into() })
}

impl Args {
    fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let file = self.settings.load()?;
        let flags = self
            .limits
            .clone()
            .onto(self.redaction.clone().onto(self.read_only.clone().onto(self.compare.flags())));
        let name = self.cassette.as_deref().map(server_name);
        let mut settings = file.resolve(name.as_deref(), &flags);
        if self.server.is_given() {
            let server = self.server.clone().upstream(&mut settings)?;
            ensure!(self.config.is_none(), "give either a server or --config");
            let (name, cassette) = name.zip(self.cassette.as_ref()).context("give the cassette to verify")?;
            return Ok(vec![Target { name, cassette: read_cassette(cassette)?, server, settings }]);
        }
        let Some(config) = self.config.as_ref().or(settings.config.as_ref()) else {
            bail!("no server is given; end with `-- COMMAND ARGS…`, or use --url URL or --config FILE");
        };
        let config = Config::read(config)?;
        let target = |name: &str, cassette: &Path| {
            let settings = file.resolve(Some(name), &flags);
            let server = config.server(name)?.upstream(settings.ca_cert.as_deref())?;
            anyhow::Ok(Target { name: name.to_owned(), cassette: read_cassette(cassette)?, server, settings })
        };
        if let Some((name, cassette)) = name.zip(self.cassette.as_ref()) {
            let owner = config.servers.iter().find(|server| server.stem() == name);
            return Ok(vec![target(owner.map_or(&name, |server| &server.name), cassette)?]);
        }
        let folder = self.cassettes.as_ref().or(settings.cassettes.as_ref());
        let folder = folder.context("give a cassette, or with --cassettes the folder that holds them")?;
        let (recorded, others): (Vec<_>, Vec<_>) =
            config.servers.iter().partition(|server| server.cassette(folder).exists());
        ensure!(
            !recorded.is_empty(),
            "{} holds no cassette for any server of {}",
            folder.display(),
            config.path.display()
        );
        for server in others {
            tell(format_args!("left out a server, since there is no {}", server.cassette(folder).display()));
        }
        recorded.into_iter().map(|server| target(&server.name, &server.cassette(folder))).collect()
    }

    fn verify(&self, Target { name, cassette, server, mut settings }: Target) -> anyhow::Result<Verified> {
        settings.environment.extend(server.settings());
        let reach = Reach { all: self.all, tools: self.tool.clone(), read_only: settings.read_only.clone() };
        let verification =
            Verification::new(cassette, self.compare.options(&settings), reach, settings.redaction());
        let verification = block_on(scenario::resend(verification, &name, server, &settings, self.timeout))?;
        let (mut verified, updated) = verification.finish(jiff::Timestamp::now());
        let path = verified.cassette.display();
        if let Some(updated) = updated
            && self.update
            && verified.sent > 0
        {
            Staging::rewrite(&verified.cassette, &updated.before, &updated.after)?;
            verified.updated = true;
        }
        for (line, why) in verified.unmendable.iter().filter(|_| self.update) {
            tell(format_args!("{path}, line {line}: not updated, since {why}"));
        }
        let matches_server =
            self.compare.passes(&verified.found) || (self.update && verified.unmendable.is_empty());
        verified.ok = matches_server && verified.sent > 0;
        Ok(verified)
    }
}
