//! One server in one scope: which cassette is its own, and what is done with that.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use anyhow::anyhow;
use mcpreel_cassettes::{
    Header, Staging, Var, lock,
    text::{printable, shell_word},
};
use mcpreel_replay::MODE_MARK;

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
    /// Defines a `TMP_n` variable for each of these folders that has none yet.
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

/// 1, and each number that ends a file's name in this folder, as in `git-2.jsonl`.
fn numbers_in(folder: &Path) -> BTreeSet<u64> {
    let number = |entry: fs::DirEntry| entry.path().file_stem()?.to_str()?.rsplit_once('-')?.1.parse().ok();
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(number).chain([1]).collect()
}

impl Run {
    /// The run's flags as they hold in a scope. One that `--only` leaves out is not recorded again, and gets no fault.
    pub(super) fn flags_for(&self, scope: &Scope) -> Settings {
        let mut flags = self.suite.flags.clone();
        if scope.kind.is_selectable() && !self.is_selected(&scope.id) {
            flags.fault.clear();
            flags.record = flags.record.filter(|mode| *mode == Mode::None);
        }
        flags
    }

    /// An id selects the tests in it, whatever their parameters, and the scopes around it.
    pub(super) fn is_selected(&self, id: &str) -> bool {
        let holds = |outer: &str, inner: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("::") || rest.starts_with('['))
        };
        let selects = |only: &String| {
            let only = only.strip_prefix("./").unwrap_or(only);
            holds(only, id) || holds(id, only)
        };
        self.settings.only.is_empty() || self.settings.only.iter().any(selects)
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
        // Of those that fit, one with the very same port and variables is the likeliest to be its own.
        let distance = |name: &String| {
            let fits = |header: &Header| target.fits(header, &vars) && target.changed_value(header).is_none();
            let header = header_of(&cassette_in(&scope.folder, name)).filter(fits)?;
            Some((header.given != target.header.given, header.url != target.header.url))
        };
        let numbered =
            |number: u64| if number == 1 { target.name.clone() } else { format!("{}-{number}", target.name) };
        let name = match target.is_configured {
            true => None,
            false => {
                let recorded = numbers_in(&scope.folder).into_iter().map(numbered);
                let fitting = recorded.filter(is_free).filter_map(|name| Some((distance(&name)?, name)));
                fitting.min_by_key(|(distance, _)| *distance).map(|(_, name)| name).or_else(|| {
                    // Not every test of a wider scope need run, so another's cassette may only seem unused.
                    let is_spare = |name: &String| {
                        scope.kind.is_replaced_whole()
                            || flags.mode() == Mode::All
                            || !cassette_in(&scope.folder, name).exists()
                    };
                    (1..).map(numbered).filter(is_free).find(is_spare)
                })
            }
        };
        let name = name.unwrap_or_else(|| target.name.clone());
        let cassette = from_here(&cassette_in(&scope.folder, &name));
        let outdated = header_of(&cassette).and_then(|header| {
            match target.changed_script(&header).or(target.changed_value(&header)) {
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
            }
        });
        let own = self.suite.file.resolve(
            Some(if self.suite.file.servers.contains_key(&name) { &name } else { &target.name }),
            &flags,
        );
        let mut settings = Settings { var: self.project.vars(), ..Settings::default() }
            .resolve(None, &own)
            .resolve(None, &options);
        // A change to a group's calls may change what its tests get, so nothing is merely added to it.
        if scope.kind == Kind::Group && settings.record == Some(Mode::New) {
            settings.record = Some(Mode::Once);
        }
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
        let mut how_to_record = self.how_to_record(scope);
        if scope.kind == Kind::Group && cassette.exists() {
            how_to_record = how_to_record.replace(MODE_MARK, "all");
        }
        let number = self.counter.fetch_add(1, Relaxed).to_string();
        let draft = Staging::tagged(&self.folder.root().join(DRAFTS).join("draft"), &number);
        let caller = Caller::Scope { how_to_record: &how_to_record, draft: draft.path() };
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
                how_to_record.replace(MODE_MARK, "once")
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

    /// The command that records a scope, with [`MODE_MARK`] for the mode.
    pub(super) fn how_to_record(&self, scope: &Scope) -> String {
        let only = Vec::from_iter(scope.kind.is_selectable().then(|| scope.id.clone()));
        match self.suite.tests.is_empty() {
            true => format!("MCPREEL_RECORD={MODE_MARK} in the environment of this test"),
            false => {
                format!(
                    "`{}`",
                    printable(&self.suite.command_line(
                        MODE_MARK,
                        &Settings { only, fault: Vec::new(), ..self.suite.flags.clone() }
                    ))
                )
            }
        }
    }
}
