//! The routes under `/_mcpreel/`, by which a test steers a running listener.

use anyhow::Context;
use hyper::{Method, StatusCode};
use mcpreel_cassettes::SyntaxError;
use mcpreel_replay::{Entry, Fault, Ledger, WrittenStub};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    context::RequestContext,
    refusal::{Outcome, Refusal},
};
use crate::http::{self, JSON};

const ROUTES: &str = "the control routes are GET, POST and DELETE /_mcpreel/faults and /_mcpreel/stubs, POST /_mcpreel/reset, \
                      GET /_mcpreel/calls and GET /_mcpreel/report";

pub(super) fn serve(context: &RequestContext) -> Outcome {
    let pipeline = &context.site.pipeline;
    let faults = || json!({"version": 1, "faults": pipeline.state.faults().list}).to_string();
    let stubs = |ledger: &mut Ledger| {
        json!({"version": 1, "stubs": Vec::from_iter(ledger.stubs().iter().map(|stub| stub.written().to_value()))}).to_string()
    };
    let body = match (&context.head.method, context.head.uri.path()) {
        (&Method::GET, "/_mcpreel/faults") => faults(),
        (&Method::POST, "/_mcpreel/faults") => {
            let fault = fault_in(context)
                .map_err(|SyntaxError(why)| Refusal::Status(StatusCode::BAD_REQUEST, why))?;
            pipeline.state.add_fault(fault, pipeline.backend.tape())?;
            faults()
        }
        (&Method::DELETE, "/_mcpreel/faults") => {
            pipeline.state.clear_faults();
            faults()
        }
        (&Method::GET, "/_mcpreel/stubs") => pipeline.state.with(stubs)?,
        (&Method::POST, "/_mcpreel/stubs") => {
            let added =
                stub_in(context).and_then(|stub| pipeline.state.add_stub(stub, pipeline.backend.tape()));
            if let Some(note) =
                added.map_err(|why| Refusal::Status(StatusCode::BAD_REQUEST, format!("{why:#}")))?
            {
                pipeline.tell(note);
            }
            pipeline.state.with(stubs)?
        }
        (&Method::DELETE, "/_mcpreel/stubs") => {
            pipeline.state.with(Ledger::clear_stubs)?;
            pipeline.state.with(stubs)?
        }
        (&Method::POST, "/_mcpreel/reset") => {
            pipeline.state.with(|ledger| ledger.enter(Entry::Rewound))?;
            json!({"version": 1}).to_string()
        }
        (&Method::GET, "/_mcpreel/calls") => {
            format!(
                r#"{{"version":1,"calls":{}}}"#,
                to_json(&pipeline.state.verdict(pipeline.backend.tape())?.calls)?
            )
        }
        (&Method::GET, "/_mcpreel/report") => to_json(&pipeline.state.verdict(pipeline.backend.tape())?)?,
        (
            _,
            "/_mcpreel/faults" | "/_mcpreel/stubs" | "/_mcpreel/reset" | "/_mcpreel/calls"
            | "/_mcpreel/report",
        ) => {
            return Err((StatusCode::METHOD_NOT_ALLOWED, ROUTES).into());
        }
        _ => return Err((StatusCode::NOT_FOUND, ROUTES).into()),
    };
    Ok(http::respond(StatusCode::OK, JSON, http::whole(body)))
}

/// Straight to text, since a tree would round the large numbers in a call's params.
fn to_json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// The body is the stub, or has it under `stub`, as a fault is under `fault`.
fn stub_in(context: &RequestContext) -> anyhow::Result<WrittenStub> {
    let body: Value = serde_json::from_slice(&context.body)
        .context(r#"the body must be JSON, as in {"tool":"quota","json":{"left":0}}"#)?;
    Ok(WrittenStub::deserialize(body.get("stub").unwrap_or(&body))?)
}

fn fault_in(context: &RequestContext) -> Result<Fault, SyntaxError> {
    const FORM: &str = r#"the body must be JSON with one key, as in {"fault":"delay=2s,tool=search"}"#;
    let body: Option<Map<_, _>> = serde_json::from_slice(&context.body).ok();
    let spec = body.as_ref().filter(|body| body.len() == 1).and_then(|body| body.get("fault")?.as_str());
    let fault: Fault = spec.ok_or(SyntaxError(FORM.into()))?.parse()?;
    context.site.pipeline.check(&fault).map(|()| fault)
}
