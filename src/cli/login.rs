//! `mcpreel login`

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, ensure};
use mcpreel_cassettes::text::printable;
use mcpreel_harness::{Settings, spec::expand_or_fail};
use mcpreel_proxy::{
    Remote,
    login::{Login, SignIn, Store, sign_in},
    tell,
};

use super::flags::SettingsArgs;
use crate::process::{TROUBLE, block_on};

/// Sign in to a server with OAuth, so that the other commands can reach it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel login https://mcp.example.com/mcp
  MCPREEL_CLIENT_SECRET=… mcpreel login https://mcp.example.com/mcp --client-id ci --client-credentials
  mcpreel login --list")]
pub(super) struct Args {
    /// The server, as --url or a client's configuration names it
    #[arg(required_unless_present_any = ["list", "forget"])]
    url: Option<String>,
    /// Be this registered client, or the one that this https:// URL describes. Its secret is read from MCPREEL_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Sign in as that client itself, with no user and no browser
    #[arg(long, requires = "client_id")]
    client_credentials: bool,
    /// Where that client is registered to come back to [default: /callback on a free port of 127.0.0.1]
    #[arg(long, value_name = "URL", conflicts_with = "client_credentials")]
    redirect_uri: Option<String>,
    /// Ask for this scope, in place of those that the server suggests; may be repeated
    #[arg(long, value_name = "SCOPE")]
    oauth_scope: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Show the stored logins, without their secrets
    #[arg(long, conflicts_with_all = ["url", "forget", "client_id", "redirect_uri", "oauth_scope"])]
    list: bool,
    /// Remove the login for this server
    #[arg(long, value_name = "URL", conflicts_with_all = ["url", "client_id", "redirect_uri", "oauth_scope"])]
    forget: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let store = Store::find()?;
    let Some(url) = args.url.as_ref().or(args.forget.as_ref()) else { return list(&store) };
    let flags = Settings { ca_cert: args.ca_cert, ..Settings::default() };
    let ca_cert = args.settings.load()?.resolve(None, &flags).ca_cert;
    let remote = Remote::new(&expand_or_fail(url)?.0, &[], ca_cert.as_deref())?;
    let server = remote.address();
    if args.forget.is_some() {
        let was_there = block_on(store.forget(&server))?;
        ensure!(was_there, "there is no login for {server}; `mcpreel login --list` shows those there are");
        writeln!(io::stdout(), "Forgot the login for {server}.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let client_secret = env::var(SignIn::SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
    ensure!(
        client_secret.is_some() || !args.client_credentials,
        "--client-credentials needs the client's secret; set {}",
        SignIn::SECRET_VARIABLE
    );
    let how = SignIn {
        client_id: args.client_id,
        client_secret,
        redirect_uri: args.redirect_uri,
        is_machine: args.client_credentials,
        scopes: args.oauth_scope,
    };
    block_on(sign_in(&remote, how, &store)).with_context(|| format!("cannot sign in to {server}"))?;
    writeln!(io::stdout(), "Signed in to {server}. The login is kept in {}.", store.folder().display())?;
    Ok(ExitCode::SUCCESS)
}

fn list(store: &Store) -> anyhow::Result<ExitCode> {
    let (mut logins, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for login in store.list()? {
        match login {
            Ok(login) => logins.push(describe(&login)),
            Err(error) => {
                tell(format_args!("{error:#}; remove that file, or sign in to its server again"));
                status = TROUBLE.into();
            }
        }
    }
    logins.sort();
    if logins.is_empty() {
        logins.push(format!("There is no login in {}.", store.folder().display()));
    }
    writeln!(io::stdout(), "{}", logins.join("\n"))?;
    Ok(status)
}

fn describe(login: &Login) -> String {
    let token = match login.renew_at() {
        _ if login.can_renew() => "is renewed as needed".into(),
        _ if login.is_due() => "has expired; sign in again".into(),
        Some(time) => format!("lasts until {time:.0}"),
        None => "has no known expiry".into(),
    };
    let scopes = if login.scopes.is_empty() { "the issuer's default".into() } else { login.scopes.join(" ") };
    let rows = [
        ("issuer", &*login.issuer),
        ("resource", &login.resource),
        ("client", login.client_id()),
        ("scopes", &scopes),
        ("token", &token),
    ];
    let rows = rows.map(|(name, value)| format!("\n  {name:<9} {}", printable(value)));
    printable(&login.server).into_owned() + &rows.concat()
}
