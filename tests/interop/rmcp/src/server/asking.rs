//! Tools that send the client a request in mid-call, as the handshake era allows.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{Peer, RoleServer, tool, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::wire::{form, roots, sampling, typed};

type Client = Peer<RoleServer>;
type Reply = Result<String, String>;

#[derive(Deserialize, JsonSchema)]
struct Prompt {
    prompt: String,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    message: String,
}

#[tool_router(router = asking_tools, vis = "pub(super)")]
impl Server {
    /// Asks the client's model, and echoes the reply.
    #[tool]
    async fn test_sampling(&self, Parameters(args): Parameters<Prompt>, client: Client) -> Reply {
        ask(client, sampling(&args.prompt)).await
    }

    /// Asks for the client's roots, and echoes the reply.
    #[tool]
    async fn test_roots(&self, client: Client) -> Reply {
        ask(client, roots()).await
    }

    /// Asks the user for a name and an address, and echoes the reply.
    #[tool]
    async fn test_elicitation(&self, Parameters(args): Parameters<Message>, client: Client) -> Reply {
        let properties = json!({"username": {"type": "string"}, "email": {"type": "string"}});
        ask(client, form(&args.message, properties)).await
    }

    /// Shows the user a form with a default of each type, and echoes the reply.
    #[tool]
    async fn test_elicitation_sep1034_defaults(&self, client: Client) -> Reply {
        let properties = json!({
            "name": {"type": "string", "default": "John Doe"},
            "age": {"type": "integer", "default": 30},
            "score": {"type": "number", "default": 95.5},
            "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
            "verified": {"type": "boolean", "default": true},
        });
        ask(client, form("Are these right?", properties)).await
    }

    /// Shows the user a form with each kind of choice, and echoes the reply.
    #[tool]
    async fn test_elicitation_sep1330_enums(&self, client: Client) -> Reply {
        let plain = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
        let titled = [1, 2, 3].map(|n| json!({"const": format!("value{n}"), "title": format!("Value {n}")}));
        let properties = json!({
            "untitledSingle": plain,
            "titledSingle": {"type": "string", "oneOf": titled},
            "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
            "untitledMulti": {"type": "array", "items": plain},
            "titledMulti": {"type": "array", "items": {"anyOf": titled}},
        });
        ask(client, form("Choose.", properties)).await
    }
}

async fn ask(client: Client, request: Value) -> Reply {
    let reply = client.send_request(typed(request)).await.map_err(|error| error.to_string())?;
    Ok(json!(reply).to_string())
}
