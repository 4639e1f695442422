//! JUnit XML, which CI systems show as a list of tests.

use std::{fmt::Display, path::Path, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub(crate) struct Case {
    /// Cases are grouped by this, in the order in which each group first comes.
    pub(crate) suite: String,
    pub(crate) name: String,
    pub(crate) time: Option<Duration>,
    pub(crate) outcome: Outcome,
}

/// The first line of a reason is its summary.
pub(crate) enum Outcome {
    Passed,
    Failed(String),
    Skipped(String),
}

pub(crate) fn case(file: &Path, name: impl Display, outcome: Outcome) -> Case {
    Case { suite: file.display().to_string(), name: name.to_string(), time: None, outcome }
}

pub(crate) fn outcome(failures: impl Iterator<Item = impl Display>) -> Outcome {
    let lines: Vec<_> = failures.map(|failure| failure.to_string()).collect();
    if lines.is_empty() { Outcome::Passed } else { Outcome::Failed(lines.join("\n")) }
}

pub(crate) fn write(path: &Path, name: &str, cases: impl IntoIterator<Item = Case>) -> anyhow::Result<()> {
    let mut suites: Vec<TestSuite> = Vec::new();
    for case in cases {
        let suite = TestSuite::new(xml_safe(&case.suite));
        let known = suites.iter().position(|known| known.name == suite.name);
        match known {
            Some(index) => &mut suites[index],
            None => suites.push_mut(suite),
        }
        .add_test_case(case.into());
    }
    let xml = Report::new(name).add_test_suites(suites).to_string()?;
    crate::output::write(path, xml.as_bytes())
}

impl From<Case> for TestCase {
    fn from(case: Case) -> Self {
        let (mut status, reason) = match case.outcome {
            Outcome::Passed => (TestCaseStatus::success(), String::new()),
            Outcome::Failed(why) => (TestCaseStatus::non_success(NonSuccessKind::Failure), xml_safe(&why)),
            Outcome::Skipped(why) => (TestCaseStatus::skipped(), xml_safe(&why)),
        };
        status.set_message(reason.lines().next().unwrap_or_default()).set_description(&reason);
        let mut test = Self::new(xml_safe(&case.name), status);
        test.set_classname(xml_safe(&case.suite));
        test.time = case.time;
        test
    }
}

/// XML has no spelling for these two. The library drops control characters itself.
fn xml_safe(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
