//! The contestants, and how each is started: always with its default settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use crate::client::Wire;
use crate::process::Process;
use crate::{Transport, nginx};

/// The bare server's command in a project, and the flags of a `run` that stands in for it.
pub(crate) const SERVER: [&str; 3] = ["fill-server", "--serve", "stdio"];
pub(crate) const RUN: [&str; 5] = ["run", "--config", "servers.json", "--cassettes", "."];

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Contestant {
    Bare,
    Tee,
    Nginx,
    Mcpreel,
    Audited,
    /// With three paths for `--redact`.
    Redacting,
    /// The mcpreel that `MCPREEL_OTHER_BIN` names, with default settings.
    OtherBuild,
    McpRec,
    McpCassette,
}

impl Contestant {
    pub(crate) const PEERS: [Self; 2] = [Self::McpRec, Self::McpCassette];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare server",
            Self::Tee => "tee",
            Self::Nginx => "nginx",
            Self::Mcpreel => "mcpreel",
            Self::Audited => "mcpreel --audit",
            Self::Redacting => "mcpreel --redact",
            Self::OtherBuild => "other build",
            Self::McpRec => "mcp-rec",
            Self::McpCassette => "mcp-cassette",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Record,
    Replay,
}

pub(crate) struct Arena {
    programs: BTreeMap<Contestant, PathBuf>,
    missing: Vec<&'static str>,
    scratch: TempDir,
}

/// A contestant that is running, with the server behind it if that listens.
pub(crate) struct Entry {
    pub(crate) process: Process,
    transport: Transport,
    address: Option<SocketAddr>,
    _server: Option<Process>,
}

impl Entry {
    pub(crate) fn connect(&mut self) -> Result<Wire> {
        match (self.address, self.transport) {
            (None, _) => self.process.pipes().map(Wire::stdio),
            (Some(address), Transport::Ws) => Wire::ws(address),
            (Some(address), _) => Wire::http(address),
        }
    }
}

/// A program that `benches/peers` has installed, or else one on the PATH.
pub(crate) fn installed(name: &str) -> which::Result<PathBuf> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/peers/bin").join(name);
    which::which(own).or_else(|_| which::which(name))
}

