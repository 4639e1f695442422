//! Tools that run as tasks, under the stateless era's tasks extension.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use rmcp::handler::server::{tool::InputResponses, wrapper::Parameters};
use rmcp::model::{CallToolResponse, CallToolResult, CreateTaskResult};
use rmcp::schemars::{self, JsonSchema};
use rmcp::task_manager::{TaskContext, TaskExit, TaskOptions};
use rmcp::{ErrorData, tool, tool_router};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use super::rounds::{ask_name, gather};
use super::wire::{question, text, typed};
use super::{Context, Server};

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    #[serde(default)]
    seconds: u16,
}

// rmcp itself refuses to send a task to a client that has not declared the extension.
#[tool_router(router = task_tools, vis = "pub(super)")]
impl Server {
    /// Greets at once, never as a task.
    #[tool(annotations(read_only_hint = true))]
    fn greet(&self, Parameters(args): Parameters<Name>) -> String {
        format!("Hello, {}!", args.name)
    }

    /// Waits, as a task if the client takes tasks.
    #[tool]
    async fn slow_compute(&self, Parameters(args): Parameters<Wait>, context: Context) -> CallToolResponse {
        let work = async move {
            sleep(Duration::from_secs(args.seconds.into())).await;
            success(format!("Waited {} s.", args.seconds))
        };
        if !context.client_capabilities().is_some_and(|declared| declared.supports_tasks()) {
            return work.await.into();
        }
        self.start(|task| async move {
            tokio::select! {
                result = work => Ok(result),
                () = task.cancelled() => Err(TaskExit::Cancelled),
            }
        })
    }

    /// Starts a task that completes with a tool error.
    #[tool]
    fn failing_job(&self) -> CallToolResponse {
        self.start(|_| async { Ok(CallToolResult::error(vec![typed(text("This job always fails."))])) })
    }

    /// Starts a task that fails with a protocol error.
    #[tool]
    fn protocol_error_job(&self) -> CallToolResponse {
        self.start(|_| async { Err(ErrorData::internal_error("this job always breaks", None).into()) })
    }

    /// Starts a task that waits for a confirmation, and echoes it.
    #[tool]
    fn confirm_delete(&self) -> CallToolResponse {
        self.start(|task| async move {
            let reply =
                task.request_input("confirm", typed(question("Go on?", "confirm", "boolean"))).await?;
            Ok(success(reply.to_string()))
        })
    }

    /// Starts a task that waits for two replies at once, and echoes them.
    #[tool]
    fn multi_input(&self) -> CallToolResponse {
        self.start(|task| async move {
            let replies = tokio::try_join!(
                task.request_input("name", typed(ask_name())),
                task.request_input("confirm", typed(question("Go on?", "confirm", "boolean"))),
            )?;
            Ok(success(json!(replies).to_string()))
        })
    }

    /// Asks for a name, then starts a task that echoes it.
    #[tool]
    fn test_tool_with_task(&self, given: InputResponses) -> CallToolResponse {
        match gather(json!({"user_name": ask_name()}), given.0) {
            Continue(replies) => self.start(|_| async move { Ok(success(replies.to_string())) }),
            Break(asking) => asking.into(),
        }
    }

    fn start<F>(&self, work: impl FnOnce(TaskContext) -> F) -> CallToolResponse
    where
        F: Future<Output = Result<CallToolResult, TaskExit>> + Send + 'static,
    {
        let options = TaskOptions::new().with_poll_interval_ms(100);
        CreateTaskResult::new(self.tasks.spawn(options, |task| Box::pin(work(task)))).into()
    }
}

fn success(words: String) -> CallToolResult {
    CallToolResult::success(vec![typed(text(words))])
}
