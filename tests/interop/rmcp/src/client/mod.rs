//! The scripted client: plays the JSON job on stdin, and prints what came of it as one JSON line.

mod handler;
mod job;

use std::process::Stdio;

use anyhow::Context;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, PingRequest, ProgressToken, ProtocolVersion,
    RequestMetaObject,
};
use rmcp::service::{PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::watch;

use handler::{Handler, Heard};
use job::{Job, Mode, Step, Transport};

pub(crate) async fn run() -> anyhow::Result<()> {
    let job: Job = serde_json::from_reader(std::io::stdin()).context("bad job")?;
    let opening = match job.mode {
        Mode::Handshake => ClientLifecycleMode::Initialize,
        Mode::Negotiate => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: job.protocol_version.clone(),
        },
    };
    let (teller, heard) = watch::channel(Heard::default());
    let protocol_version = job.protocol_version.unwrap_or_default();
    let handler = Handler { answers: job.answers, protocol_version, heard: teller };

    let (service, child) = match job.transport {
        Transport::Stdio { command, env } => {
            let (program, args) = command.split_first().context("bad job: the command is empty")?;
            let mut command = Command::new(program);
            command.args(args).envs(env).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
            let pipes = child.stdout.take().zip(child.stdin.take()).context("no pipes")?;
            (handler.serve_with_lifecycle(pipes, opening).await?, Some(child))
        }
        Transport::Http { url } => {
            (handler.serve_with_lifecycle(StreamableHttpClientTransport::from_uri(url), opening).await?, None)
        }
    };
    let version = service.peer_info().context("the server has not said who it is")?.protocol_version.clone();

    let stateless = version >= ProtocolVersion::V_2026_07_28;
    let mut client = Client { service, heard, stateless, meta: None, cancelled: Vec::new() };
    let mut steps = Vec::new();
    for step in job.steps {
        steps.push(client.play(step).await);
    }

    client.service.close().await?;
    if let Some(mut child) = child {
        child.wait().await?;
    }
    let Heard { logs, asked, .. } = &*client.heard.borrow();
    println!("{}", json!({"protocol_version": version, "steps": steps, "logs": logs, "asked": asked}));
    Ok(())
}

struct Client {
    service: RunningService<RoleClient, Handler>,
    heard: watch::Receiver<Heard>,
    stateless: bool,
    /// Carries the log level on a stateless connection, which has no `logging/setLevel`.
    meta: Option<RequestMetaObject>,
    /// Progress that crosses a cancellation must not count for the next step.
    cancelled: Vec<ProgressToken>,
}

impl Client {
    async fn play(&mut self, step: Step) -> Value {
        let earlier = self.heard.borrow().progress.len();
        let mut outcome = match self.send(step).await {
            Ok(Some(result)) => json!({"result": result}),
            Ok(None) => return json!({"cancelled": true}),
            Err(ServiceError::McpError(error)) => {
                json!({"error": {"code": error.code, "message": error.message}})
            }
            Err(error) => json!({"error": {"code": null, "message": error.to_string()}}),
        };
        let progress: Vec<f64> = self.heard.borrow().progress[earlier..]
            .iter()
            .filter(|note| !self.cancelled.contains(&note.progress_token))
            .map(|note| note.progress)
            .collect();
        if !progress.is_empty() {
            outcome["progress"] = json!(progress);
        }
        outcome
    }

    /// The result in its wire form, or `None` if the step cancelled its request.
    async fn send(&mut self, step: Step) -> Result<Option<Value>, ServiceError> {
        let (service, meta) = (&self.service, self.meta.clone());
        Ok(Some(match step {
            Step::Ping => {
                json!(service.send_request(ClientRequest::PingRequest(PingRequest::default())).await?)
            }
            Step::SetLevel { params } if self.stateless => {
                self.meta.get_or_insert_default().set_log_level(params.level);
                json!({})
            }
            Step::SetLevel { params } => service.set_level(params).await.map(|()| json!({}))?,
            Step::ListTools => json!({"tools": service.list_all_tools().await?}),
            Step::ListPrompts => json!({"prompts": service.list_all_prompts().await?}),
            Step::ListResources => json!({"resources": service.list_all_resources().await?}),
            Step::CallTool { mut params, cancel } => {
                params.meta = meta;
                if cancel {
                    return self.call_and_cancel(params).await;
                }
                json!(service.call_tool(params).await?)
            }
            Step::GetPrompt { mut params } => {
                params.meta = meta;
                json!(service.get_prompt(params).await?)
            }
            Step::ReadResource { mut params } => {
                params.meta = meta;
                json!(service.read_resource(params).await?)
            }
        }))
    }

    async fn call_and_cancel(
        &mut self,
        params: CallToolRequestParams,
    ) -> Result<Option<Value>, ServiceError> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let mut call =
            self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let token = call.progress_token.clone();
        let has_progress = |heard: &Heard| heard.progress.iter().any(|note| note.progress_token == token);
        tokio::select! {
            biased;
            true = async { self.heard.wait_for(has_progress).await.is_ok() } => {}
            result = &mut call.rx => return Ok(Some(json!(result.or(Err(ServiceError::TransportClosed))??))),
        }
        call.cancel(None).await?;
        self.cancelled.push(token);
        Ok(None)
    }
}
