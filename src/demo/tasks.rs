//! The demo server's task queue: a task is queued, then claimed, then done or failed.

use serde::Serialize;

use super::refusal::Refusal;

#[derive(Default)]
pub(super) struct Tasks(Vec<Task>);

#[derive(Serialize)]
pub(super) struct Task {
    task_id: String,
    title: String,
    state: State,
    worker: Option<String>,
    percent: u8,
    /// What the worker said when the task ended.
    outcome: Option<String>,
    #[serde(skip)]
    idempotency_key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Queued,
    Claimed,
    Done,
    Failed,
}

impl Tasks {
    pub(super) fn enqueue(&mut self, title: String, key: Option<String>) -> Result<&Task, Refusal> {
        if let Some(earlier) = self.0.iter().find(|task| key.is_some() && task.idempotency_key == key) {
            return Err(Refusal::Conflict(format!("{} already has this idempotency key", earlier.task_id)));
        }
        Ok(self.0.push_mut(Task {
            task_id: format!("task-{}", self.0.len() + 1),
            title,
            state: State::Queued,
            worker: None,
            percent: 0,
            outcome: None,
            idempotency_key: key,
        }))
    }

    pub(super) fn claim(&mut self, id: &str, worker: String) -> Result<&Task, Refusal> {
        let task = self.find(id)?;
        if let Some(holder) = &task.worker {
            return Err(Refusal::AlreadyClaimed(format!("{id} was claimed by {holder}")));
        }
        task.state = State::Claimed;
        task.worker = Some(worker);
        Ok(task)
    }

    pub(super) fn report(&mut self, id: &str, percent: u8) -> Result<&Task, Refusal> {
        if percent > 100 {
            return Err(Refusal::OutOfRange(format!("percent is {percent}, and must be from 0 to 100")));
        }
        let task = self.find_claimed(id)?;
        task.percent = percent;
        Ok(task)
    }

    pub(super) fn complete(&mut self, id: &str, result: Option<String>) -> Result<&Task, Refusal> {
        let task = self.find_claimed(id)?;
        task.state = State::Done;
        task.percent = 100;
        task.outcome = result;
        Ok(task)
    }

    pub(super) fn fail(&mut self, id: &str, reason: String) -> Result<&Task, Refusal> {
        let task = self.find_claimed(id)?;
        task.state = State::Failed;
        task.outcome = Some(reason);
        Ok(task)
    }

    pub(super) fn status(&mut self, id: &str) -> Result<&Task, Refusal> {
        Ok(self.find(id)?)
    }

    pub(super) fn all(&self) -> &[Task] {
        &self.0
    }

    fn find_claimed(&mut self, id: &str) -> Result<&mut Task, Refusal> {
        let task = self.find(id)?;
        match task.state {
            State::Claimed => Ok(task),
            State::Queued => Err(Refusal::WrongState(format!("{id} must be claimed first"))),
            State::Done | State::Failed => Err(Refusal::WrongState(format!("{id} has already ended"))),
        }
    }

    fn find(&mut self, id: &str) -> Result<&mut Task, Refusal> {
        let task = self.0.iter_mut().find(|task| task.task_id == id);
        task.ok_or_else(|| Refusal::NotFound(format!("there is no task {id}")))
    }
}
