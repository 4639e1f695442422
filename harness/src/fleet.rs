//! The servers of one scope, which are judged together.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcpreel_replay::{Finding, Verdict};

use crate::{Server, stubs};

/// Read the verdicts and settle the servers only once every session has ended.
#[derive(Default)]
pub(crate) struct Fleet(Vec<Arc<Server>>);

impl Fleet {
    pub(crate) fn get(&self, name: &str) -> Option<Arc<Server>> {
        self.0.iter().find(|server| server.name() == name).cloned()
    }

    pub(crate) fn add(&mut self, server: Server) -> Arc<Server> {
        let server = Arc::new(server);
        self.0.push(server.clone());
        server
    }

    /// In the order in which they were added.
    pub(crate) fn servers(&self) -> Vec<Arc<Server>> {
        self.0.clone()
    }

    pub(crate) fn check_stubs(&self) -> Vec<Finding> {
        stubs::check_before(&Vec::from_iter(self.servers().iter().map(Arc::as_ref)))
    }

    /// Checks the stubs of the live servers.
    pub(crate) fn check_stubs_after(&self) -> anyhow::Result<Vec<Finding>> {
        let findings = self.servers().into_iter().map(|server| stubs::check_after(&server));
        Ok(findings.collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// By name. A fault that several servers have need fire on only one of them.
    pub(crate) fn verdicts(&self) -> anyhow::Result<BTreeMap<String, Verdict>> {
        let mut verdicts = BTreeMap::new();
        for server in self.servers() {
            verdicts.insert(server.name().to_owned(), server.verdict()?);
        }
        let fired: BTreeSet<_> =
            verdicts.values().flat_map(|it| &it.faults).map(|it| it.fault.clone()).collect();
        for verdict in verdicts.values_mut() {
            verdict.unfired.retain(|fault| !fired.contains(fault));
        }
        stubs::share_use(verdicts.values_mut());
        Ok(verdicts)
    }
}
