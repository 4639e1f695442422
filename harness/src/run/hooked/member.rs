//! One server in one scope: which cassette is its own, and what is done with that.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use anyhow::anyhow;
use mcpreel_cassettes::{
    Var, lock,
    text::{printable, shell_word},
};

use super::{
    Run,
    scope::{Kind, Scope},
    target::Target,
};
use crate::{
    Caller, Mode, Server, Settings,
    files::{from_here, header_of},
    folder::DRAFTS,
    naming::cassette_in,
};

pub(super) struct Member {
    pub(super) server: Server,
    pub(super) target: Target,
    /// Its cassette was recorded from another command or script.
    pub(super) is_outdated: bool,
    /// The temporary folders that have been mentioned. Each is a variable with its number.
    temporary: Mutex<Vec<String>>,
}

/// The cassette that a target would get in a scope.
pub(super) struct Choice {
    name: String,
    pub(super) cassette: PathBuf,
    settings: Settings,
    /// Why the file that is there cannot be replayed.
    outdated: Option<String>,
}

impl Choice {
    /// Whether the target can be served without its live server.
    pub(super) fn replays(&self) -> bool {
        self.cassette.exists()
            && self.outdated.is_none()
            && self.settings.mode() != Mode::All
            && !self.is_live()
    }

    pub(super) fn is_live(&self) -> bool {
        self.settings.is_live(&self.name)
    }

    pub(super) fn may_go_live(&self) -> bool {
        self.is_live() || self.settings.mode() != Mode::None
    }
}

impl Member {
    /// Makes variables of those of these folders that are none yet.
    pub(super) fn define_temporary(&self, paths: &[String]) -> anyhow::Result<()> {
        let mut known = lock(&self.temporary);
        for path in paths {
            if !known.contains(path) {
                self.server.state.define(temporary_var(known.len(), path))?;
                known.push(path.clone());
            }
        }
        Ok(())
    }
}

fn temporary_var(index: usize, path: &str) -> Var {
    Var { name: format!("TMP_{}", index + 1), value: path.to_owned() }
}

impl Run {
    /// The run's flags as they hold in a scope. One that `--only` leaves out is not recorded again, and gets no fault.
    pub(super) fn flags_for(&self, scope: &Scope) -> Settings {
        let mut flags = self.suite.flags.clone();
        if matches!(scope.kind, Kind::Test | Kind::File | Kind::Named) && !self.is_selected(&scope.id) {
            flags.fault.clear();
            flags.record = flags.record.filter(|mode| *mode == Mode::None);
        }
        flags
    }

