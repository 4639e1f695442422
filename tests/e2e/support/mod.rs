//! A scratch folder, the binary, and a client that talks to it over stdio.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread,
    time::Duration,
};

pub(crate) use serde_json::{Value, json};

pub(crate) const MCPREEL: &str = env!("CARGO_BIN_EXE_mcpreel");

/// No test waits this long unless it has failed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Dir(tempfile::TempDir);

impl Dir {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Writes a cassette in which each request, given as a method and params, gets its result.
    pub(crate) fn cassette(&self, name: &str, calls: &[(&str, Value, Value)]) {
        let mut lines = vec![json!({"mcpreel": 1, "session": "s1", "transport": "stdio"})];
        for (id, (method, params, result)) in calls.iter().enumerate() {
            lines.push(json!({"client": request(id, method, params.clone())}));
            lines.push(json!({"server": {"jsonrpc": "2.0", "id": id, "result": result}}));
        }
        self.write(name, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }

    /// The binary, in this folder, with none of the settings of whoever runs the tests.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(MCPREEL);
        command
            .args(args)
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub(crate) fn start(&self, args: &[&str]) -> Process {
        Process::start(&mut self.command(args))
    }

    pub(crate) fn run(&self, args: &[&str]) -> Finished {
        self.start(args).finish()
    }

    /// Runs the binary with all of `input` piped in at once.
    pub(crate) fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Finished {
        let mut process = self.start(args);
        process.write(input);
        process.finish()
    }
}

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

/// The params of a tool call.
pub(crate) fn tool(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

/// A tool's result with one text block.
pub(crate) fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

/// A running program. It is killed if the test ends first.
pub(crate) struct Process {
    pub(crate) child: Child,
    stdin: Option<ChildStdin>,
    stdout: Receiver<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
    heard: String,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) =
            (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Self { stdin: child.stdin.take(), child, stdout, stderr, heard: String::new() }
    }

    /// A program that has already gone is no error here: its output and status tell.
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        _ = self.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    pub(crate) fn send(&mut self, message: &Value) {
        self.write(format!("{message}\n"));
    }

    /// The next line of stdout, with its newline, or `None` at its end.
    pub(crate) fn line(&mut self) -> Option<Vec<u8>> {
        next(&self.stdout)
    }

    pub(crate) fn receive(&mut self) -> Value {
        let Some(line) = self.line() else { panic!("stdout ended; stderr: {}", self.hear("\0")) };
        serde_json::from_slice(&line)
            .unwrap_or_else(|_| panic!("not JSON: {}", String::from_utf8_lossy(&line)))
    }

    /// Sends a request and returns the next message.
    pub(crate) fn ask(&mut self, id: impl Into<Value>, method: &str, params: Value) -> Value {
        self.send(&request(id, method, params));
        self.receive()
    }

    /// Waits until stderr holds `text` or ends, and returns all of it so far.
    pub(crate) fn hear(&mut self, text: &str) -> &str {
        while !self.heard.contains(text)
            && let Some(line) = next(&self.stderr)
        {
            self.heard += &String::from_utf8_lossy(&line);
        }
        &self.heard
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes stdin and waits for the end.
    pub(crate) fn finish(mut self) -> Finished {
        self.stdin = None;
        self.wait()
    }

    /// Waits for the end, with stdin left as it is.
    pub(crate) fn wait(mut self) -> Finished {
        let bytes = std::iter::from_fn(|| self.line()).flatten().collect::<Vec<_>>();
        let stderr = self.hear("\0\0").to_owned();
        let code = self.child.wait().unwrap().code();
        Finished { code, stdout: String::from_utf8_lossy(&bytes).into_owned(), bytes, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = channel();
    thread::spawn(move || {
        let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
        while stream.read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            _ = sender.send(std::mem::take(&mut line));
        }
    });
    receiver
}

fn next(lines: &Receiver<Vec<u8>>) -> Option<Vec<u8>> {
    let line = lines.recv_timeout(PATIENCE);
    assert_ne!(line, Err(RecvTimeoutError::Timeout), "the program neither spoke nor ended");
    line.ok()
}

pub(crate) struct Finished {
    /// `None` after a signal.
    pub(crate) code: Option<i32>,
    /// What was left of stdout.
    pub(crate) stdout: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) stderr: String,
}

impl Finished {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {:.2000}\nstderr: {:.4000}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}: {:.4000}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}: {:.4000}", self.stdout);
        self
    }

    /// Each line of stdout as JSON.
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
