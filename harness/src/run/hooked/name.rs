//! A readable name for a server, from its package, module, script or host.

use mcpreel_proxy::platform::without_program_extension;

const FALLBACK: &str = "server";

/// Programs that only start another, and their subcommands.
const LAUNCHERS: [&str; 38] = [
    "bash", "bun", "bunx", "cargo", "cmd", "deno", "dlx", "docker", "dotnet", "env", "exec", "fastmcp", "go",
    "hatch", "java", "mcp", "node", "npm", "npx", "pdm", "pipenv", "pipx", "pnpm", "pnpx", "podman",
    "poetry", "py", "python", "ruby", "run", "sh", "tool", "ts-node", "tsx", "uv", "uvx", "x", "yarn",
];

/// The flags of launchers that take the next word as their value.
const FLAGS_WITH_VALUE: [&str; 24] = [
    "--directory",
    "--entrypoint",
    "--env",
    "--env-file",
    "--extra",
    "--from",
    "--group",
    "--import",
    "--index",
    "--loader",
    "--mount",
    "--name",
    "--network",
    "--package",
    "--prefix",
    "--project",
    "--python",
    "--require",
    "--volume",
    "--with",
    "-W",
    "-p",
    "-r",
    "-v",
];

/// Parts of a path that tell nothing.
const COMMON: [&str; 11] = ["", ".", "..", "__main__", "bin", "build", "cli", "dist", "index", "main", "src"];

/// `words` has its folders replaced by variables already, so that the name is the same in every checkout.
pub(super) fn of_command(words: &[String]) -> String {
    let (mut words, mut launcher) = (words.iter(), "");
    while let Some(word) = words.next() {
        match &**word {
            "-c" if launcher.ends_with("sh") => {
                let script = words.next().into_iter().flat_map(|script| script.rsplit([';', '&']).next());
                return of_command(
                    &script.flat_map(str::split_whitespace).map(str::to_owned).collect::<Vec<_>>(),
                );
            }
            "-e" if ["docker", "podman"].contains(&launcher) => _ = words.next(),
            "-c" | "-e" | "--eval" => return "inline".into(),
            "-m" => {
                return of_parts(
                    words
                        .next()
                        .into_iter()
                        .flat_map(|module| module.split('.'))
                        .filter(|part| *part != FALLBACK),
                );
            }
            flag if FLAGS_WITH_VALUE.contains(&flag) => _ = words.next(),
            flag if flag.starts_with('-') || (launcher == "cmd" && flag.starts_with('/')) => {}
            assignment if assignment.contains('=') && !assignment.contains("==") => {}
            word if LAUNCHERS.contains(&program(word)) => {
                if !["run", "exec"].contains(&word) {
                    launcher = program(word);
                }
            }
            word => return of_parts(word.rsplit("}}").next().unwrap_or(word).split(['/', '\\'])),
        }
    }
    FALLBACK.into()
}

pub(super) fn of_host(host: &str) -> String {
    fit(host)
}

/// A program's name without its folder, its version and `.exe`: `python` for `/usr/bin/python3.12`.
pub(super) fn program(word: &str) -> &str {
    let name = without_program_extension(word.rsplit(['/', '\\']).next().unwrap_or(word));
    if name.starts_with("python")
        && name["python".len()..].trim_end_matches('t').chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        return "python";
    }
    name
}

/// The last part that tells something, without its extension or version.
fn of_parts<'a>(parts: impl DoubleEndedIterator<Item = &'a str>) -> String {
    let mut stems = parts.rev().map(|part| {
        part.trim_start_matches('@').split(['@', '=', ':', '[', '>', '<', '.']).next().unwrap_or(part)
    });
    stems.find(|stem| !COMMON.contains(stem)).map_or(FALLBACK.into(), fit)
}

fn fit(name: &str) -> String {
    let fit =
        |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c.to_ascii_lowercase() } else { '_' };
    name.trim_start_matches(['.', '-']).chars().take(60).map(fit).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_comes_from_what_the_launchers_start() {
        for (command, name) in [
            ("npx -y @modelcontextprotocol/server-memory@1.2", "server-memory"),
            ("uvx --from git+https://example.com/x mcp-server-git==0.6 --repository .", "mcp-server-git"),
            ("uv run --directory {{var:PROJECT}} python3.12 -u servers/math_server.py", "math_server"),
            ("python -m weather.server", "weather"),
            ("python -c print(1)", "inline"),
            ("node {{var:PROJECT}}/dist/index.js {{var:TMP_1}}", "server"),
            ("node {{var:PROJECT}}/packages/notes/dist/index.js", "notes"),
            ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1", "github-mcp-server"),
            ("env MODE=test ./bin/Queue.exe", "queue"),
            ("python {{var:TMP_1}}", "server"),
            (r"cmd /c C:\nodejs\npx.CMD -y server-memory", "server-memory"),
        ] {
            assert_eq!(
                super::of_command(&command.split(' ').map(String::from).collect::<Vec<_>>()),
                name,
                "{command}"
            );
        }
    }
}
