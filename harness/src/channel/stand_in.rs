//! This program in the place of a server's command.

use std::{
    env,
    ffi::OsString,
    future::pending,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use anyhow::Context;
use mcpreel_cassettes::{End, lock};
use mcpreel_proxy::{
    Process,
    platform::{Signal, Signals, adopt_orphans, take_stdio},
    tell,
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{
    message::{self, Called, Invocation, News, Order, Pipe, Request},
    pass::pass,
};
use crate::{
    folder::{self, COMMANDS, HOOKED, SERVERS},
    platform::{self, BlockingStream},
    spec::Program,
};

/// The stand-ins that hooks start: for a server, and for a program that may be one.
pub(crate) const SERVE: &str = "serve";
pub(crate) const WATCH: &str = "watch";

/// Asks the run in `root` what a hook would.
pub(crate) fn ask(root: &Path, request: Value) -> io::Result<Value> {
    let mut connection = platform::connect(root)?;
    connection.write_all(&message::line(&Request::Hook(request)))?;
    Ok(serde_json::from_reader(BufReader::new(connection))?)
}

pub struct StandIn {
    /// The folder of the process that serves.
    root: PathBuf,
    called: Called,
    #[cfg_attr(windows, expect(dead_code, reason = "programs are watched only on Unix"))]
    watches: bool,
}

impl StandIn {
    /// `Some` if this process was started under the name of a server's command.
    ///
    /// Every start of the program comes by here. Outside a run, this makes no system call.
    pub fn detect() -> Option<Self> {
        let called_as = PathBuf::from(env::args_os().next()?);
        let name = platform::program_name(&called_as)?;
        let among = match called_as.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            Some(parent) => parent.to_owned(),
            None => folder::list("PATH").into_iter().find(|among| {
                folder::run_of(among).is_some_and(|root| folder::stand_in(root, COMMANDS, name).exists())
            })?,
        };
        let called = match among.file_name()?.to_str()? {
            COMMANDS => Called::Command(name.to_owned()),
            SERVERS => Called::Server(name.to_owned()),
            HOOKED => Called::Hook(env::args_os().nth(1)?.to_str()?.parse().ok()?),
            _ => return None,
        };
        let watches = matches!(called, Called::Hook(_)) && name == WATCH;
        Some(Self { root: folder::run_of(&among)?.to_owned(), called, watches })
    }

    /// `address` is a fixture's folder, and then the number of one of its servers.
    pub fn of_fixture(address: &Path) -> Self {
        let number = address.file_name().unwrap_or_default().to_string_lossy().into();
        Self { root: address.with_file_name(""), called: Called::Server(number), watches: false }
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let invocation = || Invocation {
            called: self.called.clone(),
            args: env::args_os().skip(1).map(text).collect(),
            cwd: text(env::current_dir().unwrap_or_default().into()).into(),
            env: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        };
        let ended = match &self.called {
            Called::Command(name) => {
                format!("`{name}` is a stand-in of an `mcpreel run` that cannot be reached or has ended")
            }
            Called::Server(_) | Called::Hook(_) => "the test that this server belongs to has ended".into(),
        };
        #[cfg(unix)]
        if let (Called::Hook(number), true) = (&self.called, self.watches) {
            return Err(super::watch::hand_over(self.connect(&Request::Watch(*number)).context(ended)?));
        }
        let connection = self.connect(&Request::Start(invocation())).context(ended.clone())?;
        let lines = BufReader::new(connection).lines().map_while(Result::ok);
        let mut orders = lines.map_while(|line| serde_json::from_str(&line).ok());
        loop {
            match (orders.next().context(ended.clone())?, &self.called) {
                (Order::Tell(message), _) => tell(message),
                (Order::Stderr(line), _) => _ = io::stderr().write_all((line + "\n").as_bytes()),
                (Order::Exit(status), _) => return Ok(status.into()),
                (Order::Pass, Called::Command(name)) => return pass(&self.root, name, &invocation()),
                (Order::Serve(number), _) => {
                    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                    return runtime.block_on(self.serve(number, orders)).map(ExitCode::from);
                }
                _ => anyhow::bail!(ended),
            }
        }
    }

    fn connect(&self, request: &Request) -> io::Result<BlockingStream> {
        let mut connection = platform::connect(&self.root)?;
        connection.write_all(&message::line(request))?;
        Ok(connection)
    }

    async fn serve(
        &self,
        number: u64,
        orders: impl Iterator<Item = Order> + Send + 'static,
    ) -> anyhow::Result<u8> {
        /// For the last output to reach a client that has asked us to end, and may not be reading.
        const GRACE: Duration = Duration::from_millis(250);
        let mut signals = Signals::new()?;
        let (stdin, stdout) = take_stdio().context("cannot use stdin and stdout")?;
        let pipe = |pipe| self.connect(&Request::Pipe(number, pipe));
        copy(stdin, pipe(Pipe::FromClient)?)?;
        let written = copy(pipe(Pipe::ToClient)?, stdout)?;
        let news = Mutex::new(pipe(Pipe::News)?);
        let report = Arc::new(move |news_item: News| _ = lock(&news).write_all(&message::line(&news_item)));
        let (sender, mut received) = mpsc::unbounded_channel();
        thread::Builder::new().spawn(move || { orders }.try_for_each(|order| sender.send(order)))?;

        let (mut server, mut is_signalled) = (None::<Process>, false);
        let status = loop {
            let signal = tokio::select! {
                order = received.recv() => match order {
                    Some(Order::Exit(status)) => break status,
                    Some(Order::Signal(signal)) => signal,
                    Some(Order::Tell(message)) => { tell(message); continue }
                    Some(Order::Spawn(program)) => {
                        let (pipes, log) = ([pipe(Pipe::ToServer)?, pipe(Pipe::FromServer)?], report.clone());
                        match self.spawn(&program, pipes, move |line| log(News::Stderr(line))) {
                            Ok(process) => server = Some(process),
                            Err(error) => report(News::Ended(End { error: Some(format!("{error:#}")), ..End::default() })),
                        }
                        continue
                    }
                    // The process that serves has gone.
                    _ => {
                        if let Some(server) = &mut server {
                            server.signal(Signal::Terminate);
                            _ = tokio::time::timeout(4 * GRACE, server.ended()).await;
                        }
                        return Ok(0);
                    }
                },
                signal = signals.next() => match signal.is_stop() {
                    true => { is_signalled = true; report(News::Signalled(signal)); continue }
                    false => signal,
                },
                end = ended(&mut server) => { server = None; report(News::Ended(end)); continue }
            };
            if let Some(server) = &server {
                server.signal(signal);
            }
        };
        tokio::select! {
            _ = written => {}
            _ = signals.stop() => {}
            () = tokio::time::sleep(GRACE), if is_signalled => {}
        }
        Ok(status)
    }

    fn spawn(
        &self,
        program: &Program,
        [input, mut output]: [BlockingStream; 2],
        log: impl Fn(String) + Send + 'static,
    ) -> anyhow::Result<Process> {
        let given = |name: &str| program.env.get(name).map(OsString::from).or_else(|| env::var_os(name));
        let outside = folder::environment_without(&self.root, given);
        let mut program = mcpreel_proxy::Program::from(program);
        program.env.extend(outside.into_iter().map(|(name, value)| (name.into(), value)));
        adopt_orphans();
        let (mut process, stdin) = Process::spawn(&program)?;
        copy(input, stdin)?;
        process.read(move |mut stdout| copy_all(&mut stdout, &mut output), log)?;
        Ok(process)
    }
}

async fn ended(server: &mut Option<Process>) -> End {
    match server {
        Some(server) => server.ended().await,
        None => pending().await,
    }
}

/// Copies in a thread, and closes both ends when either has ended. The receiver is ready then.
fn copy(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
) -> io::Result<oneshot::Receiver<()>> {
    let (done, is_done) = oneshot::channel();
    thread::Builder::new().spawn(move || {
        copy_all(&mut from, &mut to);
        done.send(())
    })?;
    Ok(is_done)
}

/// Not `io::copy`, whose `splice` locks a pipe against its other end while it waits for a socket.
fn copy_all(from: &mut impl Read, to: &mut impl Write) {
    let mut block = vec![0; 64 * 1024];
    loop {
        match from.read(&mut block) {
            Ok(count @ 1..) if to.write_all(&block[..count]).is_ok() => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
