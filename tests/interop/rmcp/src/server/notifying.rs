//! Tools that cause notifications: progress, logs and list changes.

use std::time::Duration;

use rmcp::model::{
    LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::SubscriptionContext;
use rmcp::{tool, tool_router};
use serde_json::json;
use tokio::time::sleep;

use super::{Context, Server};

/// Between notifications, so that they reach the client in separate reads.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(super) enum Changed {
    Tools,
    Prompts,
}

// A notification that cannot be sent means that the client has gone, so those errors are dropped.
#[tool_router(router = notifying_tools, vis = "pub(super)")]
impl Server {
    /// Reports progress three times.
    #[tool(annotations(read_only_hint = true))]
    async fn test_tool_with_progress(&self, context: Context) -> String {
        for percent in [0.0, 50.0, 100.0] {
            if let Some(token) = context.meta.get_progress_token() {
                let progress = ProgressNotificationParam::new(token, percent).with_total(100.0);
                let _ = context.peer.notify_progress(progress).await;
            }
            sleep(PAUSE).await;
        }
        "Made progress.".into()
    }

    /// Logs three lines at the level `info`.
    #[tool(annotations(read_only_hint = true))]
    async fn test_tool_with_logging(&self, context: Context) -> String {
        for line in ["started", "working", "finished"] {
            self.log(&context, line).await;
            sleep(PAUSE).await;
        }
        "Logged.".into()
    }

    /// Logs one line at the level `info`.
    #[tool(annotations(read_only_hint = true))]
    async fn test_logging_tool(&self, context: Context) -> String {
        self.log(&context, "called").await;
        "Logged.".into()
    }

    /// Tells those who listen that the tools have changed.
    #[tool(annotations(idempotent_hint = true))]
    fn test_trigger_tool_change(&self) -> String {
        let _ = self.changes.send(Changed::Tools);
        "Announced.".into()
    }

    /// Tells those who listen that the prompts have changed.
    #[tool(annotations(idempotent_hint = true))]
    fn test_trigger_prompt_change(&self) -> String {
        let _ = self.changes.send(Changed::Prompts);
        "Announced.".into()
    }

    async fn log(&self, context: &Context, line: &str) {
        let stateless = context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28);
        let wanted = if stateless { context.meta.log_level() } else { Some(*self.log_level.borrow()) };
        if matches!(wanted, Some(LoggingLevel::Debug | LoggingLevel::Info)) {
            let message = LoggingMessageNotificationParam::new(LoggingLevel::Info, json!(line));
            let _ = context.peer.notify_logging_message(message).await;
        }
    }

    pub(super) async fn announce_changes(&self, subscription: SubscriptionContext) {
        let mut changes = self.changes.subscribe();
        loop {
            // The sink also refuses what the client did not ask for.
            let _ = tokio::select! {
                () = subscription.cancelled() => return,
                Ok(changed) = changes.recv() => match changed {
                    Changed::Tools => subscription.sink().notify_tool_list_changed().await,
                    Changed::Prompts => subscription.sink().notify_prompt_list_changed().await,
                },
            };
        }
    }
}
