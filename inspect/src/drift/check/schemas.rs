//! Arguments and results against the schemas that the tools themselves give.

use std::collections::HashMap;

use mcpreel_cassettes::{Call, Frame, Selector, json::Json};
use serde_json::{Value, json};

use super::{Check, Finding};
use crate::drift::{Recording, Schema, catalog::Catalog};

pub(super) fn arguments(recording: &Recording) -> Vec<Finding> {
    each_call(recording, Check::Arguments, "inputSchema", |call, schema| {
        let arguments = call.request.param("arguments").filter(|arguments| *arguments != Json::NULL);
        schema.violations(&arguments.map_or(json!({}), Json::to_value), "$.params.arguments")
    })
}

pub(super) fn results(recording: &Recording, error_when: &[Selector]) -> Vec<Finding> {
    const PATH: &str = "$.result.structuredContent";
    each_call(recording, Check::Results, "outputSchema", |call, schema| {
        match final_result(call, error_when).map(|result| result.get("structuredContent")) {
            Some(Some(structured)) => schema.violations(&structured.to_value(), PATH),
            Some(None) => vec![(PATH.into(), "missing, though the tool has an output schema".into())],
            None => Vec::new(),
        }
    })
}

/// The result of a call that succeeded, and is neither a question nor a task.
pub(super) fn final_result<'a>(call: &'a Call, error_when: &[Selector]) -> Option<Json<'a>> {
    let result = call.response.as_ref().filter(|response| !response.is_error(error_when))?.result()?;
    let is_final =
        result.get("resultType").is_none_or(|kind| kind.is("complete")) && result.get("task").is_none();
    is_final.then_some(result)
}

fn each_call(
    recording: &Recording,
    check: Check,
    which: &str,
    violations: impl Fn(&Call, &Schema) -> Vec<(String, String)>,
) -> Vec<Finding> {
    // A call is held to the listing before it, or else to the last one of the cassette.
    let (whole, mut so_far) = (Catalog::of(recording, Frame::clone), Catalog::default());
    let (mut compiled, mut findings) = (HashMap::new(), Vec::new());
    for call in recording.client_calls() {
        if let Some(page) = call.response.as_ref().filter(|_| call.request.method() == "tools/list") {
            so_far.add(crate::drift::catalog::Kind::TOOLS, page);
        }
        let Some(name) = call.request.tool() else { continue };
        let finding = |message: String| Finding::new(check, call.line, message).about(call.request.title());
        let Some(tool) = so_far.tool(&name).or(whole.tool(&name)) else {
            if check == Check::Arguments && whole.tools().is_some_and(|tools| tools.is_whole) {
                findings.push(finding("the server does not list this tool".into()));
            }
            continue;
        };
        let Some(schema) = tool.get(which).filter(|schema| !schema.is_null()) else { continue };
        match compiled.entry(Value::to_string(schema)).or_insert_with(|| Schema::try_from(schema.clone())) {
            Ok(schema) => {
                findings.extend(violations(call, schema).into_iter().map(|(path, why)| finding(why).at(path)))
            }
            Err(why) => findings.push(finding(format!("its {which} cannot be used: {why}"))),
        }
    }
    findings
}
