//! Keeps secrets out of the report, and so out of the entries that processes share.

use foldhash::HashSet;
use mcpreel_cassettes::{Event, Frame, Redaction, Redactor, Side, json::Json};

use crate::variables::Fresh;

#[derive(Default)]
pub(crate) struct Secrets {
    rules: Redaction,
    /// Made when first needed: a replay with no miss and no report never needs it.
    redactor: Option<Redactor>,
    /// What the server's starts were given before there was a redactor to tell, the one to go by last.
    later_settings: Vec<(String, String)>,
    distinct_settings: HashSet<(String, String)>,
    /// What variables took before there was a redactor to tell.
    untold: Fresh,
}

impl Secrets {
    pub(super) fn new(rules: Redaction) -> Self {
        Self { distinct_settings: rules.settings.iter().cloned().collect(), rules, ..Self::default() }
    }

    pub(super) fn learn_settings(&mut self, settings: &[(String, String)]) {
        let Some(redactor) = &mut self.redactor else {
            let new =
                settings.iter().rev().filter(|setting| self.distinct_settings.insert((*setting).clone()));
            self.later_settings.extend(new.cloned());
            return;
        };
        for (name, value) in settings {
            redactor.setting(name, value);
        }
    }

    /// Learns the secrets in an event of a live session.
    pub(super) fn learn_secrets(&mut self, event: &Event) {
        match event {
            Event::Message(side, frame) => {
                let redactor = self.redactor();
                if let Some(http) = &frame.http {
                    redactor.http(*side, http);
                }
                if let Some(json) = frame.json() {
                    redactor.message(*side, json);
                }
            }
            Event::Stderr(text) => _ = self.redactor().text(Side::Server, text.as_bytes()),
            _ => {}
        }
    }

    /// Learns the values that secret variables have taken.
    pub(crate) fn add(&mut self, fresh: &Fresh) {
        self.untold.extend(fresh.iter().filter(|(variable, _)| variable.is_secret).cloned());
    }

    /// A request's key as a report may show it. A credential in its headers may recur in it.
    pub(crate) fn hide_in_key(&mut self, request: &Frame) -> Frame {
        for (name, value) in request.http.iter().flat_map(|http| &http.private) {
            self.redactor().setting(name, value);
        }
        self.hide_in(&request.key())
    }

    /// A request's title, without a URI that would be cut: the start of a secret is not recognised later.
    pub(crate) fn title(&mut self, request: &Frame) -> String {
        let title = request.tool().is_none().then(|| self.hide_in_key(request).title());
        title.filter(|title| !title.ends_with('…')).unwrap_or_else(|| request.short_title())
    }

    /// Whether a report would hide any of this value.
    pub(super) fn is_secret(&mut self, value: &str) -> bool {
        self.redactor().string(Side::Client, value) != value
    }

    /// A message as a report may show it.
    pub(crate) fn hide_in(&mut self, message: &[u8]) -> Frame {
        let redacted =
            Json::parse(message).map(|json| self.redactor().message(Side::Client, json).into_owned());
        Frame::new(redacted.unwrap_or_default())
    }

    fn redactor(&mut self) -> &mut Redactor {
        let redactor = self.redactor.get_or_insert_with(|| {
            // Only secrets are hidden here: a test may well want to see its temporary folder.
            let settings = self.later_settings.drain(..).rev().chain(self.rules.settings.clone()).collect();
            let mut redactor = Redactor::new(Redaction { vars: Vec::new(), settings, ..self.rules.clone() });
            for var in &self.rules.vars {
                redactor.setting(&var.name, &var.value);
            }
            redactor.expect_placeholders();
            redactor
        });
        for (variable, value) in self.untold.drain(..) {
            redactor.add_secret(&variable.name, value.text.as_bytes());
        }
        redactor
    }
}
