//! Holds stubs to what their servers have been recorded to say.

use std::{collections::BTreeSet, fmt, rc::Rc, sync::Arc};

use foldhash::HashMap;
use mcpreel_cassettes::{
    json::{Json, Location},
    text::{excerpt, printable},
};
use serde_json::Value;

use super::{
    Answer, Evidence, Stub,
    shape::{Comparison, Shape, likely},
};
use crate::tape::Subject;

/// What is wrong with a value, each with its path below the given one.
pub type Validator = Box<dyn Fn(&Value, &str) -> Vec<(String, String)>>;

/// Makes a validator of a JSON Schema. Without one, only the names and types of fields are checked.
pub type Compile = fn(&Value) -> Option<Validator>;

/// One server, with its stubs.
pub struct Served<'a> {
    pub name: &'a str,
    pub stubs: &'a [Arc<Stub>],
    pub evidence: &'a Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// No server that it is for lists its tool.
    Unlisted,
    Stale,
    /// There is nothing to check it against, which is only worth a note.
    Unchecked,
}

pub struct Finding {
    pub stub: Arc<Stub>,
    pub server: String,
    pub flaw: Flaw,
    /// What follows the stub's name in a sentence.
    pub what: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.stub, self.what)?;
        match self.flaw {
            Flaw::Unchecked => Ok(()),
            _ => f.write_str("\n  Change the stub. If the server has changed, record the tests that really call this again, with `--record all`. `unchecked: true` exempts it."),
        }
    }
}

/// A stub that several servers have is held to those of them that know its tool.
pub fn check_stubs(servers: &[Served], compile: Compile) -> Vec<Finding> {
    let (mut stubs, mut servers_of) = (Vec::new(), HashMap::<_, Vec<_>>::default());
    for server in servers {
        for stub in server.stubs.iter().filter(|stub| stub.written.unchecked != Some(true)) {
            let own = servers_of.entry(stub.name()).or_default();
            stubs.extend(own.is_empty().then_some(stub));
            own.push(server);
        }
    }
    let mut checker = Checker { compile, schemas: HashMap::default(), findings: Vec::new() };
    for stub in stubs {
        checker.check(stub, &servers_of[stub.name()]);
    }
    checker.findings
}

struct Checker {
    compile: Compile,
    /// By their text, since many stubs may be for one tool.
    schemas: HashMap<Vec<u8>, Rc<(Value, Option<Validator>)>>,
    findings: Vec<Finding>,
}

impl Checker {
    fn check(&mut self, stub: &Arc<Stub>, servers: &[&Served]) {
        let mut found = Vec::new();
        let mut is_known = false;
        for server in servers {
            for subject in subjects(stub, server.evidence) {
                is_known = true;
                let (problems, has_evidence) = self.problems(stub, &subject, server.evidence);
                let about = printable(subject.tool.as_ref().unwrap_or(&subject.method));
                if !problems.is_empty() {
                    let problems: String =
                        problems.iter().map(|line| format!("\n  {}", printable(line))).collect();
                    found.push((
                        server,
                        Flaw::Stale,
                        format!("does not fit the server's {about}:{problems}"),
                    ));
                } else if !has_evidence {
                    let what = format!(
                        "has an answer that is not checked: no schema or answer of {about} is recorded"
                    );
                    found.push((server, Flaw::Unchecked, what));
                }
            }
        }
        if !is_known {
            let listings = || servers.iter().map(|server| &server.evidence.listing);
            found.push(match &stub.written.tool {
                Some(tool) if listings().all(|listing| listing.is_whole) => {
                    let advice = likely(tool, listings().flat_map(|listing| listing.names()));
                    (
                        &servers[0],
                        Flaw::Unlisted,
                        format!("names a tool that the server does not list{advice}"),
                    )
                }
                None if stub.method() == "tools/call" => {
                    (&servers[0], Flaw::Unchecked, "is not checked, since it names no tool".into())
                }
                _ => (
                    &servers[0],
                    Flaw::Unchecked,
                    format!("is not checked: nothing of {} is recorded", excerpt(stub.subject(), 80)),
                ),
            });
        }
        let finding = |(server, flaw, what): (&&Served, _, _)| Finding {
            stub: stub.clone(),
            server: server.name.into(),
            flaw,
            what,
        };
        self.findings.extend(found.into_iter().map(finding));
    }

