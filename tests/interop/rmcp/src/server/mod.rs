//! A server with the tools, prompts and resources that the official conformance suite calls.
//! The suite fixes their names, and some of their words.

mod asking;
mod content;
mod notifying;
mod prompts;
mod resources;
mod rounds;
mod tasks;
mod wire;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use rmcp::handler::server::tool::ToolRouter;
use rmcp::model::{
    CancelTaskParams, GetPromptRequestParams, GetPromptResponse, GetTaskParams, GetTaskResult,
    Implementation, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, LoggingLevel,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerConfig,
    SetLevelRequestParams, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
    UpdateTaskParams,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::task_manager::TaskManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, tool_handler};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{broadcast, watch};

use notifying::Changed;
use wire::typed;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Result<T, E = ErrorData> = std::result::Result<T, E>;

pub(crate) async fn serve_http(port: u16) -> anyhow::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let shared = Server::new();
    let service = StreamableHttpService::new(
        move || Ok(Server { log_level: watch::Sender::new(LoggingLevel::Info), ..shared.clone() }),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    println!("http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}

#[derive(Clone)]
struct Server {
    tools: Arc<ToolRouter<Self>>,
    tasks: TaskManager,
    changes: broadcast::Sender<Changed>,
    /// Each session has its own; the rest is shared.
    log_level: watch::Sender<LoggingLevel>,
}

impl Server {
    fn new() -> Self {
        let tools = Self::content_tools()
            + Self::notifying_tools()
            + Self::asking_tools()
            + Self::round_tools()
            + Self::task_tools();
        Self {
            tools: Arc::new(tools),
            tasks: TaskManager::new(),
            changes: broadcast::Sender::new(16),
            log_level: watch::Sender::new(LoggingLevel::Info),
        }
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(typed(json!({
            "completions": {},
            "logging": {},
            "prompts": {"listChanged": true},
            "resources": {"subscribe": true},
            "tools": {"listChanged": true},
            "extensions": {"io.modelcontextprotocol/tasks": {}},
        })))
        .with_server_info(Implementation::new("rmcp-peer", env!("CARGO_PKG_VERSION")))
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult> {
        Ok(prompts::list())
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse> {
        prompts::get(request)
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult> {
        Ok(resources::list())
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult> {
        Ok(resources::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse> {
        resources::read(&request.uri).map(Into::into)
    }

    // No resource ever changes, so a subscription has nothing to remember.
    async fn subscribe(&self, request: SubscribeRequestParams, _: Context) -> Result<()> {
        resources::read(&request.uri).map(drop)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<()> {
        resources::read(&request.uri).map(drop)
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<()> {
        self.log_level.send_replace(request.level);
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<()> {
        self.announce_changes(subscription).await;
        Ok(())
    }

    async fn get_task(&self, request: GetTaskParams, _: Context) -> Result<GetTaskResult> {
        self.tasks.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<()> {
        self.tasks.update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<()> {
        self.tasks.cancel_task(&request.task_id)
    }
}
