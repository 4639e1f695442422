//! The secrets among what a server is given: environment variables, flags, headers and its address.

use super::{
    Redactor, Rule, SHORTEST_RECURRING,
    arguments::{readings, settings_in},
    assignment::is_scheme,
    names, values,
};
use crate::{
    Side,
    json::{self, Json},
    placeholder::Origin,
    text::shell_word,
};

impl Redactor {
    /// Hides a value such as the word after `--api-key`, which only its name shows to be a secret.
    pub fn hide_flags(&mut self, command: &mut [String]) {
        for (name, value) in settings_in(command) {
            self.setting(name, value);
        }
        for at in 1..command.len() {
            let secret = readings(command[..=at].iter().map(String::as_str))
                .into_iter()
                .find_map(|(name, value)| Some((self.setting(name, value)?, without_scheme(value).len())));
            if let Some((index, length)) = secret {
                let start = command[at].len() - length;
                command[at].replace_range(start.., &self.placeholders[index]);
            }
        }
    }

    /// A command for a person to read and copy, without its secrets.
    pub fn command_line(&mut self, mut words: Vec<String>) -> String {
        self.hide_flags(&mut words);
        let hide = |word: &String| {
            let hidden = self.half_done(Side::Client, &json::quote(word));
            shell_word(&Json(&hidden).plain_string()).into_owned()
        };
        words.iter().map(hide).collect::<Vec<_>>().join(" ")
    }

    /// Takes note of an environment variable, a flag or a header. If it is a secret, returns the
    /// index of its placeholder.
    pub fn setting(&mut self, name: &str, value: &str) -> Option<usize> {
        let is_named = |rules: &[Rule]| rules.iter().any(|rule| rule.names(name));
        if self.rules.off || is_named(&self.rules.keep) || value.is_empty() {
            return None;
        }
        // `GOOGLE_APPLICATION_CREDENTIALS` and `--ssh-key` name a file, and the name is no secret.
        let is_path = || value.contains(['/', '\\']) && std::path::Path::new(value).exists();
        let is_secret = names::is_secret_name(name) || names::is_secret_by_value(name, value);
        if !is_named(&self.rules.redact)
            && (!is_secret || values::is_trivial(name, value.as_bytes()) || is_path())
        {
            self.look_inside(value);
            return None;
        }
        let secret = without_scheme(value);
        (!self.is_exempt(secret.as_bytes())).then(|| self.learn(secret.as_bytes(), name, Origin::Secret))
    }

    /// A setting that is no secret may hold one: a URL, JSON, a header or more settings.
    fn look_inside(&mut self, value: &str) {
        if ["://", "\":", ": ", "Bearer "].iter().any(|sign| value.contains(sign))
            || (value.len() >= 24 && value.contains('='))
        {
            self.text(Side::Client, value.as_bytes());
        }
        self.look_at_query(value);
    }

    /// In an address that the server is given or reached at, even these names announce a secret.
    fn look_at_query(&mut self, url: &str) {
        let Some((_, query)) = url.split_once('?').filter(|(address, _)| address.contains("://")) else {
            return;
        };
        for (name, value) in query.split(['&', '#']).filter_map(|pair| pair.split_once('=')) {
            let is_kept = self.rules.keep.iter().any(|rule| rule.names(name));
            if matches!(name, "key" | "code") && value.len() >= SHORTEST_RECURRING && !is_kept {
                self.add_secret(name, value.as_bytes());
            }
        }
    }
}

fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, secret)) if is_scheme(scheme.as_bytes()) && !secret.contains(' ') => secret,
        _ => value,
    }
}
