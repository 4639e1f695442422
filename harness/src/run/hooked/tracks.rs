//! Which scope is current.
//!
//! A *track* is one process or thread of a test runner, with the processes that it starts. It runs one test at a
//! time. Tests that run at once in one thread have a track each, named `PARENT/OWN`.

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    sync::Arc,
};

use mcpreel_cassettes::{Frame, lock};

use super::{
    Origin, Run,
    scope::{Kind, Scope, Stage},
};
use crate::naming::Test;

#[derive(Default)]
pub(super) struct Tracks {
    /// For each track, the scopes that have been entered and not left. The last is current.
    entered: HashMap<String, Vec<Arc<Scope>>>,
    /// The scopes that are not over, by track and key.
    open: Vec<(String, String, Arc<Scope>)>,
    /// The scope that each folder belongs to.
    owners: HashMap<PathBuf, String>,
    claims: HashMap<Vec<u8>, VecDeque<Origin>>,
}

/// The track itself, and then each that it lies in.
pub(super) fn lineage(track: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(track), |track| Some(track.rsplit_once('/')?.0))
}

impl Tracks {
    fn get_or_open(
        &mut self,
        track: &str,
        key: &str,
        open: impl FnOnce(&mut Self) -> Arc<Scope>,
    ) -> Arc<Scope> {
        if let Some((.., scope)) = self.open.iter().find(|own| own.0 == track && own.1 == key) {
            return scope.clone();
        }
        let scope = open(self);
        self.open.push((track.to_owned(), key.to_owned(), scope.clone()));
        scope
    }

    pub(super) fn claim(&mut self, message: String, origin: Origin) {
        self.claims.entry(message.trim().into()).or_default().push_back(origin);
    }

    pub(super) fn take_claim(&mut self, message: &Frame) -> Option<Origin> {
        self.claims.get_mut(&*message.body())?.pop_front()
    }

    /// The ids of the scopes that a runner has entered.
    pub(super) fn entered_ids(&self) -> Vec<String> {
        self.owners.values().cloned().collect()
    }

    /// The innermost first.
    pub(super) fn take_all(&mut self) -> Vec<Arc<Scope>> {
        self.entered.clear();
        self.open.drain(..).rev().map(|(.., scope)| scope).collect()
    }
}

impl Run {
    pub(super) fn current(&self, origin: &Origin) -> Arc<Scope> {
        let mut tracks = lock(&self.tracks);
        let Origin { track, named } = if self.is_per_test() { origin } else { &Origin::default() };
        let entered = lineage(track).find_map(|track| tracks.entered.get(track)?.last().cloned());
        match entered {
            Some(scope) if named.is_empty() || scope.kind != Kind::File => scope,
            _ if !named.is_empty() => tracks.get_or_open("", named, |_| {
                Scope::new(named.clone(), Kind::Named, self.project.named_place(named), None, Vec::new())
            }),
            // Each worker of a runner does the same outside its tests, so each has a position of its own.
            _ => tracks.get_or_open(lineage(track).last().unwrap_or_default(), "", |_| {
                Scope::new(String::new(), Kind::Suite, self.project.suite_place(), None, Vec::new())
            }),
        }
    }

    pub(super) fn enter(&self, track: &str, key: String, kind: Kind, test: &Test, uses: &[String]) {
        let has_loaded = {
            let mut collected = lock(&self.collected);
            collected.has_runner = true;
            !collected.has_failed
        };
        if !self.is_per_test() {
            return;
        }
        let mut tracks = lock(&self.tracks);
        // If the runner has loaded its tests, what it did before them is good even if one of them fails.
        let outermost = lineage(track).last().unwrap_or_default();
        for (.., suite) in tracks.open.iter().filter(|own| own.0 == outermost && own.2.kind == Kind::Suite) {
            suite.state().passed = has_loaded.then_some(true);
        }
        let scope = tracks.get_or_open(track, &key, |tracks| {
            let (id, folder) = (self.project.id(test), self.project.place(test));
            let clash = Some(tracks.owners.entry(folder.clone()).or_insert(id.clone()).clone())
                .filter(|owner| *owner != id);
            let around = lineage(track).filter_map(|track| tracks.entered.get(track)).flatten();
            let used = tracks
                .open
                .iter()
                .filter(|(own, key, _)| own == track && uses.contains(key))
                .map(|(.., scope)| scope);
            let groups = around.chain(used).filter(|scope| scope.kind == Kind::Group).cloned().collect();
            Scope::new(id, kind, folder, clash, groups)
        });
        let entered = tracks.entered.entry(track.to_owned()).or_default();
        // pytest sets a fixture up within the first test that needs it.
        if let Some(test) = entered.last().filter(|outer| outer.kind == Kind::Test && kind == Kind::Group) {
            let groups = &mut test.state().groups;
            if !groups.iter().any(|group| Arc::ptr_eq(group, &scope)) {
                groups.push(scope.clone());
            }
        }
        entered.push(scope);
    }

    /// Returns the failures that have not been told.
    pub(super) async fn leave(
        &self,
        track: &str,
        key: &str,
        passed: Option<bool>,
        was_skipped: bool,
        is_over: bool,
    ) -> Vec<String> {
        let scope = {
            let mut tracks = lock(&self.tracks);
            let Some(index) = tracks.open.iter().position(|own| own.0 == track && own.1 == key) else {
                return Vec::new();
            };
            let scope = if is_over { tracks.open.remove(index).2 } else { tracks.open[index].2.clone() };
            tracks.entered.entry(track.to_owned()).or_default().retain(|other| !Arc::ptr_eq(other, &scope));
            scope
        };
        scope.state().passed = passed;
        scope.state().was_skipped = was_skipped;
        if is_over { self.finish(&scope).await } else { scope.new_failures(Stage::Midway) }
    }

    /// The temporary folders that a scope may know of: its own, and those of the scopes that outlive it.
    pub(super) fn temporary_for(&self, origin: &Origin) -> Vec<String> {
        let (current, tracks) = (self.current(origin), lock(&self.tracks));
        let is_near = |(track, _, scope): &&(String, String, Arc<Scope>)| {
            Arc::ptr_eq(scope, &current)
                || (scope.kind != Kind::Named && lineage(&origin.track).any(|own| own == track))
        };
        tracks.open.iter().filter(is_near).flat_map(|(.., scope)| scope.state().temporary.clone()).collect()
    }
}
