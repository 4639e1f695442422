//! Files as editors save them: each gives the clean result, or a message that names the cause.

use crate::support::*;

/// A scenario whose server, a replay, comes from the configuration that the settings name.
fn project() -> Dir {
    let dir = Dir::new();
    let opening = ("initialize", hello(json!({})), welcome(json!({})));
    dir.cassette("c.jsonl", &[opening, ("tools/call", tool("greet", json!({"to": "Zoë"})), text("¡Hola!"))]);
    let server = json!({"command": MCPREEL, "args": ["replay", "c.jsonl"]});
    dir.write(".mcp.json", format!("{:#}\n", json!({"mcpServers": {"café": server}})));
    dir.write("mcpreel.yaml", "# für alle\nconfig: .mcp.json\n");
    dir.write("s.yaml", "steps:\n  - call: greet\n    with: {to: Zoë}\n    expect: {text: ¡Hola!}\n");
    dir
}

const FILES: [&str; 4] = ["c.jsonl", ".mcp.json", "mcpreel.yaml", "s.yaml"];

#[test]
fn marks_line_endings_and_white_space_change_nothing() {
    let variants: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.trim_end().into(),
        |text| text.replace('\n', "  \n"),
        |text| text.replace('\n', "\n\n"),
    ];
    for vary in variants {
        let dir = project();
        FILES.iter().for_each(|file| dir.write(file, vary(&dir.read(file))));
        dir.run(&["drive", "s.yaml"]).exits(0).prints("passed (1 step)");
    }
}

#[test]
fn utf_16_is_named_as_the_cause() {
    for file in FILES {
        let dir = project();
        let marked = format!("\u{feff}{}", dir.read(file));
        dir.write(file, Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes)));
        let command = if file == "c.jsonl" { ["replay", file] } else { ["drive", "s.yaml"] };
        dir.run(&command).exits(2).says(file).says("UTF-8");
    }
}
