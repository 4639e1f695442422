//! The tour's client: rmcp, starting an `mcpreel` command as it would start any server.

use std::{
    env, mem,
    path::Path,
    process::{Output, Stdio},
};

use anyhow::{Context, anyhow, ensure};
use rmcp::{
    ClientHandler, RoleClient, ServiceError, ServiceExt,
    model::{CallToolRequestParams, ProgressNotificationParam},
    service::{NotificationContext, RunningService},
};
use serde_json::Value;
use tokio::{
    process::{Child, Command},
    sync::Mutex,
};

pub(super) struct Client {
    service: RunningService<RoleClient, Listener>,
    process: Child,
}

#[derive(PartialEq)]
pub(super) struct Answer {
    pub(super) progress: Vec<String>,
    pub(super) text: String,
}

impl Client {
    /// Starts this program with `args` in `folder`, and opens a session with it.
    /// The argument `mcpreel` stands for this program too.
    pub(super) async fn start(args: &[&str], folder: &Path) -> anyhow::Result<Self> {
        let program = env::current_exe()?;
        let args = args.iter().map(|&arg| if arg == "mcpreel" { program.as_os_str() } else { arg.as_ref() });
        let mut command = Command::new(&program);
        command.args(args).current_dir(folder).kill_on_drop(true);
        // The user's own settings must not change the tour.
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("MCPREEL_")) {
            command.env_remove(name);
        }
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = process.stdout.take().zip(process.stdin.take()).context("no pipes to the child")?;
        match Listener::default().serve(pipes).await {
            Ok(service) => Ok(Self { service, process }),
            Err(error) => {
                let said = process.wait_with_output().await?.stderr;
                Err(anyhow!("{error}\n{}", String::from_utf8_lossy(&said).trim_end()))
            }
        }
    }

    pub(super) async fn list_tools(&self) -> Result<usize, ServiceError> {
        Ok(self.service.list_all_tools().await?.len())
    }

    pub(super) async fn call(&self, tool: &'static str, arguments: &Value) -> Result<Answer, ServiceError> {
        let mut request = CallToolRequestParams::new(tool);
        request.arguments = arguments.as_object().cloned();
        let content = self.service.call_tool(request).await?.content;
        let text = content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
        Ok(Answer { progress: mem::take(&mut *self.service.service().progress.lock().await), text })
    }

    /// Ends the session, and checks the command's exit status.
    pub(super) async fn close(self, expected: i32) -> anyhow::Result<()> {
        self.service.cancel().await?;
        let Output { status, stderr, .. } = self.process.wait_with_output().await?;
        let said = String::from_utf8_lossy(&stderr);
        ensure!(status.code() == Some(expected), "the command ended with {status}\n{}", said.trim_end());
        Ok(())
    }
}

#[derive(Default)]
struct Listener {
    progress: Mutex<Vec<String>>,
}

impl ClientHandler for Listener {
    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.progress.lock().await.extend(progress.message);
    }
}
