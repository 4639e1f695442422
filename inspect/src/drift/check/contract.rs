//! What a user demands of a server, in a file of their own.

use std::{collections::BTreeMap, ops::RangeInclusive};

use mcpreel_cassettes::{Frame, Period, Selector, json::Json, text::count};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Check, Finding,
    calls::{calls_of, final_result, json_text, percentile, startup, times_called, tools_seen},
};
use crate::drift::{Cassette, Entry, Schema, catalog::Catalog};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Contract {
    startup: Option<Period>,
    p50: Option<Period>,
    p95: Option<Period>,
    p99: Option<Period>,
    tools: Option<BTreeMap<String, Option<Tool>>>,
    /// The server may have tools that are not named here.
    other_tools: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tool {
    calls: Option<Count>,
    p50: Option<Period>,
    p95: Option<Period>,
    p99: Option<Period>,
    /// Of the whole result, of its structured content, and of the JSON in its first text block.
    result: Option<Schema>,
    structured: Option<Schema>,
    text: Option<Schema>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Count(RangeInclusive<u64>);

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bounds = value.as_object().filter(|bounds| bounds.keys().all(|key| key == "min" || key == "max"));
        let bound = |key: &str, absent| bounds?.get(key).map_or(Some(absent), Value::as_u64);
        let range =
            value.as_u64().map(|exactly| (exactly, exactly)).or(bound("min", 0).zip(bound("max", u64::MAX)));
        let range = range.filter(|(min, max)| min <= max).map(|(min, max)| Self(min..=max));
        range.ok_or("`calls` is a number, or a range such as {min: 1, max: 5}")
    }
}

impl Contract {
    pub(super) fn check(&self, cassette: &Cassette, error_when: &[Selector]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let finding = |line, message: String| Finding::new(Check::Contract, line, message);
        if let Some(budget) = self.startup {
            match startup(cassette) {
                Some((time, _)) if time <= budget => {}
                Some((time, line)) => findings
                    .push(finding(Some(line), format!("start-up took {time}; the budget is {budget}"))),
                None => findings
                    .push(finding(None, "start-up has a budget, but the server never answered".into())),
            }
        }
        let all: Vec<_> = cassette.real_entries().collect();
        findings.extend(latency(&all, [self.p50, self.p95, self.p99]).map(|late| late.about("all calls")));
        let Some(tools) = &self.tools else { return findings };

        let catalog = Catalog::of(cassette, Frame::clone);
        let present = tools_seen(&catalog, cassette, error_when);
        let about = |name: &str, message: &str| finding(None, message.into()).about(format!("tool {name}"));
        let unexpected = present.iter().filter(|name| !self.other_tools && !tools.contains_key(*name));
        findings.extend(unexpected.map(|name| about(name, "the server has it, and the contract does not")));
        let absent = tools.keys().filter(|name| !present.contains(*name));
        if catalog.has_all_tools() {
            findings.extend(absent.map(|name| about(name, "the contract has it, and the server does not")));
        } else if !self.other_tools {
            let message = "the cassette has no whole tools/list to show the set of tools; record one, or say `other-tools: true`";
            findings.push(finding(None, message.into()));
        }
        for (name, tool) in tools.iter().filter_map(|(name, tool)| Some((name, tool.as_ref()?))) {
            let calls = calls_of(name, cassette);
            findings.extend(
                tool.check(cassette, &calls, error_when)
                    .into_iter()
                    .map(|found| found.about(format!("tool {name}"))),
            );
        }
        findings
    }

    /// The demands that hold only because the recording has nothing to try them on.
    pub(super) fn untried(&self, cassette: &Cassette, error_when: &[Selector]) -> Vec<String> {
        let is_untimed = |calls: &[&Entry], budgets: [Option<Period>; 3]| {
            budgets.iter().any(Option::is_some) && percentile(calls, 50).is_none()
        };
        let (all, mut notes): (Vec<_>, _) = (cassette.real_entries().collect(), Vec::new());
        if is_untimed(&all, [self.p50, self.p95, self.p99]) {
            notes.push("the budget for all calls was not checked: there is no timed call".to_owned());
        }
        for (name, tool) in self.tools.iter().flatten() {
            let Some(tool) = tool else { continue };
            let calls = calls_of(name, cassette);
            if is_untimed(&calls, [tool.p50, tool.p95, tool.p99]) {
                notes.push(format!("the budget of tool {name} was not checked: it has no timed call"));
            }
            let has_schema = tool.result.is_some() || tool.structured.is_some() || tool.text.is_some();
            if has_schema
                && calls.iter().all(|call| final_result(&cassette.response(call), error_when).is_none())
            {
                notes.push(format!("the schema of tool {name} was not checked: no call of it succeeded"));
            }
        }
        notes
    }
}

impl Tool {
    fn check(&self, cassette: &Cassette, calls: &[&Entry], error_when: &[Selector]) -> Vec<Finding> {
        let mut findings: Vec<_> = latency(calls, [self.p50, self.p95, self.p99]).collect();
        let made = times_called(cassette, calls);
        if let Some(Count(range)) = self.calls.as_ref().filter(|count| !count.0.contains(&(made as u64))) {
            let wanted = match (*range.start(), *range.end()) {
                (min, max) if min == max => min.to_string(),
                (min, _) if min > made as u64 => format!("at least {min}"),
                (_, max) => format!("at most {max}"),
            };
            findings.push(Finding::new(
                Check::Contract,
                None,
                format!("{}; the contract wants {wanted}", count(made, "call")),
            ));
        }
        for call in calls {
            let response = cassette.response(call);
            let Some(result) = final_result(&response, error_when) else { continue };
            let (index, text) = json_text(result);
            let parts = [
                (&self.result, "$.result".to_owned(), Some(result.to_value())),
                (
                    &self.structured,
                    "$.result.structuredContent".into(),
                    result.get("structuredContent").map(Json::to_value),
                ),
                (&self.text, format!("$.result.content[{index}].text"), text),
            ];
            for (schema, root, value) in parts {
                let violations = match (schema, value) {
                    (Some(schema), Some(value)) => schema.violations(&value, &root),
                    (Some(_), None) => vec![(root, "missing".into())],
                    (None, _) => continue,
                };
                findings.extend(
                    violations
                        .into_iter()
                        .map(|(path, why)| Finding::new(Check::Contract, call.line, why).at(path)),
                );
            }
        }
        findings
    }
}

fn latency(calls: &[&Entry], budgets: [Option<Period>; 3]) -> impl Iterator<Item = Finding> {
    [50, 95, 99].into_iter().zip(budgets).filter_map(move |(percent, budget)| {
        let (budget, time) = budget.zip(percentile(calls, percent)).filter(|(budget, time)| time > budget)?;
        Some(Finding::new(Check::Contract, None, format!("p{percent} is {time}; the budget is {budget}")))
    })
}
