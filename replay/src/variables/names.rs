//! What a placeholder's name stands for in each session. Sessions name their secrets by themselves.

use foldhash::{HashMap, HashSet};
use mcpreel_cassettes::placeholder::{self, Origin, Placeholder};

#[derive(Default)]
pub(crate) struct Names {
    /// For a session that names its secrets as an earlier one does, the number of that one.
    groups: HashMap<u32, u32>,
    /// For each name of an issued secret, a number for each request that it first came in answer to.
    issuers: HashMap<String, HashMap<u128, usize>>,
    /// What each session plays in place of an issued secret.
    issued: HashMap<(u32, String), String>,
    /// The client sent these before any server gave them out, so they are the client's own.
    sent_first: HashSet<(u32, String)>,
}

/// What a placeholder of a secret means in replay.
pub(super) enum Meaning<'a> {
    /// A variable, which the sessions of this group share.
    Secret {
        group: u32,
    },
    Text(&'a str),
    Itself,
}

impl Names {
    pub(crate) fn share(&mut self, session: u32, earlier: u32) {
        self.groups.insert(session, earlier);
    }

    /// The tokens that two different logins were given must not be played as one.
    pub(crate) fn handle_answer(&mut self, session: u32, request_digest: u128, answer: &[u8]) {
        for Placeholder { origin, name } in issued_in(answer) {
            self.issued.entry((session, name.clone())).or_insert_with(|| {
                let issuers = self.issuers.entry(name.clone()).or_default();
                let next = issuers.len() + 1;
                let number = *issuers.entry(request_digest).or_insert(next);
                let name = if number == 1 { name } else { format!("{name}.{number}") };
                Placeholder { origin, name }.to_string()
            });
        }
    }

    pub(crate) fn handle_request(&mut self, session: u32, key: &[u8]) {
        let unknown = issued_in(key).filter(|it| !self.issuers.contains_key(&it.name));
        self.sent_first.extend(unknown.map(|it| (session, it.name)));
    }

    pub(super) fn meaning(&self, placeholder: &Placeholder, session: u32) -> Meaning<'_> {
        let key = (session, placeholder.name.clone());
        if placeholder.origin == Origin::Secret {
            return Meaning::Secret { group: self.groups.get(&session).copied().unwrap_or(session) };
        }
        match self.issued.get(&key) {
            _ if self.sent_first.contains(&key) => Meaning::Secret { group: session },
            Some(text) => Meaning::Text(text),
            None => Meaning::Itself,
        }
    }
}

fn issued_in(text: &[u8]) -> impl Iterator<Item = Placeholder> {
    placeholder::all(text).filter(|it| it.origin == Origin::Issued)
}
