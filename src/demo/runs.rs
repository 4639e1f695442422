//! The demo server's runs: long jobs that a client starts, polls, and fetches files from.
//!
//! A run moves one step for each poll and never with the clock, so a test sees the same thing every time.

use std::hash::{BuildHasher, RandomState};

use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::refusal::Refusal;

#[derive(Default)]
pub(super) struct Runs(Vec<Run>);

#[derive(Serialize)]
pub(super) struct Run {
    run_id: String,
    job: Job,
    state: State,
    step: u64,
    /// Drawn at the start, so that fetching a lottery's files twice gives the same files.
    #[serde(skip)]
    winner: u64,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(super) enum Job {
    Squares,
    Lottery,
    Endless,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running,
    Done,
}

impl Runs {
    pub(super) fn start(&mut self, job: Job) -> &Run {
        let run_id = format!("run-{}", self.0.len() + 1);
        let winner = RandomState::new().hash_one(&run_id);
        self.0.push_mut(Run { run_id, job, state: State::Running, step: 0, winner })
    }

    pub(super) fn poll(&mut self, id: &str) -> Result<&Run, Refusal> {
        let run = self.find(id)?;
        if run.state == State::Running {
            run.step += 1;
            if run.job.steps() == Some(run.step) {
                run.state = State::Done;
            }
        }
        Ok(run)
    }

    pub(super) fn artifacts(&mut self, id: &str) -> Result<Value, Refusal> {
        let run = self.find(id)?;
        if run.state == State::Running {
            return Err(Refusal::WrongState(format!("{id} is still running")));
        }
        let table = match run.job {
            Job::Lottery => format!("winner\n{:016x}\n", run.winner),
            _ => (1..=run.step).fold("n,square\n".to_owned(), |rows, n| format!("{rows}{n},{}\n", n * n)),
        };
        Ok(json!({"artifacts": [
            {"name": "result.csv", "content": table},
            {"name": "log.txt", "content": format!("done in {} steps\n", run.step)},
        ]}))
    }

    fn find(&mut self, id: &str) -> Result<&mut Run, Refusal> {
        let run = self.0.iter_mut().find(|run| run.run_id == id);
        run.ok_or_else(|| Refusal::NotFound(format!("there is no run {id}")))
    }
}

impl Job {
    pub(super) fn steps(self) -> Option<u64> {
        match self {
            Self::Squares | Self::Lottery => Some(3),
            Self::Endless => None,
        }
    }

    pub(super) fn file_path(self) -> &'static str {
        match self {
            Self::Squares => "jobs/squares.toml",
            Self::Lottery => "jobs/lottery.toml",
            Self::Endless => "jobs/endless.toml",
        }
    }

    pub(super) fn is_deterministic(self) -> bool {
        !matches!(self, Self::Lottery)
    }
}
