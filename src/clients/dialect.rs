//! Whose file it is, as far as that changes what it means.

use std::path::Path;

use super::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    ClaudeDesktop,
    Codex,
    Gemini,
    Windsurf,
    Zed,
    /// Claude Code, Cursor, VS Code and programs' own files, whose spellings do not clash.
    Common,
}

impl Dialect {
    pub(super) fn of(path: &Path, document: &Document) -> Self {
        let has = |key: &str| document.value().get(key).is_some();
        match path.file_name().and_then(|name| name.to_str()) {
            _ if has("mcp_servers") && document.is_toml() => Self::Codex,
            _ if has("context_servers") => Self::Zed,
            Some("claude_desktop_config.json") => Self::ClaudeDesktop,
            Some("mcp_config.json") => Self::Windsurf,
            Some("settings.json") if has("mcpServers") => Self::Gemini,
            _ => Self::Common,
        }
    }

    pub(super) fn has_variables(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Codex | Self::Zed)
    }
}
