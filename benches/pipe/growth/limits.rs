//! Input that has no end, or that multiplies, must be refused quickly.

use anyhow::Result;

use super::trial::{CASSETTE, Trial};

/// A name to select it by, a title, and the work.
type Input = (&'static str, &'static str, fn(&Trial) -> Result<()>);

pub(super) const INPUTS: &[Input] = &[
    ("limit-settings", "`--settings /dev/zero`", |trial| {
        trial.run(&["replay", CASSETTE, "--settings", "/dev/zero"], 2)?;
        trial.holds("log", "/dev/zero is", 1)
    }),
    ("limit-vars", "A scenario whose `vars` multiply", vars),
    ("limit-anchors", "YAML whose anchors multiply", anchors),
];

fn vars(trial: &Trial) -> Result<()> {
    let var = |n: usize| format!("  v{}: [{}]\n", n + 1, vec![format!("$v{n}"); 9].join(", "));
    let vars: String = (0..12).map(var).collect();
    trial.write("s.yaml", format!("vars:\n  v0: word\n{vars}steps: []\n"))?;
    trial.run(&["drive", "s.yaml"], 2)?;
    trial.holds("log", "MiB", 1)
}

fn anchors(trial: &Trial) -> Result<()> {
    let var = |n: usize| format!("  v{0}: &v{0} [{1}]\n", n + 1, vec![format!("*v{n}"); 9].join(", "));
    let vars: String = (0..12).map(var).collect();
    trial.write("s.yaml", format!("vars:\n  v0: &v0 word\n{vars}steps: []\n"))?;
    trial.run(&["drive", "s.yaml"], 2)?;
    trial.holds("log", "mcpreel: s.yaml", 1)
}
