//! The logins on disk. Each has a file of its own, so that damage to one costs no other.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use mcpreel_cassettes::text::hex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// What one authorization server has issued for one MCP server. It has no `Debug`, which would show secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// The only server that gets the token, as [`crate::Remote::address`] spells it.
    pub server: String,
    /// What the server calls itself, and so the token's audience.
    pub resource: String,
    pub issuer: String,
    pub scopes: Vec<String>,
    pub(super) client: Client,
    pub(super) token_endpoint: String,
    pub(super) tokens: Tokens,
}

/// Who we are to the issuer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) secret: Option<String>,
    /// The secret goes in the form, and not in Basic authentication.
    pub(super) posts_secret: bool,
    pub(super) kind: ClientKind,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ClientKind {
    /// We registered it, for one login.
    Dynamic,
    /// The user registered it.
    Given { redirect_uri: Option<String> },
    /// It acts for no user, and gets tokens with its secret alone.
    Machine,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// A little before the access token expires.
    pub(super) renew_at: Option<Timestamp>,
}

impl Login {
    pub fn client_id(&self) -> &str {
        &self.client.id
    }

    pub fn can_renew(&self) -> bool {
        self.tokens.refresh_token.is_some() || self.client.kind == ClientKind::Machine
    }

    /// When the access token is due to be replaced, if the issuer has said.
    pub fn renew_at(&self) -> Option<Timestamp> {
        self.tokens.renew_at
    }

    pub fn is_due(&self) -> bool {
        self.renew_at().is_some_and(|time| time <= Timestamp::now())
    }
}

pub struct Store {
    home: PathBuf,
}

/// While it is held, no other process changes that login.
pub(super) struct Lock {
    _file: File,
}

impl Store {
    pub const HOME_VARIABLE: &str = "MCPREEL_HOME";

    /// The user's store, which need not exist yet.
    pub fn find() -> anyhow::Result<Self> {
        let usual = || match cfg!(windows) {
            true => variable("APPDATA"),
            false => Some(env::home_dir()?.join(".config")),
        };
        let home = Self::chosen_home().or_else(|| Some(usual()?.join("mcpreel")));
        Ok(Self { home: home.context("there is no home folder to keep logins in; set MCPREEL_HOME")? })
    }

    /// The folder that the environment names in place of the usual one.
    pub fn chosen_home() -> Option<PathBuf> {
        variable(Self::HOME_VARIABLE).or_else(|| Some(variable("XDG_CONFIG_HOME")?.join("mcpreel")))
    }

    pub fn folder(&self) -> PathBuf {
        self.home.join("logins")
    }

    /// `/mcp/` is `/mcp`: servers redirect the one to the other.
    fn path(&self, server: &str) -> PathBuf {
        self.folder().join(hex(&Sha256::digest(server.trim_end_matches('/'))[..12]) + ".json")
    }

    pub fn load(&self, server: &str) -> anyhow::Result<Option<Login>> {
        self.read(&self.path(server))
    }

    /// Every login, or what is wrong with its file.
    pub fn list(&self) -> anyhow::Result<Vec<anyhow::Result<Login>>> {
        let entries = match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder().display()))?,
        };
        let paths = entries.flatten().map(|entry| entry.path());
        let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        Ok(files.filter_map(|path| self.read(&path).transpose()).collect())
    }

    /// Says whether there was a login, whole or damaged.
    pub async fn forget(&self, server: &str) -> anyhow::Result<bool> {
        let path = self.path(server);
        if !path.exists() {
            return Ok(false);
        }
        // A renewal under way would bring it back.
        let _lock = self.lock(server).await?;
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        Ok(true)
    }

    fn read(&self, path: &Path) -> anyhow::Result<Option<Login>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The parser's own error could quote a token.
        match serde_json::from_slice::<Login>(&bytes) {
            Ok(login) if self.path(&login.server) == path => Ok(Some(login)),
            _ => Err(anyhow!("the login in {} is damaged", path.display())),
        }
    }

    pub(super) async fn lock(&self, server: &str) -> anyhow::Result<Lock> {
        /// Longer than another process waits for the issuer.
        const PATIENCE: Duration = Duration::from_secs(60);
        let path = self.path(server).with_extension("lock");
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let file = folder.recursive(true).create(self.folder()).and_then(|()| private_file().open(&path));
        let file = file.with_context(|| format!("cannot write to {}", self.folder().display()))?;
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { _file: file }),
                Err(TryLockError::WouldBlock) if tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                Err(error) => bail!("cannot lock {}: {error}", path.display()),
            }
        }
    }

    /// A reader sees the old login or the new one, never a part.
    pub(super) fn save(&self, login: &Login, _: &Lock) -> anyhow::Result<()> {
        let path = self.path(&login.server);
        let draft = path.with_extension("draft");
        let write = || {
            _ = fs::remove_file(&draft);
            let mut file = private_file().open(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(login)?)?;
            file.sync_all()?;
            fs::rename(&draft, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
