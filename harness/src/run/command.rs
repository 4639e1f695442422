//! The test command, with all that leads it to the stand-ins and the local addresses.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use mcpreel_cassettes::{Redaction, Redactor, text::printable};
use mcpreel_proxy::platform::find_programs;
use serde_json::Value;

use super::Suite;
use crate::{
    Settings,
    folder::{Folder, RUN, TRACK},
    platform::program_name,
};

/// The local address of each server that has a URL, by name.
pub(super) type Urls = HashMap<String, String>;

impl Suite {
    pub(super) fn test_command(
        &self,
        folder: &Folder,
        config: Option<&Path>,
        urls: &Urls,
    ) -> anyhow::Result<Command> {
        let words = self.tests.iter().map(|word| match word.to_str() {
            Some(word) => self.fill(word, config, urls).map(OsString::from),
            None => Ok(word.clone()),
        });
        let words = words.collect::<anyhow::Result<Vec<_>>>()?;
        let environment = folder.environment()?;
        let mut command = Command::new(match words.first() {
            None => PathBuf::new(),
            Some(name) => {
                // The test command may itself be a server's.
                let path = environment.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path.clone());
                let program = find_programs(name, path, &env::current_dir()?).next();
                program
                    .with_context(|| format!("cannot start `{}`: there is no such command", name.display()))?
            }
        });
        // An outer run's hooks must not take these tests for their own.
        command.env_remove(RUN).env_remove(TRACK);
        command
            .args(words.iter().skip(1))
            .envs(environment)
            .envs(config.map(|config| ("MCPREEL_CONFIG", config)));
        let mut variables = HashMap::new();
        for server in self.servers() {
            let Some(url) = urls.get(&server.name) else { continue };
            if let Some(other) = variables.insert(server.url_variable(), &server.name) {
                let (other, name) = (printable(other), printable(&server.name));
                bail!("the servers `{other}` and `{name}` would share {}; rename one", server.url_variable());
            }
            command.env(server.url_variable(), url);
        }
        Ok(command)
    }

    /// Replaces `{config}` and `{url:NAME}`.
    fn fill(&self, word: &str, copy: Option<&Path>, urls: &Urls) -> anyhow::Result<String> {
        let Some((config, copy)) = self.config.as_ref().zip(copy) else { return Ok(word.to_owned()) };
        let mut parts = word.split("{url:");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            filled += &match part.split_once('}') {
                // Such as an object in `node -e`.
                Some((name, _)) if name.starts_with([' ', '"', '\'', '`']) => format!("{{url:{part}"),
                None => format!("{{url:{part}"),
                Some((name, rest)) => {
                    config.server(name)?;
                    let url = urls
                        .get(name)
                        .with_context(|| format!("the server `{}` has no URL", printable(name)))?;
                    format!("{url}{rest}")
                }
            };
        }
        Ok(filled.replace("{config}", &copy.to_string_lossy()))
    }

    /// The `mcpreel run` of these tests with this record mode and these flags. Each setting has a flag of its name.
    pub fn command_line(&self, mode: &str, flags: &Settings) -> String {
        let mut words = ["mcpreel", "run", "--record", mode].map(String::from).to_vec();
        words.extend(
            self.file_path.iter().flat_map(|file| ["--settings".into(), file.to_string_lossy().into()]),
        );
        let flags = serde_json::to_value(Settings { record: None, ..flags.clone() }).unwrap_or_default();
        for (name, value) in flags.as_object().into_iter().flatten() {
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match value {
                    Value::Bool(true) => words.push(format!("--{name}")),
                    Value::String(text) => words.extend([format!("--{name}"), text.clone()]),
                    Value::Number(number) => words.extend([format!("--{name}"), number.to_string()]),
                    _ => {}
                }
            }
        }
        words.push("--".into());
        words.extend(self.tests.iter().map(|word| word.to_string_lossy().into()));
        // A variable such as a folder is needed to run it again; one that is named like a secret is still hidden.
        let Redaction { off, vars, mut settings, .. } = self.redaction();
        settings.extend(vars.into_iter().map(|var| (var.name, var.value)));
        Redactor::new(Redaction { off, settings, ..Redaction::default() }).command_line(words)
    }
}

/// A command's name and its arguments.
pub(super) fn words(command: &Command) -> (Option<String>, Vec<String>) {
    let args = command.get_args().map(|arg| arg.to_string_lossy().into_owned()).collect();
    (program_name(command.get_program().as_ref()).map(str::to_owned), args)
}
