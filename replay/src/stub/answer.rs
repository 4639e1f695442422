//! What a stub answers with.

use mcpreel_cassettes::{
    Frame, Selector,
    json::{Json, quote},
};

use super::template::Template;
use crate::era;

#[derive(Debug)]
pub(crate) enum Answer {
    Text(Template),
    Json(Template),
    Result(Template),
    Error(Template),
    ToolError(Template),
    /// The player answers, with the recording that is most like the request.
    Nearest,
}

impl Answer {
    /// `schema` is the tool's output schema. Fails with a path at which the request has nothing.
    pub(crate) fn to_response(&self, request: &Frame, schema: Option<Json>) -> Result<Frame, &Selector> {
        let value_at = |path: &Selector| path.values(request.json()?).into_iter().next();
        let (key, body) = match self {
            Self::Error(error) => ("error", error.fill(&value_at)?),
            _ => ("result", self.result(schema, &value_at)?),
        };
        let id = request.id().unwrap_or(Json::NULL);
        let response =
            Frame::new([format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":"#).as_bytes(), &body, b"}"].concat());
        let is_stateless = response.result().is_some_and(|result| result.get("resultType").is_some());
        // What is written for neither era in particular has to lose what only the stateless one allows.
        Ok(era::adjust(response, request, is_stateless || !request.is_stateless()).in_exchange_of(request))
    }

    /// Empty for an answer that has no result of its own.
    pub(super) fn result(
        &self,
        schema: Option<Json>,
        value_at: &dyn Fn(&Selector) -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>, &Selector> {
        let (text, more) = match self {
            Self::Result(result) => return result.fill(value_at),
            Self::Error(_) | Self::Nearest => return Ok(Vec::new()),
            Self::ToolError(text) => (text.fill(value_at)?, br#","isError":true"#.to_vec()),
            Self::Text(text) => {
                let text = text.fill(value_at)?;
                let plain = Json::parse(&text).map(Json::plain).unwrap_or_default();
                let more = structured(Json::parse_embedded(&plain), &text, schema);
                (text.clone(), more)
            }
            Self::Json(json) => {
                let json = json.fill(value_at)?;
                let text = quote(&json);
                let more = structured(Json::parse(&json), &text, schema);
                (text, more)
            }
        };
        Ok([br#"{"content":[{"type":"text","text":"#, &text[..], b"}]", &more, b"}"].concat())
    }
}

/// The member `structuredContent` with a comma before it, if the tool has a schema and there is JSON for that.
fn structured(json: Option<Json>, text: &[u8], schema: Option<Json>) -> Vec<u8> {
    let Some(schema) = schema else { return Vec::new() };
    let content = match (wrapper(schema), json) {
        (Some((key, _)), Some(json)) if json.members().map(|(own, _)| own).eq([key]) => json.bytes().to_vec(),
        (Some((key, inner)), json) => {
            let json =
                json.filter(|json| json.is_string() || !inner.get("type").is_some_and(|it| it.is("string")));
            [&b"{"[..], key.bytes(), b":", json.map_or(text, Json::bytes), b"}"].concat()
        }
        (None, Some(json)) => json.bytes().to_vec(),
        (None, None) => return Vec::new(),
    };
    [br#","structuredContent":"#, &content[..]].concat()
}

/// The key and the schema of the one property in which SDKs wrap a value that is no object.
fn wrapper(schema: Json) -> Option<(Json, Json)> {
    let mut properties = schema.get("properties")?.members();
    let (key, inner) = properties.next()?;
    let holds_text = key.is("content") && inner.get("type").is_some_and(|it| it.is("string"));
    (properties.next().is_none() && (key.is("result") || holds_text)).then_some((key, inner))
}
