//! A program that a test talks to over stdio, and what it leaves behind.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread,
};

use super::*;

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
        let Some(line) = self.line() else { panic!("stdout ended; stderr: {}", self.all_stderr()) };
        serde_json::from_slice(&line)
            .unwrap_or_else(|_| panic!("not JSON: {}", String::from_utf8_lossy(&line)))
    }

    /// Sends a request and returns the next message.
    pub(crate) fn ask(&mut self, id: impl Into<Value>, method: &str, params: Value) -> Value {
        self.send(&request(id, method, params));
        self.receive()
    }

    /// The next line of stdout, without its newline.
    pub(crate) fn text_line(&mut self) -> String {
        let Some(line) = self.line() else { panic!("stdout ended; stderr: {}", self.all_stderr()) };
        String::from_utf8(line).unwrap().strip_suffix('\n').unwrap().to_owned()
    }

    /// The URL that a listener prints first.
    pub(crate) fn url(&mut self) -> String {
        self.text_line()
    }

    /// Waits until stderr holds `text`, and returns all of it so far.
    #[track_caller]
    pub(crate) fn hear(&mut self, text: &str) -> &str {
        while !self.heard.contains(text) {
            let Some(line) = next(&self.stderr) else {
                panic!("stderr ended without {text:?}: {}", self.heard)
            };
            self.heard += &String::from_utf8_lossy(&line);
        }
        &self.heard
    }

    fn all_stderr(&mut self) -> String {
        let rest: Vec<_> = std::iter::from_fn(|| next(&self.stderr)).flatten().collect();
        self.heard.clone() + &String::from_utf8_lossy(&rest)
    }

    /// SIGINT, or Ctrl-Break on Windows.
    pub(crate) fn interrupt(&self) {
        interrupt::interrupt(&self.child);
    }

    /// SIGTERM. Windows has no such request, so it gets Ctrl-Break.
    pub(crate) fn terminate(&self) {
        #[cfg(unix)]
        self.signal(rustix::process::Signal::TERM);
        #[cfg(windows)]
        self.interrupt();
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
        let stderr = self.all_stderr();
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

    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text), "stdout has {text:?}: {:.4000}", self.stdout);
        self
    }

    /// All of stdout as JSON.
    pub(crate) fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Each line of stdout as JSON.
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first command in backticks on stdout or stderr that starts with `start`.
    #[track_caller]
    #[cfg(unix)]
    pub(crate) fn advice(&self, start: &str) -> String {
        let all = format!("{}{}", self.stdout, self.stderr);
        let command = all.split('`').skip(1).step_by(2).find(|quoted| quoted.starts_with(start));
        command.unwrap_or_else(|| panic!("no `{start} …` is advised: {all}")).to_owned()
    }

    /// The flag that is advised, with its value as a shell would take it.
    #[track_caller]
    #[cfg(unix)]
    pub(crate) fn advised_flag(&self, flag: &str) -> String {
        let all = format!("{}{}", self.stderr, self.stdout);
        let (_, rest) =
            all.split_once(&format!("{flag} ")).unwrap_or_else(|| panic!("no {flag} is advised: {all}"));
        format!("{flag} {}", rest.split_whitespace().next().unwrap().trim_end_matches(['.', ',']))
    }
}