    /// An id selects the tests in it, and the scopes around it.
    pub(super) fn is_selected(&self, id: &str) -> bool {
        let holds = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        };
        self.settings.only.is_empty()
            || self.settings.only.iter().any(|only| holds(only, id) || holds(id, only))
    }

    /// The cassette that was recorded from this target, or else the first of its name that no other server has.
    pub(super) fn choose(&self, scope: &Scope, target: &Target) -> Choice {
        let others: Vec<_> =
            scope.members().into_iter().filter(|member| !member.target.is_same_start(target)).collect();
        let is_free = |name: &String| others.iter().all(|member| member.server.name() != name);
        let (flags, options) = (self.flags_for(scope), scope.state().options.clone());
        let mut vars =
            [options.var.clone(), self.suite.settings(Some(&target.name)).var, self.project.vars()].concat();
        vars.extend(target.temporary.iter().enumerate().map(|(index, path)| temporary_var(index, path)));
        let fits = |name: &String| {
            header_of(&cassette_in(&scope.folder, name)).is_some_and(|header| target.fits(&header, &vars))
        };
        let numbered = || {
            (1..).map(
                |number| if number == 1 { target.name.clone() } else { format!("{}-{number}", target.name) },
            )
        };
        let name = match target.is_configured {
            true => None,
            false => {
                let recorded = numbered().take(fs::read_dir(&scope.folder).map_or(0, Iterator::count));
                recorded.filter(is_free).find(fits).or_else(|| {
                    // Not every test of a wider scope need run, so another's cassette may only seem unused.
                    let is_spare = |name: &String| {
                        scope.kind.is_replaced_whole()
                            || flags.mode() == Mode::All
                            || !cassette_in(&scope.folder, name).exists()
                    };
                    numbered().filter(is_free).find(is_spare)
                })
            }
        };
        let name = name.unwrap_or_else(|| target.name.clone());
        let cassette = from_here(&cassette_in(&scope.folder, &name));
        let outdated = header_of(&cassette).and_then(|header| match target.changed_script(&header) {
            _ if !target.is_configured && !target.fits(&header, &vars) => {
                let words: Vec<_> =
                    header.command.iter().chain(&header.url).map(|word| shell_word(word)).collect();
                Some(format!(
                    "it was recorded from another command or URL, `{}`",
                    mcpreel_cassettes::text::excerpt(&words.join(" "), 200)
                ))
            }
            Some(script) => Some(format!("{} has changed since it was recorded", printable(script))),
            None => None,
        });
        let own = self.suite.file.resolve(
            Some(if self.suite.file.servers.contains_key(&name) { &name } else { &target.name }),
            &flags,
        );
        let mut settings = Settings { var: self.project.vars(), ..Settings::default() }
            .resolve(None, &own)
            .resolve(None, &options);
        if settings.verifies {
            settings.record = Some(Mode::All);
        }
        Choice { name, cassette, settings, outdated }
    }

    /// The scope's server for a target, which is opened at its first use.
    pub(super) fn member(&self, scope: &Scope, target: &Target) -> anyhow::Result<Arc<Member>> {
        if let Some(member) = scope.members().into_iter().find(|member| member.target.is_same_start(target)) {
            return Ok(member);
        }
        let choice = self.choose(scope, target);
        let is_live = choice.is_live();
        let Choice { name, cassette, mut settings, outdated } = choice;
        settings.fault.retain(|fault| target.header.transport == "http" || !fault.needs_http());
        settings.environment.clone_from(&target.settings);
        let how_to_record = self.how_to_record(scope);
        let draft =
            self.folder.root().join(DRAFTS).join(format!("{}.jsonl", self.counter.fetch_add(1, Relaxed)));
        let caller = Caller::Scope { how_to_record: &how_to_record, draft: &draft };
        let opened = match (&outdated, &scope.clash) {
            _ if is_live => Server::proxy(&name, settings, caller),
            (_, Some(other)) => Err(anyhow!(
                "`{}` has its cassettes in {} too; rename one of the two",
                printable(other),
                scope.folder.display()
            )),
            (Some(why), _) if settings.mode() == Mode::None => Err(anyhow!(
                "{} is out of date: {why}; record it with {}",
                cassette.display(),
                how_to_record.replace("MODE", "once")
            )),
            (Some(_), _) => {
                Server::open(&name, &cassette, true, Settings { record: Some(Mode::All), ..settings }, caller)
            }
            (None, None) => Server::open(&name, &cassette, true, settings, caller),
        };
        let server = opened.or_else(|why| Server::refused(&name, &cassette, &why, caller))?;
        tracing::debug!("{}: {name} is {}", scope.title(), server.action);
        self.lend_listing(&server)?;
        for var in scope.ids_of_groups() {
            server.state.define(var)?;
        }
        let member = Arc::new(Member {
            server,
            target: target.clone(),
            is_outdated: outdated.is_some(),
            temporary: Mutex::default(),
        });
        member.define_temporary(&target.temporary)?;
        scope.state().members.push(member.clone());
        Ok(member)
    }

    /// The command that records a scope, with `MODE` for the mode.
    pub(super) fn how_to_record(&self, scope: &Scope) -> String {
        let only = Vec::from_iter(
            matches!(scope.kind, Kind::Test | Kind::File | Kind::Named).then(|| scope.id.clone()),
        );
        match self.suite.tests.is_empty() {
            true => "MCPREEL_RECORD=MODE in the environment of this test".into(),
            false => {
                format!(
                    "`{}`",
                    printable(&self.suite.command_line(
                        "MODE",
                        &Settings { only, fault: Vec::new(), ..self.suite.flags.clone() }
                    ))
                )
            }
        }
    }
}