    /// Also says whether there was something to hold each of its answers to.
    fn problems(&mut self, stub: &Stub, subject: &Subject, evidence: &Evidence) -> (Vec<String>, bool) {
        let schema = |which| evidence.listing.schema(subject.tool.as_deref()?, which);
        let (shape, output) = (evidence.shapes.get(subject), schema("outputSchema"));
        let (mut problems, mut has_evidence) = (Vec::new(), true);
        if let Some((arguments, input)) = stub.wanted_arguments().zip(schema("inputSchema")) {
            problems.extend(compare(arguments, None, &self.schema(input).0, &["params", "arguments"]));
        }
        for answer in &stub.answers {
            // A placeholder fits anything, as a value from the request may.
            let result =
                answer.result(output, &|_| Some(br#""{{var:request}}""#.to_vec())).unwrap_or_default();
            let Some(result) = Json::parse(&result).filter(|result| is_success(*result)) else { continue };
            has_evidence &= shape.is_some() || output.is_some();
            match output {
                Some(output) => problems.extend(self.against_schema(result, shape, output, answer)),
                None => problems.extend(compare(result, shape, &Value::Null, &["result"])),
            }
        }
        let mut places = BTreeSet::new();
        problems.retain(|(place, _)| places.insert(place.clone()));
        (problems.into_iter().map(|(place, what)| format!("{place}: {what}")).collect(), has_evidence)
    }

    /// The text of a structured result only repeats it.
    fn against_schema(
        &mut self,
        result: Json,
        shape: Option<&Shape>,
        output: Json,
        answer: &Answer,
    ) -> Vec<(String, String)> {
        const PLACE: &str = "$.result.structuredContent";
        let Some(content) = result.get("structuredContent") else {
            let advice = if matches!(answer, Answer::Result(_)) { "" } else { "; answer with `json`" };
            return vec![(PLACE.into(), format!("missing, though the tool has an output schema{advice}"))];
        };
        let (schema, validator) = &*self.schema(output);
        let shape = shape.and_then(|shape| shape.field("structuredContent"));
        let mut problems = compare(content, shape, schema, &["result", "structuredContent"]);
        problems.extend(validator.iter().flat_map(|validate| validate(&content.to_value(), PLACE)));
        problems
    }

    fn schema(&mut self, schema: Json) -> Rc<(Value, Option<Validator>)> {
        let compiled = || {
            let schema = schema.to_value();
            let validator = (self.compile)(&schema);
            Rc::new((schema, validator))
        };
        self.schemas.entry(schema.bytes().to_vec()).or_insert_with(compiled).clone()
    }
}

/// Those of a server's tools and methods that a stub is about.
fn subjects(stub: &Stub, Evidence { listing, shapes }: &Evidence) -> BTreeSet<Subject> {
    let call = |tool: &str| Subject { method: "tools/call".into(), tool: Some(tool.into()) };
    let mut all: BTreeSet<_> = match stub.tool() {
        Some(tool) => [call(tool)].into(),
        None => listing.names().map(call).chain(shapes.keys().cloned()).collect(),
    };
    all.retain(|subject| {
        let is_listed = subject.tool.as_ref().is_some_and(|tool| listing.has(tool));
        // With `method: tools/call`, which tools a stub will meet is not known.
        (is_listed || shapes.contains_key(subject))
            && subject.tool.is_some() == stub.written.tool.is_some()
            && stub.is_about(&subject.method, subject.tool.as_deref())
    });
    all
}

fn is_success(result: Json) -> bool {
    !result.get("isError").is_some_and(Json::is_true) && mcpreel_cassettes::mcp::is_complete(result)
}

fn compare(value: Json, shape: Option<&Shape>, schema: &Value, place: &[&str]) -> Vec<(String, String)> {
    let mut comparison = Comparison { root: schema, problems: Vec::new() };
    comparison.compare(value, shape, vec![schema], &Location::of(place));
    comparison.problems.into_iter().map(|(at, what)| (at.to_string(), what)).collect()
}
