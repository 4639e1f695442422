//! Arguments and results against the schemas that the tools themselves give.

use std::collections::HashMap;

use mcpreel_cassettes::{Frame, Selector, json::Json};
use serde_json::{Value, json};

use super::{Check, Finding, calls::final_result};
use crate::drift::{
    Cassette, Entry, Schema,
    catalog::{Catalog, Kind},
};

pub(super) fn arguments(cassette: &Cassette) -> Vec<Finding> {
    each_call(cassette, Check::Arguments, "inputSchema", |call, schema| {
        let request = cassette.request(call);
        let arguments = request.param("arguments").filter(|arguments| *arguments != Json::NULL);
        schema.violations(&arguments.map_or(json!({}), Json::to_value), "$.params.arguments")
    })
}

pub(super) fn results(cassette: &Cassette, error_when: &[Selector]) -> Vec<Finding> {
    const PATH: &str = "$.result.structuredContent";
    each_call(cassette, Check::Results, "outputSchema", |call, schema| {
        match final_result(&cassette.response(call), error_when).map(|result| result.get("structuredContent"))
        {
            Some(Some(structured)) => schema.violations(&structured.to_value(), PATH),
            Some(None) => vec![(PATH.into(), "missing, though the tool has an output schema".into())],
            None => Vec::new(),
        }
    })
}

fn each_call(
    cassette: &Cassette,
    check: Check,
    which: &str,
    violations: impl Fn(&Entry, &Schema) -> Vec<(String, String)>,
) -> Vec<Finding> {
    // A call is held to the listing before it, or else to the last one of the cassette.
    let (whole, mut so_far) = (Catalog::of(cassette, Frame::clone), Catalog::default());
    let (mut compiled, mut findings) = (HashMap::new(), Vec::new());
    for call in cassette.client_entries() {
        if call.method() == "tools/list"
            && let Some(page) = cassette.response(call)
        {
            so_far.add(Kind::TOOLS, &page);
        }
        let Some(name) = call.tool() else { continue };
        let finding =
            |message: String| Finding::new(check, call.line, message).about(cassette.request(call).title());
        let Some(tool) = so_far.tool(name).or(whole.tool(name)) else {
            if check == Check::Arguments && whole.has_all_tools() {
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