impl Arena {
    pub(crate) fn new(with_peers: bool) -> Result<Self> {
        let mcpreel = env::var_os("MCPREEL_BIN").unwrap_or(env!("CARGO_BIN_EXE_mcpreel").into());
        let mcpreel = which::which(&mcpreel).with_context(|| format!("cannot run {}", mcpreel.display()))?;
        let mut programs = BTreeMap::from([
            (Contestant::Bare, env::current_exe()?),
            (Contestant::Tee, which::which("sh")?),
            (Contestant::Mcpreel, mcpreel.clone()),
            (Contestant::Audited, mcpreel.clone()),
            (Contestant::Redacting, mcpreel),
        ]);
        if let Some(other) = env::var_os("MCPREEL_OTHER_BIN") {
            let program = which::which(&other).with_context(|| format!("cannot run {}", other.display()))?;
            programs.insert(Contestant::OtherBuild, program);
        }
        let mut missing = Vec::new();
        for who in [Contestant::Nginx].into_iter().chain(Contestant::PEERS.into_iter().filter(|_| with_peers))
        {
            match installed(who.name()) {
                Ok(program) => drop(programs.insert(who, program)),
                Err(_) => missing.push(who.name()),
            }
        }
        // Beside the build, because the system's temporary folder may be in memory.
        Ok(Self { programs, missing, scratch: TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))? })
    }

    pub(crate) fn mcpreel(&self) -> &Path {
        &self.programs[&Contestant::Mcpreel]
    }

    /// The benchmark's own program, which is the bare server too.
    pub(crate) fn own(&self) -> &Path {
        &self.programs[&Contestant::Bare]
    }

    /// A command that runs in `folder`, where `fill-server` is the bare server and `servers.json` names it.
    pub(crate) fn in_project(&self, folder: &Path, program: impl AsRef<OsStr>) -> Result<Command> {
        let bin = folder.join("bin");
        if !bin.exists() {
            fs::create_dir(&bin)?;
            symlink(self.own(), bin.join(SERVER[0]))?;
            let config = json!({"mcpServers": {"fill": {"command": SERVER[0], "args": SERVER[1..]}}});
            fs::write(folder.join("servers.json"), config.to_string())?;
            // Keeps the settings of a project above from being found.
            fs::write(folder.join("mcpreel.yaml"), "")?;
        }
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&env::var("PATH")?)))?;
        let mut command = Command::new(program);
        command.current_dir(folder).env("PATH", path).env_remove("CI").env_remove("MCPREEL_RECORD");
        Ok(command)
    }

    pub(crate) fn has(&self, who: Contestant) -> bool {
        self.programs.contains_key(&who)
    }

    pub(crate) fn describe(&self) -> String {
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let mcpreel = &self.programs[&Contestant::Mcpreel];
        let mut text = format!(
            "Measuring {} on {} cores ({}).\n",
            mcpreel.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(mcpreel).display(),
            thread::available_parallelism().map_or(1, usize::from),
            model.map_or(env::consts::ARCH, |(_, name)| name),
        );
        if !self.missing.is_empty() {
            text += &format!("Not found: {}. `benches/peers` installs them.\n", self.missing.join(", "));
        }
        text
    }

    /// A new folder for one contestant's cassette and logs.
    pub(crate) fn folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }

    pub(crate) fn start(
        &self,
        who: Contestant,
        mode: Mode,
        transport: Transport,
        folder: &Path,
    ) -> Result<Entry> {
        let mut command = self.command(who, mode, transport);
        command.current_dir(folder);
        let (log, proxies) = (folder.join("log"), mode == Mode::Record && who != Contestant::Bare);
        if transport == Transport::Stdio {
            if proxies {
                let server = self.command(Contestant::Bare, mode, transport);
                command.arg("--").arg(server.get_program()).args(server.get_args());
            }
            let process = Process::piped(command, &log)?;
            return Ok(Entry { process, transport, address: None, _server: None });
        }

        let (mut server, mut address) = (None, None);
        if proxies {
            let bare = self.command(Contestant::Bare, mode, transport);
            let upstream = server.insert(Process::listening(bare, &folder.join("server.log"))?).address()?;
            if who == Contestant::Nginx {
                address = Some(nginx::configure(&mut command, transport, upstream, folder)?);
            } else {
                command.arg("--url").arg(format!("{}://{upstream}/mcp", transport.name()));
            }
        }
        let process = Process::listening(command, &log)?;
        let address = Some(address.map_or_else(|| process.address(), Ok)?);
        Ok(Entry { process, transport, address, _server: server })
    }

    /// All of a contestant's command but the server behind it. Its cassette is the file `tape`.
    fn command(&self, who: Contestant, mode: Mode, transport: Transport) -> Command {
        let mut command = Command::new(&self.programs[&who]);
        match (who, mode) {
            (Contestant::Bare, _) => command.args(["--serve", transport.name()]),
            (Contestant::Tee, _) => command.args(["-c", r#"tee -a tape | "$@" | tee -a tape"#]),
            (Contestant::Nginx, _) => command.args(["-e", "stderr"]),
            (Contestant::Mcpreel | Contestant::OtherBuild, Mode::Record) => command.args(["record", "tape"]),
            (Contestant::Audited, _) => command.args(["record", "tape", "--audit"]),
            (Contestant::Redacting, _) => command.args(["record", "tape"]).args(
                ["$..ssn", "$..email", "$.result.content[*].text.rows[*].phone"]
                    .iter()
                    .flat_map(|path| ["--redact", path]),
            ),
            (Contestant::McpRec, Mode::Record) => command.args(["record", "-o", "tape"]),
            (Contestant::McpCassette, Mode::Record) => command.args(["record", "--cassette", "tape"]),
            (Contestant::Mcpreel | Contestant::OtherBuild | Contestant::McpRec, Mode::Replay) => {
                command.args(["replay", "tape"])
            }
            (Contestant::McpCassette, Mode::Replay) => command.args(["serve", "tape"]),
        };
        if transport != Transport::Stdio
            && matches!(who, Contestant::Mcpreel | Contestant::OtherBuild | Contestant::Audited)
        {
            command.args(["--listen", "0"]);
        }
        command.env("MCP_REC_NO_NOTICE", "1");
        command
    }
}
