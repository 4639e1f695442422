//! Who made the calls of a session. Only an audit trail says.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::SyntaxError;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// On a listener: the name of its token, or what the gateway calls it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// On a listener: the IP address of the peer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Behind a gateway: the address that the gateway had the request from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forwarded_for: Option<String>,
    /// On stdio: whom the recorder ran as, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl Caller {
    /// The one word that it goes by: its name, `user@host`, or its address.
    pub fn title(&self) -> String {
        let account = match (&self.user, &self.host) {
            (Some(user), Some(host)) => Some(format!("{user}@{host}")),
            (user, host) => user.clone().or(host.clone()),
        };
        self.name.clone().or(account).or(self.origin().cloned()).unwrap_or_else(|| "unknown".into())
    }

    /// The address of the client itself, as far as it is known.
    pub fn origin(&self) -> Option<&String> {
        self.forwarded_for.as_ref().or(self.address.as_ref())
    }

    /// Whether `word` is its title, one of its fields, or one of its labels as `KEY=VALUE`.
    pub fn is(&self, word: &str) -> bool {
        let fields = [&self.name, &self.address, &self.forwarded_for, &self.user, &self.host];
        fields.into_iter().flatten().any(|field| field == word)
            || word
                .split_once('=')
                .is_some_and(|(key, value)| self.labels.get(key).is_some_and(|it| it == value))
            || self.title() == word
    }
}

/// `alice from 10.0.0.7 (team=billing)`
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.title())?;
        if let (Some(_), Some(origin)) = (&self.name, self.origin()) {
            write!(f, " from {origin}")?;
        }
        let labels: Vec<_> = self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        if labels.is_empty() { Ok(()) } else { write!(f, " ({})", labels.join(", ")) }
    }
}

/// `KEY=VALUE`, to be noted with each caller.
#[derive(Clone, Debug)]
pub struct Label(pub String, pub String);

impl FromStr for Label {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let is_key =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        match text.split_once('=') {
            Some((key, value)) if is_key(key) => Ok(Self(key.into(), value.into())),
            _ => Err(SyntaxError(
                "write KEY=VALUE, as in team=billing; a key has letters, digits, _, - and .".into(),
            )),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.0, self.1)
    }
}

crate::serde_as_text!(Label);
