//! What an entry says of how its client signs in with OAuth.

use mcpreel_cassettes::text::{printable, shell_word};
use serde_json::Value;

use super::{Config, Configured, recorder::entry};

impl Config {
    /// If the entry shows that its server needs OAuth: the flags by which `mcpreel login` does as the client
    /// would, with a space before each.
    pub fn login_flags(&self, server: &Configured) -> Option<String> {
        let entry = entry(&self.document, server);
        let get = |key: &str| entry.get(key).or_else(|| server.recorder.as_ref()?.set_aside.get(key));
        let marks = ["oauth", "auth", "oauth_resource", "scopes", "authProviderType"];
        let mark =
            marks.into_iter().find_map(get).filter(|mark| **mark != false && mark["enabled"] != false)?;
        let setting = |keys: &[&str]| keys.iter().find_map(|key| mark.get(key));
        let mut flags = Vec::new();
        if let Some(id) = setting(&["clientId", "client_id", "CLIENT_ID"]).and_then(Value::as_str) {
            flags.push(("client-id", id.to_owned()));
            let uri = setting(&["redirectUri"]).and_then(Value::as_str).map(str::to_owned);
            let port = setting(&["callbackPort"]).and_then(Value::as_u64);
            let uri = uri.or(port.map(|port| format!("http://localhost:{port}/callback")));
            flags.extend(uri.map(|uri| ("redirect-uri", uri)));
        }
        if let Some(scopes) = setting(&["scopes", "scope"]).or(get("scopes")) {
            let each = scopes.as_array().map_or(std::slice::from_ref(scopes), Vec::as_slice);
            flags
                .extend(each.iter().filter_map(Value::as_str).map(|scope| ("oauth-scope", scope.to_owned())));
        }
        Some(
            flags
                .iter()
                .map(|(flag, value)| format!(" --{flag} {}", shell_word(&printable(value))))
                .collect(),
        )
    }
}
