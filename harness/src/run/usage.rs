//! What to tell a user whose tests went past a server, or never came to it.

use std::collections::BTreeMap;

use mcpreel_cassettes::{Redaction, Redactor, text};

use super::identify::Candidate;
use crate::{Server, channel::Invocation, config::Configured};

/// That of a command, which shows which of its words are secrets.
type Environment = Vec<(String, String)>;

/// The uses of one server's command that went to the real program.
#[derive(Default)]
pub(super) struct Usage {
    /// A few command lines that had all its arguments, and so most likely started it.
    pub(super) bypasses: BTreeMap<Vec<String>, Environment>,
    /// The one that had most of its arguments, and how many.
    nearest: Option<(usize, Vec<String>, Environment)>,
}

impl Usage {
    pub(super) fn note(&mut self, own: Candidate, command: &str, call: &Invocation, is_bypass: bool) {
        const MOST_TOLD: usize = 3;
        let (args, env) = (&call.args[..], || Vec::from_iter(call.env.clone()));
        let words = [&[command.to_owned()], args].concat();
        if is_bypass && self.bypasses.len() < MOST_TOLD {
            self.bypasses.insert(words.clone(), env());
        }
        let shared = own.program.args.iter().filter(|arg| args.contains(arg)).count();
        if own.command_name() == Some(command)
            && self.nearest.as_ref().is_none_or(|(most, ..)| shared >= *most)
        {
            self.nearest = Some((shared, words, env()));
        }
    }

    /// Further lines for the server's part of the summary.
    pub(super) fn warnings(&self, server: &Server) -> String {
        let warning = |(words, env): (&Vec<String>, &Environment)| {
            format!(
                "\nwarning: `{}` went to the real program, with no cassette; use the configured arguments, \
                 or configure it as a server of its own",
                shown(words, env, server)
            )
        };
        self.bypasses.iter().map(warning).collect()
    }

    /// Why nothing may have used the server, and what to do.
    pub(super) fn remedy(&self, configured: &Configured, server: &Server) -> String {
        if server.was_reached() {
            return "a session was opened, but no message came; check that the tests use it".into();
        }
        let Some(own) = Candidate::of(configured) else {
            let variable = configured.url_variable();
            return format!(
                "nothing used its local address; have the code take the URL from {variable} or MCPREEL_CONFIG"
            );
        };
        let name = text::printable(own.command_name().unwrap_or_default());
        let mut remedy = if own.program.command.contains(['/', '\\']) {
            "its command is a path, which no stand-in can replace; have the code read MCPREEL_CONFIG"
                .to_owned()
        } else if own.program.env.contains_key("PATH") {
            "its `env` sets PATH, which hides the stand-in; drop that, or have the code read MCPREEL_CONFIG"
                .into()
        } else if own.open_args().next().is_some() && !own.is_anchored() {
            let names: Vec<_> = configured.unset.iter().map(|name| text::printable(name)).collect();
            format!(
                "nothing in its arguments tells it from other uses of `{name}`; set {}, or have the code read MCPREEL_CONFIG",
                names.join(" and ")
            )
        } else {
            let path = match &*name {
                "node" => "process.execPath",
                python if python.starts_with("python") => "sys.executable",
                _ => "a path",
            };
            format!(
                "nothing started `{name}` with its arguments; if the code uses {path} or a PATH of its own, \
                 have it use the name or read MCPREEL_CONFIG"
            )
        };
        if self.bypasses.is_empty()
            && let Some((_, words, env)) = &self.nearest
        {
            remedy += &format!(
                "\n  the real program got `{}`, which is no configured server",
                shown(words, env, server)
            );
        }
        remedy
    }
}

fn shown(words: &[String], env: &Environment, server: &Server) -> String {
    text::excerpt(&redacted(words.to_vec(), env.clone(), server.settings.redaction()), 200)
}

/// A command line without the secrets that the rules or its own environment show.
pub(super) fn redacted(
    words: Vec<String>,
    env: impl IntoIterator<Item = (String, String)>,
    mut rules: Redaction,
) -> String {
    rules.settings.extend(env);
    Redactor::new(rules).command_line(words)
}
