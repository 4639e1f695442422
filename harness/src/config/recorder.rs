//! An entry that starts `mcpreel record` in front of its server.

use std::path::Path;

use mcpreel_proxy::login::Store;
use serde_json::Value;

use super::{
    Config, Configured, Document,
    bridge::{self, SetAside},
    clients::Client,
    edit::{
        Change::{DropFirst, Prepend, Remove, Set},
        Edit,
    },
};
use crate::spec::{CommandForm, Program, Spec};

/// The recorder's command, up to where the server begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorder {
    pub(super) program: String,
    /// `record`, the cassette and any flags.
    pub args: Vec<String>,
    /// Where it finds the login for a remote server, if not in the usual place. Few clients hand their
    /// environment on.
    pub(super) home: Option<String>,
    /// It has its server's headers on the command line, as `wrap` once wrote them.
    pub(super) shows_headers: bool,
    pub(super) set_aside: SetAside,
}

impl Config {
    /// A recorder for one of this file's servers. `home` is where logins are kept, if not in the usual place.
    pub fn recorder(
        &self,
        server: &Configured,
        program: String,
        args: Vec<String>,
        home: Option<String>,
    ) -> Recorder {
        let plain = Recorder { program, args, home: None, shows_headers: false, set_aside: SetAside::new() };
        let Spec::Remote(_) = server.written else { return plain };
        let earlier = server.recorder.as_ref().map(|recorder| &recorder.set_aside);
        let set_aside = bridge::set_aside(self.client, entry(&self.document, server), earlier);
        Recorder { home, set_aside, ..plain }
    }

    /// Why a server cannot be put behind a recorder, if so.
    pub fn obstacle(&self, server: &Configured) -> Option<String> {
        const SIGN_IN_KEYS: [&str; 7] = [
            "bearer_token",
            "bearer_token_env_var",
            "env_http_headers",
            "http_headers_helper",
            "headersHelper",
            "auth",
            "authProviderType",
        ];
        if matches!(&server.spec, Spec::Program(program) if is_command_line(&program.command)) {
            return Some("its `command` has arguments in it; move them to `args`".into());
        }
        let Spec::Remote(remote) = &server.written else { return None };
        if !remote.may_be_reached() {
            return Some(
                "the recorder takes only a URL that starts with http://, https://, ws:// or wss://".into(),
            );
        }
        if remote.headers.iter().any(|(name, _)| name.contains('=')) {
            return Some("the name of one of its headers has a `=` in it; write \"Name\": \"value\"".into());
        }
        if entry(&self.document, server)["command"].is_object() {
            return Some("it has a `command` with no `path` beside its URL; remove that".into());
        }
        let is_unsupported = |key: &&str| match (*key, &entry(&self.document, server)[key]) {
            (_, Value::Null) | ("auth", Value::Object(_)) => false,
            ("auth", kind) => kind != "oauth",
            ("authProviderType", kind) => kind != "dynamic_discovery",
            _ => true,
        };
        let key = SIGN_IN_KEYS.into_iter().find(is_unsupported)?;
        Some(format!("the client signs in to it by `{key}`, which it would not do for a command"))
    }
}

impl Recorder {
    /// The recorder that an entry starts, and the server behind it.
    pub(super) fn of(spec: &Spec) -> Option<(Self, Spec)> {
        let Spec::Program(outer) = spec else { return None };
        let is_ours = Path::new(&outer.command).file_name()?.to_str()?.contains("mcpreel");
        if !is_ours || outer.args.first()? != "record" {
            return None;
        }
        let (own, server) =
            outer.args.split_at(outer.args.iter().position(|arg| arg == "--" || arg == "--url")?);
        let (program, args) = (outer.command.clone(), own.to_vec());
        let plain = Self { program, args, home: None, shows_headers: false, set_aside: SetAside::new() };
        match server {
            [dashes, command, args @ ..] if dashes == "--" => {
                let inner = Program { command: command.clone(), args: args.to_vec(), ..outer.clone() };
                Some((plain, Spec::Program(inner)))
            }
            _ => {
                let (remote, set_aside) = bridge::read(&server[1..], &outer.env)?;
                let home = outer.env.get(Store::HOME_VARIABLE).cloned();
                let shows_headers = server.iter().any(|word| word == "--header");
                Some((Self { home, shows_headers, set_aside, ..plain }, Spec::Remote(remote)))
            }
        }
    }

    /// Puts this recorder in front of a server that has none. Variables are left to the client.
    pub(super) fn wrap(&self, document: &Document, server: &Configured, client: &Client) -> Edit {
        let entry = entry(document, server);
        let form = CommandForm::of(entry);
        let (place, command) = command_place(form, server);
        let own_args = [&self.args[..], &["--".to_owned()]].concat();
        let changes = match &server.written {
            Spec::Program(_) if form == CommandForm::List => {
                vec![Prepend(command, [vec![self.program.clone()], own_args].concat())]
            }
            Spec::Program(program) => {
                let args = [own_args, vec![program.command.clone()]].concat();
                let args = match document.get(&place).is_some_and(|entry| entry["args"].is_array()) {
                    true => Prepend("args", args),
                    false => Set { key: "args", value: args.into(), after: command },
                };
                vec![Set { key: command, value: self.program.clone().into(), after: "" }, args]
            }
            Spec::Remote(remote) => bridge::wrap(self, client, entry, remote),
        };
        (place, changes)
    }

    /// Takes this recorder away from its server. `before` is the entry as it once was, or null; it
    /// decides only between spellings that mean the same.
    pub(super) fn unwrap(
        &self,
        document: &Document,
        server: &Configured,
        client: &Client,
        before: &Value,
    ) -> Edit {
        let entry = entry(document, server);
        let form = CommandForm::of(entry);
        let (place, command) = command_place(form, server);
        // Its arguments, `--`, and one of the two commands.
        let added = self.args.len() + 2;
        let changes = match &server.written {
            Spec::Program(_) if form == CommandForm::List => vec![DropFirst(command, added)],
            Spec::Program(program) => {
                let had_args = before["args"].is_array() || before["command"]["args"].is_array();
                let args = match had_args || !program.args.is_empty() {
                    true => DropFirst("args", added),
                    false => Remove("args"),
                };
                vec![Set { key: command, value: program.command.clone().into(), after: "" }, args]
            }
            Spec::Remote(remote) => bridge::unwrap(self, client, entry, remote, before),
        };
        (place, changes)
    }
}

/// Cursor takes `npx -y server` for a command, and so would a shell. A path may have a space in it too.
fn is_command_line(command: &str) -> bool {
    let is_program = |word: &str| !word.contains(['/', '\\']) || Path::new(word).is_file();
    command.split_once(' ').is_some_and(|(first, _)| is_program(first)) && !Path::new(command).is_file()
}

pub(super) fn entry<'a>(document: &'a Document, server: &Configured) -> &'a Value {
    document.get(&server.place).unwrap_or(&Value::Null)
}

/// The object that holds a server's command and arguments, and the command's key in it.
pub(super) fn command_place(form: CommandForm, server: &Configured) -> (Vec<String>, &'static str) {
    match form {
        CommandForm::Nested => ([&server.place[..], &["command".to_owned()]].concat(), "path"),
        CommandForm::WithArgs | CommandForm::List => (server.place.clone(), "command"),
    }
}
