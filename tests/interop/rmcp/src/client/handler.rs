//! The scripted client's side of what the server starts: its requests and its notifications.

use rmcp::model::{
    ClientCapabilities, ClientConfig, CreateMessageRequestParams, CreateMessageResult, ElicitRequestParams,
    ElicitResult, ErrorCode, Implementation, ListRootsResult, LoggingMessageNotificationParam,
    ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::Value;
use tokio::sync::watch;

use super::job::Answers;

pub(super) struct Handler {
    pub(super) answers: Answers,
    pub(super) protocol_version: ProtocolVersion,
    pub(super) heard: watch::Sender<Heard>,
}

#[derive(Default)]
pub(super) struct Heard {
    pub(super) progress: Vec<ProgressNotificationParam>,
    pub(super) logs: Vec<Value>,
    pub(super) asked: Vec<&'static str>,
}

impl Handler {
    fn give<T: Clone>(&self, name: &'static str, answer: &Option<T>) -> Result<T, ErrorData> {
        let answer = answer.clone().ok_or_else(|| ErrorData::new(ErrorCode::METHOD_NOT_FOUND, name, None))?;
        self.heard.send_modify(|heard| heard.asked.push(name));
        Ok(answer)
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.sampling = self.answers.sampling.as_ref().map(|_| Default::default());
        capabilities.elicitation = self.answers.elicitation.as_ref().map(|_| Default::default());
        capabilities.roots = self.answers.roots.as_ref().map(|_| Default::default());
        ClientConfig::new(capabilities, Implementation::new("rmcp-peer", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(self.protocol_version.clone())
    }

    async fn create_message(
        &self,
        _: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        self.give("sampling", &self.answers.sampling)
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.give("elicitation", &self.answers.elicitation)
    }

    async fn list_roots(&self, _: RequestContext<RoleClient>) -> Result<ListRootsResult, ErrorData> {
        self.give("roots", &self.answers.roots)
    }

    async fn on_progress(&self, params: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.heard.send_modify(|heard| heard.progress.push(params));
    }

    async fn on_logging_message(
        &self,
        params: LoggingMessageNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.heard.send_modify(|heard| heard.logs.push(params.data));
    }
}
