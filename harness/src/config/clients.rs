//! The clients that we know, one row each. `docs/wrap.md` has the same table for users.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    document::{Document, Format},
    entries::Root::{self, Perhaps, Under},
    places::Place::{self, AppSettings, DotConfig, Home, Project, Variable},
    shorthand,
};
use crate::spec::{CommandForm, Syntax};

pub(super) struct Client {
    pub(super) name: &'static str,
    /// Where it keeps its files.
    pub(super) places: &'static [Place],
    /// Whether a file of any other name is this client's.
    claims: fn(&Document) -> bool,
    /// Where a file has its servers.
    pub(super) roots: &'static [Root],
    pub(super) variables: Syntax,
    /// Turns keys of its own into the usual ones. Only for YAML, since the text would no longer agree with
    /// the entries, and so could not be edited.
    pub(super) spell_out: fn(&mut Map<String, Value>),
    /// An entry with no command and no URL is a server that the client provides itself.
    pub(super) has_extensions: bool,
    /// How `wrap` and `--undo` write an entry. Every client's spelling is read in every file.
    pub(super) command_form: CommandForm,
    pub(super) url_key: &'static str,
    pub(super) headers_key: &'static str,
    pub(super) stdio_type: &'static str,
    pub(super) remote_type: &'static str,
    /// The keys of a remote server that it refuses beside a command.
    pub(super) remote_only: &'static [&'static str],
}

/// For a file that is no known client's, and for all that a row leaves out.
const USUAL: Client = Client {
    name: "another client",
    places: &[],
    claims: |_| false,
    roots: &[Under("mcpServers")],
    variables: Syntax::Braces,
    spell_out: |_| {},
    has_extensions: false,
    command_form: CommandForm::WithArgs,
    url_key: "url",
    headers_key: "headers",
    stdio_type: "stdio",
    remote_type: "http",
    remote_only: &[],
};

/// Where two rows fit a file, the first wins.
pub(super) const CLIENTS: &[Client] = &[
    Client {
        name: "Claude Desktop",
        places: &[
            AppSettings("Claude/claude_desktop_config.json"),
            // As the Microsoft Store installs it.
            Variable(
                "LOCALAPPDATA",
                "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json",
            ),
        ],
        variables: Syntax::None,
        ..USUAL
    },
    Client {
        name: "Claude Code",
        places: &[Project(".mcp.json"), Home(".claude.json"), Variable("CLAUDE_CONFIG_DIR", ".claude.json")],
        // A plugin's file has its servers at the top level.
        roots: &[Under("mcpServers"), Under("projects.*.mcpServers"), Perhaps("")],
        ..USUAL
    },
    Client { name: "Cursor", places: &[Project(".cursor/mcp.json"), Home(".cursor/mcp.json")], ..USUAL },
    Client {
        name: "VS Code",
        places: &[
            Project(".vscode/mcp.json"),
            Project(".vscode/settings.json"),
            AppSettings("Code/User/mcp.json"),
            AppSettings("Code/User/settings.json"),
            AppSettings("Code - Insiders/User/mcp.json"),
        ],
        roots: &[Under("servers"), Under("mcp.servers")],
        ..USUAL
    },
    Client {
        name: "Codex",
        places: &[
            Project(".codex/config.toml"),
            Home(".codex/config.toml"),
            Variable("CODEX_HOME", "config.toml"),
        ],
        claims: |file| file.format() == Format::Toml && file.value().get("mcp_servers").is_some(),
        roots: &[Under("mcp_servers")],
        variables: Syntax::None,
        headers_key: "http_headers",
        remote_only: &["auth", "oauth", "oauth_resource", "scopes"],
        ..USUAL
    },
    Client {
        name: "Zed",
        places: &[
            Project(".zed/settings.json"),
            DotConfig("zed/settings.json"),
            Variable("APPDATA", "Zed/settings.json"),
        ],
        claims: |file| file.value().get("context_servers").is_some(),
        roots: &[Under("context_servers")],
        variables: Syntax::None,
        has_extensions: true,
        ..USUAL
    },
    Client {
        name: "Gemini CLI",
        places: &[Project(".gemini/settings.json"), Home(".gemini/settings.json")],
        variables: Syntax::Shell,
        url_key: "httpUrl",
        ..USUAL
    },
    Client {
        name: "Windsurf",
        places: &[Home(".codeium/windsurf/mcp_config.json")],
        url_key: "serverUrl",
        ..USUAL
    },
    Client {
        name: "Kiro",
        places: &[Project(".kiro/settings/mcp.json"), Home(".kiro/settings/mcp.json")],
        roots: &[Under("mcpServers"), Under("powers.mcpServers")],
        ..USUAL
    },
    Client { name: "Roo Code", places: &[Project(".roo/mcp.json")], ..USUAL },
    Client {
        name: "OpenCode",
        places: &[
            Project("opencode.json"),
            Project("opencode.jsonc"),
            Project(".opencode/opencode.json"),
            Project(".opencode/opencode.jsonc"),
            DotConfig("opencode/opencode.json"),
            DotConfig("opencode/opencode.jsonc"),
        ],
        claims: |file| {
            let mcp = &file.value()["mcp"];
            let mut entries = mcp.get("servers").unwrap_or(mcp).as_object().into_iter().flatten();
            entries.any(|(_, entry)| entry["command"].is_array() || entry["type"] == "remote")
        },
        roots: &[Under("mcp.servers"), Perhaps("mcp")],
        variables: Syntax::BareBraces,
        command_form: CommandForm::List,
        stdio_type: "local",
        remote_type: "remote",
        remote_only: &["oauth"],
        ..USUAL
    },
    Client {
        name: "Continue",
        places: &[
            Project(".continue/mcpServers/*.yaml"),
            Project(".continue/mcpServers/*.json"),
            Home(".continue/config.yaml"),
        ],
        claims: |file| file.format() == Format::Yaml && file.value()["mcpServers"].is_array(),
        variables: Syntax::DoubleBraces,
        spell_out: shorthand::of_continue,
        ..USUAL
    },
    Client {
        name: "fast-agent",
        places: &[Project("fast-agent.yaml"), Project("fastagent.config.yaml")],
        claims: |file| file.format() == Format::Yaml && file.value()["mcp"]["servers"].is_object(),
        roots: &[Under("mcp.servers")],
        variables: Syntax::ColonDefault,
        spell_out: shorthand::of_fast_agent,
        ..USUAL
    },
    Client {
        name: "mcp-agent",
        places: &[Project("mcp_agent.config.yaml"), Project("mcp-agent.config.yaml")],
        roots: &[Under("mcp.servers")],
        variables: Syntax::None,
        ..USUAL
    },
];

impl Client {
    /// Whose file this is. `roots` are those that it has: several clients call theirs `settings.json`.
    pub(super) fn of(path: &Path, document: &Document, roots: &[Root]) -> &'static Self {
        let has_name = |client: &Self| {
            client.places.iter().any(|it| Path::new(it.path()).file_name() == path.file_name())
        };
        let has_root = |client: &Self| client.roots.iter().any(|root| roots.contains(root));
        let by_name = CLIENTS.iter().find(|client| has_name(client) && has_root(client));
        by_name.or_else(|| CLIENTS.iter().find(|client| (client.claims)(document))).unwrap_or(&USUAL)
    }
}
