//! One server's part in one run.

use std::{
    cell::{Cell, RefCell},
    env, path,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::{Calls, Reader, Redactor, Side, Staging, text};
use mcpreel_replay::Verdict;

use super::{
    assignment::{Assignment, Role},
    folder::Folder,
    identify::Candidate,
};
use crate::{
    clients::{Configured, Launch},
    job::Job,
    settings::{Mode, Settings},
};

pub(super) struct Member<'a> {
    pub(super) server: &'a Configured,
    pub(super) assignment: Assignment,
    pub(super) cassette: PathBuf,
    /// Where every process records, if the cassette is to be replaced.
    pub(super) staging: Option<Staging>,
    /// Reads the verdict from the state that the processes share. `Err` says why none can serve.
    judge: Result<Job, String>,
    pub(super) is_reached: Cell<bool>,
    /// Of the other uses of its command, the one that had most of its arguments, and how many.
    nearest_use: RefCell<Option<(usize, Vec<String>)>>,
}

impl<'a> Member<'a> {
    /// Decides, once for all processes, whether the server is recorded. A damaged cassette is an error now.
    pub(super) fn new(
        server: &'a Configured,
        mut settings: Settings,
        folder: &Folder,
    ) -> anyhow::Result<Self> {
        let cassettes = settings.cassettes.as_deref();
        let cassettes =
            cassettes.context("say where the cassettes are, with --cassettes DIR or in mcpreel.yaml")?;
        let (cassette, mode) = (from_here(&server.cassette(cassettes)), settings.mode());
        let is_missing = Mode::Once.records(&cassette);
        let staging = mode.records(&cassette).then(|| Staging::beside(&cassette));
        staging.iter().try_for_each(Staging::check)?;
        let role = match &staging {
            Some(staging) => Role::Record(path::absolute(staging.path())?),
            None if is_missing && mode == Mode::New => Role::Record(path::absolute(&cassette)?),
            None => Role::Replay(path::absolute(&cassette)?),
        };

        let is_remote = matches!(server.launch, Launch::Remote(_));
        settings.fault.retain(|fault| fault.is_for(&server.name) && (is_remote || !fault.needs_http()));
        settings.record = Some(if mode == Mode::New { mode } else { Mode::None });
        (settings.state, settings.report) = (Some(folder.state()), None);
        (settings.config, settings.cassettes) = (None, None);
        for file in [&mut settings.key, &mut settings.ca_cert].into_iter().flatten() {
            *file = path::absolute(&file)?;
        }
        let environment = [server.settings(), settings.redaction().settings].concat();
        let assignment = Assignment { name: server.name.clone(), role, settings, environment };
        let judge = match is_missing && mode == Mode::None {
            true => Err(format!(
                "there is no cassette at {}, and the record mode is none, as it is when CI is set; \
                 record it with `mcpreel run --record once`",
                cassette.display()
            )),
            false => Ok(assignment.job(None)?),
        };
        Ok(Self {
            server,
            assignment,
            cassette,
            staging,
            judge,
            is_reached: Cell::new(false),
            nearest_use: None.into(),
        })
    }

    pub(super) fn obstacle(&self) -> Option<&str> {
        self.judge.as_ref().err().map(String::as_str)
    }

    pub(super) fn verdict(&self) -> anyhow::Result<Option<Verdict>> {
        let judge = self.judge.as_ref().ok().filter(|_| self.is_reached.get());
        judge.map(|job| job.pipeline.verdict()).transpose()
    }

    /// Whether calls went to the live server, and it answered none of them.
    pub(super) fn was_never_answered(&self) -> bool {
        let Some(reader) = self.staging.as_ref().and_then(|staging| Reader::open(staging.path()).ok()) else {
            return false;
        };
        let mut calls = Calls::new(reader).flatten().filter(|call| call.side == Side::Client).peekable();
        calls.peek().is_some() && calls.all(|call| call.response.is_none())
    }

    fn redactor(&self) -> Redactor {
        let Assignment { settings, environment, .. } = &self.assignment;
        Redactor::new(Settings { environment: environment.clone(), ..settings.clone() }.redaction())
    }

    /// Notes that a command was used for something else, which may have been meant as this server.
    pub(super) fn note_other_use(&self, command: &str, args: &[String]) {
        let Some(own) = Candidate::of(self.server).filter(|own| own.command_name() == Some(command)) else {
            return;
        };
        let shared = own.program.args.iter().filter(|arg| args.contains(arg)).count();
        let mut nearest = self.nearest_use.borrow_mut();
        if nearest.as_ref().is_none_or(|(most, _)| shared >= *most) {
            *nearest = Some((shared, [&[command.to_owned()], args].concat()));
        }
    }

    /// Why nothing may have reached it, and what to do.
    pub(super) fn remedy(&self) -> String {
        let Some(own) = Candidate::of(self.server) else {
            let variable = self.server.url_variable();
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
        if let Some((_, words)) = &*self.nearest_use.borrow() {
            let line = shown_command(words.clone(), &mut self.redactor());
            remedy += &format!(
                "\n  the real program got `{}`, which is no configured server",
                text::excerpt(&line, 200)
            );
        }
        remedy
    }
}

/// A command line for a person to read and copy, without its secrets.
pub(super) fn shown_command(mut words: Vec<String>, redactor: &mut Redactor) -> String {
    redactor.hide_flags(&mut words);
    let shown = |word: &String| match word.starts_with("{{") {
        true => text::shell_word(word).into_owned(),
        false => text::shell_word(&String::from_utf8_lossy(&redactor.text(Side::Client, word.as_bytes())))
            .into_owned(),
    };
    words.iter().map(shown).collect::<Vec<_>>().join(" ")
}

/// The shorter way to name a file below the working folder.
fn from_here(path: &Path) -> PathBuf {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).to_owned()
}
