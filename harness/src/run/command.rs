//! The test command, with all that leads it to the stand-ins and the local addresses.

use std::{collections::HashMap, env, ffi::OsString, path::Path, process::Command};

use anyhow::{Context, bail};
use mcpreel_cassettes::text::printable;

use super::Suite;
use crate::folder::Folder;

/// The local address of each server that has a URL, by name.
pub(super) type Urls = HashMap<String, String>;

impl Suite {
    pub(super) fn test_command(
        &self,
        folder: &Folder,
        config: &Path,
        urls: &Urls,
    ) -> anyhow::Result<Command> {
        let words = self.tests.iter().map(|word| match word.to_str() {
            Some(word) => self.fill(word, &config.to_string_lossy(), urls).map(OsString::from),
            None => Ok(word.clone()),
        });
        let words = words.collect::<anyhow::Result<Vec<_>>>()?;
        let (name, args) = words.split_first().context("give the test command after --")?;
        let environment = folder.environment()?;
        // The test command may itself be a server's.
        let path = environment.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path);
        let program = which::which_in(name, path, env::current_dir()?).ok();
        let program = program
            .with_context(|| format!("cannot start `{}`: there is no such command", name.display()))?;
        let mut command = Command::new(program);
        command.args(args).envs(environment).env("MCPREEL_CONFIG", config);
        let mut variables = HashMap::new();
        for server in &self.config.servers {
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
    fn fill(&self, word: &str, config: &str, urls: &Urls) -> anyhow::Result<String> {
        let mut parts = word.split("{url:");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            filled += &match part.split_once('}') {
                // Such as an object in `node -e`.
                Some((name, _)) if name.starts_with([' ', '"', '\'', '`']) => format!("{{url:{part}"),
                None => format!("{{url:{part}"),
                Some((name, rest)) => {
                    self.config.server(name)?;
                    let url = urls
                        .get(name)
                        .with_context(|| format!("the server `{}` has no URL", printable(name)))?;
                    format!("{url}{rest}")
                }
            };
        }
        Ok(filled.replace("{config}", config))
    }
}
