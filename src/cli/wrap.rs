//! `mcpreel wrap`

use std::{
    env,
    io::{self, Write},
    path::{self, Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail};
use futures_util::{StreamExt, stream};
use mcpreel_cassettes::{audit::is_audit_file, text::printable};
use mcpreel_harness::{
    Settings,
    config::{self, Config, Configured, Found, Recorder},
    files::server_name,
    spec::Spec,
};
use mcpreel_proxy::{
    Upstream,
    login::{self, Store},
};
use tokio::time::{Instant, timeout_at};

use super::flags::{SettingsArgs, TrailArgs};
use crate::process::block_on;

/// Edit a client's configuration so that its everyday sessions are recorded
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel wrap
  mcpreel wrap .mcp.json --cassettes ~/cassettes
  mcpreel wrap .mcp.json --undo")]
#[command(mut_args = needing_file)]
pub(super) struct Args {
    /// A client's configuration, such as .mcp.json. With none, list those on this machine and change nothing
    file: Option<PathBuf>,
    /// Record each server to DIR/<server>.jsonl
    #[arg(long, value_name = "DIR")]
    cassettes: Option<PathBuf>,
    /// Change only this server; may be repeated
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
    /// Take the recorders out again, and keep any edits made since
    #[arg(long, conflicts_with = "cassettes")]
    undo: bool,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    audit: TrailArgs,
}

/// Every flag needs FILE, or `wrap --undo` would just print the list. A flag that the environment sets is exempt.
fn needing_file(arg: clap::Arg) -> clap::Arg {
    if arg.is_positional() || arg.get_env().is_some() { arg } else { arg.requires("file") }
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let lines = match &args.file {
        Some(file) => change(&args, file)?,
        None => list(&env::current_dir()?),
    };
    writeln!(io::stdout(), "{}", lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// It shows no command and no URL, which may hold secrets.
fn list(here: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for Found { client, path, config } in config::find(here) {
        let shown = path.strip_prefix(here).unwrap_or(&path).to_string_lossy();
        lines.push(format!("{} ({client})", printable(&shown)));
        match config {
            Ok(config) => lines.extend(list_servers(&config).iter().map(|line| format!("  {line}"))),
            Err(error) => lines.push(format!("  cannot be read: {error:#}")),
        }
        lines.push(String::new());
    }
    if lines.is_empty() {
        lines.push("No configuration with servers is in this project or in a client's usual places.".into());
    }
    lines.push("To record a file's servers, run `mcpreel wrap FILE --cassettes DIR`.".into());
    lines
}

fn list_servers(config: &Config) -> Vec<String> {
    let line = |server: &Configured, is_enabled: bool| {
        let cassette = server.recorder.as_ref().and_then(|recorder| recorder.args.get(1));
        let state = match (cassette, config.obstacle(server)) {
            (Some(cassette), _) => format!("wrapped, recorded to {}", printable(cassette)),
            (None, Some(obstacle)) => format!("cannot be wrapped: {obstacle}"),
            (None, None) => "not wrapped".into(),
        };
        format!("{}: {}{state}", printable(&server.name), if is_enabled { "" } else { "disabled, " })
    };
    let mut lines: Vec<_> = config.servers.iter().map(|server| line(server, true)).collect();
    lines.extend(config.disabled.iter().map(|server| line(server, false)));
    lines.extend(config.passed_over.iter().map(|entry| format!("passed over: {entry}")));
    if config.check_editable().is_err() {
        lines.push("`run` reads this file, but `wrap` cannot edit YAML".into());
    }
    lines
}

/// Wraps or restores the servers of a file, and returns what to tell the user.
fn change(args: &Args, file: &Path) -> anyhow::Result<Vec<String>> {
    let config = Config::read(file)?;
    config.check_editable()?;
    let before = config.recorders();
    for name in args.server.iter().filter(|name| !before.contains_key(*name)) {
        config.server(name)?;
    }
    let is_chosen = |name: &String| args.server.is_empty() || args.server.contains(name);
    let (mut wanted, mut lines) = (before.clone(), Vec::new());
    let mut say = |name: &str, what: String| lines.push(format!("{}: {what}", printable(name)));
    let will = if args.dry_run { "would be " } else { "" };
    if args.undo {
        for (name, _) in wanted.extract_if(.., |name, _| is_chosen(name)) {
            say(&name, format!("{will}restored"));
        }
    } else {
        config.check_cassette_names()?;
        let (settings, mut wrapped) = (args.settings.load()?, Vec::new());
        for server in config.servers.iter().filter(|server| is_chosen(&server.name)) {
            if let Some(obstacle) = config.obstacle(server) {
                if !args.server.is_empty() {
                    bail!("cannot wrap `{}`: {obstacle}", printable(&server.name));
                }
                say(&server.name, format!("left alone: {obstacle}"));
                continue;
            }
            let flags = Settings { cassettes: args.cassettes.clone(), ..Settings::default() };
            let folder = settings.resolve(Some(&server.name), &flags).cassettes;
            let cassette =
                absolute(&server.cassette(&folder.context("say where to record, with --cassettes DIR")?))?;
            refuse_test_settings(&settings, &server_name(cassette.as_ref()))?;
            let own = settings.resolve(Some(&server.name), &args.audit.clone().onto(Settings::default()));
            check_start(&own, cassette.as_ref())?;
            let recorder = args.recorder(&config, server, &cassette)?;
            let earlier = before.get(&server.name).and_then(|earlier| earlier.args.get(1));
            if !own.is_audited() && earlier.is_some_and(|cassette| is_audit_file(cassette.as_ref())) {
                say(
                    &server.name,
                    "gets no audit trail from now on; to keep one, give its flags again".into(),
                );
            }
            let is_new = wanted.insert(server.name.clone(), recorder.clone()) != Some(recorder);
            let state = if is_new { will } else { "already " };
            say(&server.name, format!("{state}recorded to {}", printable(&cassette)));
            wrapped.push(server);
        }
        for (server, advice) in wrapped.iter().zip(login_advice(&config, &wrapped, &settings)?) {
            if let Some(advice) = advice {
                say(&server.name, advice);
            }
        }
    }

    let (file, backup) = (file.display(), config.backup_path());
    if wanted == before {
        lines.push(format!(
            "{file} is unchanged{}",
            if args.undo { ": there is nothing to undo" } else { "" }
        ));
    } else {
        let rewrite = config.rewrite(&wanted)?;
        if args.dry_run {
            lines.push(format!("{file} is unchanged: this was a dry run"));
        } else {
            rewrite.write()?;
            lines.push(format!("Restart the client, so that it reads {file} again."));
            if !wanted.is_empty() {
                lines.push(format!(
                    "The backup is {}; it holds any secrets that the file does.",
                    backup.display()
                ));
            }
        }
    }
    Ok(lines)
}

impl Args {
    /// A client starts its servers in any folder and with any PATH, so every path is absolute.
    fn recorder(&self, config: &Config, server: &Configured, cassette: &str) -> anyhow::Result<Recorder> {
        let mut args = vec!["record".to_owned(), cassette.to_owned()];
        let nearest = Settings::nearest(&env::current_dir()?);
        if let Some(settings) = self.settings.settings.clone().or(nearest) {
            args.extend(["--settings".to_owned(), absolute(&settings)?]);
        }
        let Settings { audit, key, sync, rotate, retain, label, .. } =
            self.audit.clone().onto(Settings::default());
        args.extend(
            [(audit, "--audit"), (sync, "--sync")]
                .into_iter()
                .filter_map(|(is_set, flag)| is_set.map(|_| flag.into())),
        );
        let labels = label.iter().map(|label| ("--label", label.to_string()));
        let kept =
            [rotate.map(|it| ("--rotate", it.to_string())), retain.map(|it| ("--retain", it.exactly()))];
        args.extend(kept.into_iter().flatten().chain(labels).flat_map(|(flag, value)| [flag.into(), value]));
        if let Some(key) = key {
            // The client would only report a server that fails to start.
            anyhow::ensure!(
                key.is_file(),
                "there is no key at {}; make one with `mcpreel audit keygen`",
                key.display()
            );
            args.extend(["--key".to_owned(), absolute(&key)?]);
        }
        let home = Store::chosen_home().map(|home| absolute(&home)).transpose()?;
        Ok(config.recorder(server, absolute(&own_path()?)?, args, home))
    }
}

/// For each server, what to do about signing in. The client no longer will, and most entries do not show
/// that it did, so the servers are asked.
fn login_advice(
    config: &Config,
    servers: &[&Configured],
    settings: &Settings,
) -> anyhow::Result<Vec<Option<String>>> {
    const AT_ONCE: usize = 32;
    let deadline = Instant::now() + Duration::from_secs(5);
    let advise = async |server: &&Configured| {
        let Spec::Remote(spec) = &server.spec else { return None };
        if spec.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return None;
        }
        let flags = config.login_flags(server);
        let ca_cert = settings.resolve(Some(&server.name), &Settings::default()).ca_cert;
        let Ok(Upstream::Remote(remote)) = server.upstream(ca_cert.as_deref()) else {
            let flags = flags.unwrap_or_default();
            return Some(format!(
                "was not asked whether it needs a login; if so, run `mcpreel login URL{flags}`"
            ));
        };
        let stored = Store::find().and_then(|store| store.load(&remote.address()));
        if stored.is_ok_and(|login| login.is_some_and(|login| login.can_renew() || !login.is_due())) {
            return Some("uses the stored login".into());
        }
        let command = login::command(&remote) + flags.as_deref().unwrap_or_default();
        let needs_login = flags.is_some()
            || match timeout_at(deadline, remote.challenge()).await {
                Ok(Ok(challenge)) => challenge.is_some(),
                _ => return Some(format!("does not answer; if it needs a login, run `{command}`")),
            };
        needs_login.then(|| format!("needs a login; run `{command}`"))
    };
    block_on(async { Ok(stream::iter(servers).map(&advise).buffered(AT_ONCE).collect().await) })
}

/// A recorder obeys the faults and stubs in its settings, which are meant for tests. `name` is the one it goes by.
fn refuse_test_settings(settings: &Settings, name: &str) -> anyhow::Result<()> {
    let Settings { fault, stubs, .. } = settings.resolve(Some(name), &Settings::default());
    let fault = fault.iter().find(|fault| fault.is_for(name)).map(|fault| format!("the fault `{fault}`"));
    let stub = stubs.iter().find(|stub| stub.is_for(name)).map(ToString::to_string);
    if let Some(what) = fault.or(stub) {
        bail!(
            "the settings have {}, which would hit everyday sessions with `{}`; \
             give --settings FILE with no faults or stubs in it",
            printable(&what),
            printable(name)
        );
    }
    Ok(())
}

/// Refuses what the recorder would, since its client would only report a server that fails to start.
fn check_start(settings: &Settings, cassette: &Path) -> anyhow::Result<()> {
    settings.audit_policy()?;
    let shown = cassette.display();
    match (settings.is_audited(), is_audit_file(cassette)) {
        (true, false) if crate::input::has_content(cassette) => {
            bail!(
                "{shown} was recorded without --audit, and a chain cannot begin halfway; give --cassettes a new folder"
            )
        }
        (false, true) => {
            bail!("{shown} is an audit file; give its --audit or --key again, or --cassettes a new folder")
        }
        _ => Ok(()),
    }
}

/// This program, by its link on the PATH if it has one: that outlasts an upgrade.
fn own_path() -> anyhow::Result<PathBuf> {
    let real = env::current_exe().context("cannot tell where mcpreel is installed")?;
    let is_this = |link: &PathBuf| link.canonicalize().is_ok_and(|target| target == real);
    Ok(which::which("mcpreel").ok().filter(is_this).unwrap_or(real))
}

fn absolute(path: &Path) -> anyhow::Result<String> {
    let text = path::absolute(path)?.into_os_string().into_string();
    text.ok().with_context(|| format!("the path of {} is not in UTF-8", path.display()))
}
