//! What to tell a user whose tests went past a server, or never came to it.

use mcpreel_cassettes::{Redactor, text};

use super::Member;
use crate::{
    settings::Settings,
    suite::{assignment::Assignment, identify::Candidate},
};

impl Member<'_> {
    fn redactor(&self) -> Redactor {
        let Assignment { settings, environment, .. } = &self.assignment;
        Redactor::new(Settings { environment: environment.clone(), ..settings.clone() }.redaction())
    }

    /// Notes that a command was used for something else, which may have been meant as this server.
    pub(in crate::suite) fn note_other_use(&self, command: &str, args: &[String]) {
        let Some(own) = Candidate::of(self.server).filter(|own| own.command_name() == Some(command)) else {
            return;
        };
        let shared = own.program.args.iter().filter(|arg| args.contains(arg)).count();
        let mut nearest = self.nearest_use.borrow_mut();
        if nearest.as_ref().is_none_or(|(most, _)| shared >= *most) {
            *nearest = Some((shared, [&[command.to_owned()], args].concat()));
        }
    }

    /// Notes that the real server has most likely been started. A few examples are enough.
    pub(in crate::suite) fn note_bypass(&self, command: &str, args: &[String]) {
        const MOST_TOLD: usize = 3;
        let mut bypasses = self.bypasses.borrow_mut();
        if bypasses.len() < MOST_TOLD {
            bypasses.insert([&[command.to_owned()], args].concat());
        }
    }

    pub(in crate::suite) fn was_bypassed(&self) -> bool {
        !self.bypasses.borrow().is_empty()
    }

    /// Further lines for its part of the summary.
    pub(in crate::suite) fn warnings(&self) -> String {
        let warning = |words: &Vec<String>| {
            format!(
                "\nwarning: `{}` went to the real program, with no cassette; use the configured arguments, \
                 or configure it as a server of its own",
                self.shown(words)
            )
        };
        self.bypasses.borrow().iter().map(warning).collect()
    }

    fn shown(&self, words: &[String]) -> String {
        text::excerpt(&self.redactor().command_line(words.to_vec()), 200)
    }

    /// Why nothing may have reached it, and what to do.
    pub(in crate::suite) fn remedy(&self) -> String {
        if self.was_silent.get() {
            return "a session was opened, but no message came; check that the tests use it".into();
        }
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
        } else if own.open_args().next().is_some() && !own.is_anchored() {
            let names: Vec<_> = self.server.unset.iter().map(|name| text::printable(name)).collect();
            format!(
                "nothing in its arguments tells it from other uses of `{name}`; set {}, or have the code read MCPREEL_CONFIG",
                names.join(" and ")
            )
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
        if let Some((_, words)) = self.nearest_use.borrow().as_ref().filter(|_| !self.was_bypassed()) {
            remedy +=
                &format!("\n  the real program got `{}`, which is no configured server", self.shown(words));
        }
        remedy
    }
}
