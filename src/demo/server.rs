//! The demo server: its tasks and runs as MCP tools, over stdio.

use rmcp::{
    Peer, RoleServer, ServerHandler, ServiceExt,
    handler::server::{tool::ToolRouter, wrapper::Parameters},
    model::{ProgressNotificationParam, RequestMetaObject},
    schemars::{self, JsonSchema},
    service::ServerInitializeError,
    tool, tool_handler, tool_router,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;

use super::{
    refusal::Refusal,
    runs::{Job, Runs},
    tasks::Tasks,
};

/// Serves one client until it closes stdin. `changed` gives the same server after drift.
pub(crate) async fn serve(changed: bool) -> anyhow::Result<()> {
    let mut tools = Server::tool_router();
    if !changed {
        tools.remove_route("list_tasks");
    }
    let server = Server { tools, changed, tasks: Mutex::default(), runs: Mutex::default() };
    match server.serve(rmcp::transport::stdio()).await {
        Ok(running) => drop(running.waiting().await?),
        // A client may leave without a word.
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

struct Server {
    tools: ToolRouter<Self>,
    changed: bool,
    tasks: Mutex<Tasks>,
    runs: Mutex<Runs>,
}

#[tool_handler(router = self.tools, name = "mcpreel-demo")]
impl ServerHandler for Server {}

#[tool_router]
impl Server {
    /// Adds a task to the queue.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn enqueue(&self, Parameters(args): Parameters<Enqueue>) -> Answer {
        answer(self.tasks.lock().await.enqueue(args.title, args.idempotency_key))
    }

    /// Gives a queued task to a worker. A task can be claimed once.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn claim(&self, Parameters(args): Parameters<Claim>) -> Answer {
        answer(self.tasks.lock().await.claim(&args.task_id, args.worker))
    }

    /// Sets how far a claimed task has come.
    #[tool(annotations(read_only_hint = false, destructive_hint = false, idempotent_hint = true))]
    async fn report(&self, Parameters(args): Parameters<Report>) -> Answer {
        answer(self.tasks.lock().await.report(&args.task_id, args.percent))
    }

    /// Ends a claimed task as done, with progress notifications on the way.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn complete(
        &self,
        Parameters(args): Parameters<Complete>,
        meta: RequestMetaObject,
        client: Peer<RoleServer>,
    ) -> Answer {
        let task = answer(self.tasks.lock().await.complete(&args.task_id, args.result))?;
        if let Some(token) = meta.get_progress_token() {
            for (step, message) in [(1.0, "checked"), (2.0, "stored"), (3.0, "closed")] {
                let progress = ProgressNotificationParam::new(token.clone(), step);
                // The task is done even if the client no longer listens.
                let _ = client.notify_progress(progress.with_total(3.0).with_message(message)).await;
            }
        }
        Ok(task)
    }

    /// Ends a claimed task as failed.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn fail(&self, Parameters(args): Parameters<Fail>) -> Answer {
        answer(self.tasks.lock().await.fail(&args.task_id, args.reason))
    }

    /// Shows a task.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self, Parameters(args): Parameters<WhichTask>) -> Answer {
        answer(self.tasks.lock().await.status(&args.task_id))
    }

    /// Shows every task.
    #[tool(annotations(read_only_hint = true))]
    async fn list_tasks(&self) -> String {
        json!({"tasks": self.tasks.lock().await.all()}).to_string()
    }

    /// Describes a job that can be run.
    #[tool(annotations(read_only_hint = true))]
    fn describe_job(&self, Parameters(WhichJob { job }): Parameters<WhichJob>) -> String {
        let (file, steps, deterministic) = (job.file_path(), job.steps(), job.is_deterministic());
        if self.changed {
            json!({"job": job, "file": file, "deterministic": deterministic}).to_string()
        } else {
            json!({"job": job, "file_path": file, "steps": steps, "deterministic": deterministic}).to_string()
        }
    }

    /// Starts a run of a job.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn start_run(&self, Parameters(args): Parameters<WhichJob>) -> String {
        json!(self.runs.lock().await.start(args.job)).to_string()
    }

    /// Moves a run one step on, and shows it.
    #[tool(annotations(read_only_hint = false, destructive_hint = false))]
    async fn poll_run(&self, Parameters(args): Parameters<WhichRun>) -> Answer {
        answer(self.runs.lock().await.poll(&args.run_id))
    }

    /// Fetches the files of a run that is done.
    #[tool(annotations(read_only_hint = true))]
    async fn get_artifacts(&self, Parameters(args): Parameters<WhichRun>) -> Answer {
        answer(self.runs.lock().await.artifacts(&args.run_id))
    }
}

/// JSON for a text block. rmcp sends the `Err` side with `isError`.
type Answer = Result<String, String>;

fn answer(result: Result<impl Serialize, Refusal>) -> Answer {
    result.map(|value| json!(value).to_string()).map_err(|refusal| json!(refusal).to_string())
}

#[derive(Deserialize, JsonSchema)]
struct Enqueue {
    title: String,
    /// A second task with the same key is refused.
    idempotency_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Claim {
    task_id: String,
    worker: String,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    task_id: String,
    #[schemars(range(max = 100))]
    percent: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Complete {
    task_id: String,
    result: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Fail {
    task_id: String,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct WhichTask {
    task_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct WhichJob {
    job: Job,
}

#[derive(Deserialize, JsonSchema)]
struct WhichRun {
    run_id: String,
}
