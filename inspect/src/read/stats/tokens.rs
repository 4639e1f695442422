//! A guess at what a model is charged for. Real counts depend on the model and on the client.

use mcpreel_cassettes::json::Json;

const BYTES_PER_TOKEN: usize = 4;

/// The text of a tool's result, a resource or a prompt. Images and audio are not charged as text.
pub(super) fn of_result(result: Json) -> i64 {
    let (mut text, mut structured) = (0, 0);
    for (key, value) in result.members() {
        match &*key.plain() {
            b"content" | b"contents" => text += value.items().map(text_length).sum::<usize>(),
            b"messages" => {
                text += value.items().filter_map(|it| it.get("content")).map(text_length).sum::<usize>()
            }
            b"structuredContent" => structured = value.bytes().len(),
            _ => {}
        }
    }
    // Structured content repeats the text, and clients show a model one of the two.
    estimate(if text > 0 { text } else { structured })
}

pub(super) fn of_error(error: Json) -> i64 {
    estimate(error.get("message").map_or(0, |message| message.plain().len()))
}

pub(super) fn of_definition(tool: Json) -> i64 {
    let parts = ["name", "description", "inputSchema"].into_iter().filter_map(|key| tool.get(key));
    estimate(parts.map(|part| part.plain().len()).sum())
}

fn text_length(block: Json) -> usize {
    block.get("text").or_else(|| block.at(&["resource", "text"])).map_or(0, |text| text.plain().len())
}

fn estimate(bytes: usize) -> i64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as i64
}
