//! The tour: records the demo server, replays it, misses, and injects a fault, with the real commands.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::text::shell_word;
use rmcp::ServiceError;
use serde_json::{Value, json};

use super::client::{Answer, Client};

/// Unlike `println!`, this returns an error when the reader has gone.
macro_rules! say {
    ($($words:tt)*) => { writeln!(io::stdout(), $($words)*)? };
}

/// The calls that are recorded and replayed.
fn script() -> [(&'static str, Value); 5] {
    [
        ("enqueue", json!({"title": "Resize photos"})),
        ("claim", json!({"task_id": "task-1", "worker": "w1"})),
        ("complete", json!({"task_id": "task-1"})),
        ("status", json!({"task_id": "task-1"})),
        ("describe_job", json!({"job": "squares"})),
    ]
}

pub(crate) async fn tour() -> anyhow::Result<()> {
    // The commands run in a folder of their own, whose empty settings hide the user's.
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    fs::write(folder.path().join("mcpreel.yaml"), "{}")?;
    let cassette = (1..)
        .map(|n| if n == 1 { "demo.jsonl".to_owned() } else { format!("demo-{n}.jsonl") })
        .find(|name| Path::new(name).symlink_metadata().is_err())
        .unwrap_or_default();
    let tour = Tour { folder: folder.path(), cassette: &cassette };

    let recorded = tour.record().await?;
    tour.keep_cassette()
        .with_context(|| format!("cannot write {cassette} here; run the demo in another folder"))?;
    tour.replay(&recorded).await?;
    tour.miss().await?;
    tour.fault().await?;
    tour.suggest()
}

struct Tour<'a> {
    folder: &'a Path,
    cassette: &'a str,
}

impl Tour<'_> {
    async fn record(&self) -> anyhow::Result<Vec<Answer>> {
        say!("1. Record. A client starts mcpreel in place of its server, here a built-in task queue.");
        let client = self.start(&["record", self.cassette, "--", "mcpreel", "demo", "--serve"]).await?;
        say!("   tools/list\n     -> {} tools", client.list_tools().await?);
        let mut answers = Vec::new();
        for (tool, arguments) in script() {
            let answer = client.call(tool, &arguments).await?;
            show(tool, &arguments, &answer)?;
            answers.push(answer);
        }
        client.close(0).await?;
        Ok(answers)
    }

    fn keep_cassette(&self) -> io::Result<u64> {
        io::copy(&mut File::open(self.folder.join(self.cassette))?, &mut File::create_new(self.cassette)?)
    }

    async fn replay(&self, recorded: &[Answer]) -> anyhow::Result<()> {
        say!(
            "\n2. Replay. The server has exited. The client makes the same calls, and the cassette answers."
        );
        let client = self.start(&["replay", self.cassette]).await?;
        client.list_tools().await?;
        for ((tool, arguments), recorded) in script().iter().zip(recorded) {
            ensure!(client.call(tool, arguments).await? == *recorded, "{tool} was answered differently");
        }
        client.close(0).await?;
        say!("   All {} answers are the same, and so is the progress.", recorded.len());
        Ok(())
    }

    async fn miss(&self) -> anyhow::Result<()> {
        say!("\n3. Miss. A call that was never recorded gets an error, never another call's answer.");
        let client = self.start(&["replay", self.cassette]).await?;
        let arguments = json!({"title": "Resize videos"});
        let Err(ServiceError::McpError(miss)) = client.call("enqueue", &arguments).await else {
            bail!("a call that was never recorded did not miss");
        };
        say!("   enqueue {arguments}\n     -> {}", miss.message.replace('\n', "\n        "));
        client.close(1).await?;
        say!("   Replay ends with exit status 1, so a client that swallows the error cannot hide it.");
        Ok(())
    }

    async fn fault(&self) -> anyhow::Result<()> {
        say!(
            "\n4. Break. A fault makes the server crash on the first claim. --state counts across restarts."
        );
        let args = ["replay", self.cassette, "--fault", "exit=3,tool=claim,first=1", "--state", "state"];
        let [_, (tool, arguments), ..] = script();

        let client = self.start(&args).await?;
        let outcome = client.call(tool, &arguments).await;
        ensure!(matches!(outcome, Err(ServiceError::TransportClosed)), "the fault did not fire");
        client.close(3).await?;
        say!("   {tool} {arguments}\n     -> no answer: the server died with exit status 3");

        say!("   The client starts the same command again, and retries.");
        let client = Client::start(&args, self.folder).await?;
        show(tool, &arguments, &client.call(tool, &arguments).await?)?;
        client.close(0).await
    }

    fn suggest(&self) -> anyhow::Result<()> {
        // As the user called it, for it may not be on PATH.
        let program = env::args_os().next().unwrap_or_default();
        let (program, cassette) = (program.to_string_lossy(), self.cassette);
        let mcpreel = shell_word(&program);
        say!("\nThe cassette is {cassette}. To try next:");
        let params = json!({"name": "status", "arguments": {"task_id": "task-1"}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        for (purpose, command) in [
            ("Read the transcript", format!("{mcpreel} show {cassette}")),
            ("Be the client yourself", format!("echo '{request}' | {mcpreel} replay {cassette}")),
            (
                "Catch a server that has changed since",
                format!("{mcpreel} verify {cassette} --all -- {mcpreel} demo --serve --changed"),
            ),
            ("Look through it in a browser", format!("{mcpreel} view {cassette}")),
        ] {
            say!("\n   # {purpose}\n   {command}");
        }
        say!(
            "\nTo record a server of your own, put `mcpreel record FILE --` before its command in your client."
        );
        Ok(())
    }

    async fn start(&self, args: &[&str]) -> anyhow::Result<Client> {
        say!("\n   $ mcpreel {}", args.join(" "));
        Client::start(args, self.folder).await
    }
}

fn show(tool: &str, arguments: &Value, answer: &Answer) -> anyhow::Result<()> {
    say!("   {tool} {arguments}");
    if !answer.progress.is_empty() {
        say!("     .. progress: {}", answer.progress.join(", "));
    }
    say!("     -> {}", answer.text);
    Ok(())
}
