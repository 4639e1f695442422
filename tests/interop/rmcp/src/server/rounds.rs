//! Tools that ask for input the stateless way: with an `input_required` result and a second call.

use std::ops::ControlFlow::{self, Break, Continue};

use rmcp::handler::server::tool::{InputResponses, RequestState};
use rmcp::model::{self, CallToolResponse, CallToolResult, InputRequiredResult};
use rmcp::{ErrorData, tool, tool_router};
use serde_json::{Value, json};

use super::wire::{question, roots, sampling, text, typed};
use super::{Context, Result, Server};

#[tool_router(router = round_tools, vis = "pub(super)")]
impl Server {
    /// Asks for a name, and echoes the reply.
    #[tool]
    fn test_input_required_result_elicitation(&self, given: InputResponses) -> CallToolResponse {
        echo(gather(json!({"user_name": ask_name()}), given.0))
    }

    /// Asks for a name, and echoes the reply.
    #[tool]
    fn test_streaming_elicitation(&self, given: InputResponses) -> CallToolResponse {
        self.test_input_required_result_elicitation(given)
    }

    /// Asks the client's model, and echoes the reply.
    #[tool]
    fn test_input_required_result_sampling(&self, given: InputResponses) -> CallToolResponse {
        echo(gather(json!({"capital_question": sampling("What is the capital of France?")}), given.0))
    }

    /// Asks for the client's roots, and echoes the reply.
    #[tool]
    fn test_input_required_result_list_roots(&self, given: InputResponses) -> CallToolResponse {
        echo(gather(json!({"client_roots": roots()}), given.0))
    }

    /// Asks for whatever the client has declared that it can give.
    #[tool]
    fn test_input_required_result_capabilities(
        &self,
        given: InputResponses,
        context: Context,
    ) -> CallToolResponse {
        let declared = json!(context.client_capabilities());
        let wanted = [("elicitation", ask_name()), ("sampling", sampling("Say hello.")), ("roots", roots())];
        echo(gather(wanted.into_iter().filter(|(name, _)| declared.get(name).is_some()).collect(), given.0))
    }

    /// Asks the client's model, and refuses a client that has none.
    #[tool]
    fn test_missing_capability(&self, given: InputResponses, context: Context) -> Result<CallToolResponse> {
        if context.client_capabilities().is_none_or(|declared| declared.sampling.is_none()) {
            return Err(ErrorData::missing_required_client_capability(typed(json!({"sampling": {}}))));
        }
        Ok(self.test_input_required_result_sampling(given))
    }

    /// Asks for a confirmation, with a state that must come back.
    #[tool]
    fn test_input_required_result_request_state(
        &self,
        given: InputResponses,
        state: RequestState,
    ) -> Result<CallToolResponse> {
        rounds(&[json!({"confirm": question("Go on?", "ok", "boolean")})], given, state)
    }

    /// Asks for a confirmation, with a state that must come back.
    #[tool]
    fn test_input_required_result_tampered_state(
        &self,
        given: InputResponses,
        state: RequestState,
    ) -> Result<CallToolResponse> {
        self.test_input_required_result_request_state(given, state)
    }

    /// Asks for three things at once.
    #[tool]
    fn test_input_required_result_multiple_inputs(
        &self,
        given: InputResponses,
        state: RequestState,
    ) -> Result<CallToolResponse> {
        let all =
            json!({"user_name": ask_name(), "greeting": sampling("Say hello."), "client_roots": roots()});
        rounds(&[all], given, state)
    }

    /// Asks for two things, one after the other.
    #[tool]
    fn test_input_required_result_multi_round(
        &self,
        given: InputResponses,
        state: RequestState,
    ) -> Result<CallToolResponse> {
        let colour = question("Which colour?", "color", "string");
        rounds(&[json!({"step1": ask_name()}), json!({"step2": colour})], given, state)
    }
}

pub(super) fn ask_name() -> Value {
    question("What is your name?", "name", "string")
}

/// Continues with the replies to all of `wanted`, or breaks with the result that asks for them.
pub(super) fn gather(
    wanted: Value,
    given: Option<model::InputResponses>,
) -> ControlFlow<InputRequiredResult, Value> {
    let (wanted, mut given): (model::InputRequests, _) = (typed(wanted), given.unwrap_or_default());
    given.retain(|key, reply| wanted.contains_key(key) && reply.is_object());
    if given.len() == wanted.len() {
        Continue(json!(given))
    } else {
        Break(InputRequiredResult::from_input_requests(wanted))
    }
}

fn echo(gathered: ControlFlow<InputRequiredResult, Value>) -> CallToolResponse {
    match gathered {
        Continue(replies) => CallToolResult::success(vec![typed(text(replies.to_string()))]).into(),
        Break(asking) => asking.into(),
    }
}

/// Asks for each of `wanted` in turn. The state names the round, and any other state is refused.
fn rounds(wanted: &[Value], mut given: InputResponses, state: RequestState) -> Result<CallToolResponse> {
    let name = |round| format!("round-{round}");
    let current = match state.0 {
        None => 0,
        Some(state) => (0..wanted.len())
            .find(|round| name(*round) == state)
            .ok_or_else(|| ErrorData::invalid_params("this server did not issue that requestState", None))?,
    };
    for (round, wanted) in wanted.iter().enumerate().skip(current) {
        if let Break(mut asking) = gather(wanted.clone(), given.0.take()) {
            asking.request_state = Some(name(round));
            return Ok(asking.into());
        }
    }
    Ok(CallToolResult::success(vec![typed(text("state-ok"))]).into())
}
