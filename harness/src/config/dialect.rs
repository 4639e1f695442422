//! Whose file it is, as far as that changes what it means.

use std::path::Path;

use serde_json::Value;

use super::Document;
use crate::spec::{Mistake, Remote, Spec, Syntax};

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

    pub(super) fn variables(self) -> Syntax {
        match self {
            Self::ClaudeDesktop | Self::Codex | Self::Zed => Syntax::None,
            Self::Gemini => Syntax::Shell,
            Self::Windsurf | Self::Common => Syntax::Braces,
        }
    }

    /// `None` for a server that the client provides itself.
    pub(super) fn read(self, entry: &Value) -> Result<Option<Spec>, Mistake> {
        match Spec::read(entry) {
            Err(Mistake { key: None, .. })
                if entry["type"] == "sdk" || (self == Self::Zed && entry.is_object()) =>
            {
                Ok(None)
            }
            Ok(Spec::Remote(remote))
                if self == Self::Gemini
                    && ["type", "transport", "httpUrl", "serverUrl"]
                        .iter()
                        .all(|key| entry[key].is_null()) =>
            {
                Ok(Some(Spec::Remote(Remote { is_sse: true, ..remote })))
            }
            other => other.map(Some),
        }
    }
}
