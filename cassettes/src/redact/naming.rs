//! Gives each hidden value the name of its placeholder.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
};

use crate::{
    lock,
    placeholder::{ANY_JSON, is_name_byte},
};

/// The names given out, each with the last number that was added to it.
#[derive(Clone, Default)]
pub(super) struct Names(HashMap<String, usize>);

impl Names {
    pub(super) fn reserve(&mut self, name: String) {
        self.0.entry(name).or_insert(1);
    }

    /// A new name for a value that was first seen under `source`.
    pub(super) fn next(&mut self, source: &str) -> String {
        let (source, ending) =
            source.strip_suffix(ANY_JSON).map_or((source, ""), |source| (source, ANY_JSON));
        let letters = source.trim_start_matches('-').bytes().take(64);
        let base: String = letters.map(|byte| if is_name_byte(byte) { byte.into() } else { '_' }).collect();
        let base = if base.is_empty() { "value".to_owned() } else { base };
        let mut name = format!("{base}{ending}");
        while self.0.contains_key(&name) {
            let number = self.0.entry(base.clone()).or_insert(1);
            *number += 1;
            name = format!("{base}_{number}{ending}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// The names of clients' secrets in several sessions. A value keeps its name from one to the next, so that
/// replay can tell one password that is used twice from two passwords.
#[derive(Clone, Default)]
pub struct SharedNames(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    names: Names,
    by_value: HashMap<Vec<u8>, String>,
    first_session: Option<String>,
}

impl fmt::Debug for SharedNames {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SharedNames").finish_non_exhaustive()
    }
}

impl SharedNames {
    /// The id of the first session to use these names, which may be this one.
    pub(super) fn first_session(&self, own: &str) -> String {
        lock(&self.0).first_session.get_or_insert_with(|| own.to_owned()).clone()
    }

    /// `own` are the names of one session, which learns the new one.
    pub(super) fn name(&self, value: &[u8], source: &str, own: &mut Names) -> String {
        let Shared { names, by_value, .. } = &mut *lock(&self.0);
        let mut unused =
            || std::iter::repeat_with(|| names.next(source)).find(|name| !own.0.contains_key(name));
        let name = by_value.entry(value.to_vec()).or_insert_with(|| unused().unwrap_or_default()).clone();
        own.reserve(name.clone());
        name
    }
}
