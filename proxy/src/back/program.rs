//! How to start a server on stdio.

use std::{ffi::OsString, fmt, path::PathBuf};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{Header, settings_in};

use crate::platform::{find_programs, is_path_variable};

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program as it was written, then its arguments.
    pub command: Vec<OsString>,
    /// Changes to our own environment; `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<PathBuf>,
}

impl Program {
    /// The program's full path. Links stay unresolved, or Python would lose its virtual environment.
    pub fn locate(&self) -> anyhow::Result<PathBuf> {
        let name = self.command.first().context("the server's command is empty")?;
        let changed =
            self.env.iter().rfind(|(name, _)| is_path_variable(name)).map(|(_, value)| value.clone());
        let folder = std::path::absolute(self.cwd.as_deref().unwrap_or(".".as_ref()))?;
        anyhow::ensure!(
            folder.is_dir(),
            "cannot start {} in {}: there is no such folder",
            name.display(),
            folder.display()
        );
        find_programs(name, changed.unwrap_or_else(|| std::env::var_os("PATH")), &folder).next().ok_or_else(
            || {
                let why = match name.to_string_lossy() {
                    _ if folder.join(name).is_file() => "it is not executable, or lacks its ./",
                    text if text.contains(' ') => {
                        "there is no such command; give its arguments as separate words"
                    }
                    text if text.contains(['/', '\\']) => "there is no such file",
                    _ => "there is no such command on PATH",
                };
                anyhow!("cannot start `{}`: {why}", name.display())
            },
        )
    }

    /// Its environment, and each argument under the name that `NAME=` or the flag before it gives it.
    pub fn settings(&self) -> Vec<(String, String)> {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let env = self.env.iter().filter_map(|(name, value)| Some((text(name), text(value.as_ref()?))));
        let words: Vec<_> = self.command.iter().map(text).collect();
        env.chain(settings_in(&words).map(|(name, value)| (name.into(), value.into()))).collect()
    }

    pub fn header(&self) -> Header {
        let command = self.command.iter().map(|word| word.to_string_lossy().into()).collect();
        Header { transport: "stdio".into(), command, ..Header::default() }
    }
}

/// Without its arguments, which may be secret.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.command.first().cloned().unwrap_or_default().display())
    }
}
