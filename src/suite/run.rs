//! One run of a suite, from its temporary folder to its report.

use std::{collections::HashMap, env, ffi::OsString, process::Command};

use anyhow::{Context, bail};
use futures_util::future::join_all;
use mcpreel_cassettes::{Redactor, text::printable};
use tokio::sync::SetOnce;

use super::{
    Report, Suite,
    channel::{Called, Invocation, Order},
    desk::Desk,
    folder::{self, COMMANDS, Folder, SERVERS},
    identify::{Candidate, Use, bypassed, identify},
    member::Member,
    remote::Door,
    supervise::Ending,
};
use crate::{
    clients::{Configured, Launch},
    platform::{Listener, program_name},
    settings::Settings,
};

struct Run<'a> {
    suite: &'a Suite,
    folder: &'a Folder,
    members: &'a [Member<'a>],
    /// The local address of each server that has a URL.
    urls: HashMap<&'a str, String>,
}

impl Suite {
    /// `more` goes on top of the suite's settings. `supervise` starts the tests and waits for them.
    pub(crate) async fn run(
        &self,
        more: &Settings,
        supervise: impl AsyncFnOnce(Command) -> anyhow::Result<Ending>,
    ) -> anyhow::Result<Report> {
        let folder = Folder::create()?;
        let settings = |name: Option<&str>| self.settings(name).resolve(None, more);
        let members = self
            .config
            .servers
            .iter()
            .map(|server| Member::new(server, settings(Some(&server.name)), &folder));
        let members = members.collect::<anyhow::Result<Vec<_>>>()?;
        let desk = Desk::default();
        let ending = Run::carry_out(self, &folder, &members, &desk, supervise).await;
        // A live server that fails at its start has had no message either, and its recording says why.
        if desk.troubles.borrow().is_empty() {
            members.iter().for_each(Member::discount_silence);
        }
        for member in members.iter().filter(|member| !member.is_reached.get()) {
            member.staging.iter().for_each(|staging| staging.discard());
        }
        Report::settle(&members, ending?, desk.troubles.take(), &settings(None))
    }
}

impl<'a> Run<'a> {
    async fn carry_out(
        suite: &'a Suite,
        folder: &'a Folder,
        members: &'a [Member<'a>],
        desk: &Desk,
        supervise: impl AsyncFnOnce(Command) -> anyhow::Result<Ending>,
    ) -> anyhow::Result<Ending> {
        let (mut run, mut doors) = (Self { suite, folder, members, urls: HashMap::new() }, Vec::new());
        for member in members {
            match (&member.server.launch, Candidate::of(member.server).and_then(Candidate::command_name)) {
                (Launch::Remote(remote), _) => {
                    let door = Door::open(member).await?;
                    run.urls.insert(&member.server.name, door.url(remote)?);
                    doors.push(door);
                }
                (_, command) => {
                    folder.add_stand_in(SERVERS, &member.server.stem())?;
                    command.map(|command| folder.add_stand_in(COMMANDS, command)).transpose()?;
                }
            }
        }
        let (config, hidden) = run.write_config()?;
        let command = run.test_command(&config)?;
        let listener = Listener::bind(folder.root()).context("cannot listen for stand-ins")?;
        let (project, is_over) = (env::current_dir()?, SetOnce::new());
        let test_args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let test_name = program_name(command.get_program().as_ref()).map(str::to_owned);
        let order = |invocation: Invocation| {
            let is_tests = invocation.args == test_args
                && matches!(&invocation.called, Called::Command(name) if Some(name) == test_name.as_ref());
            run.order(&Use { invocation: &invocation, project: &project, is_tests }, &hidden)
        };
        let tests = async {
            let ending = supervise(command).await;
            desk.close().await;
            _ = is_over.set(());
            ending
        };
        let doors = join_all(doors.into_iter().map(|door| door.serve(desk, &is_over)));
        tokio::select! {
            (ending, _) = async { tokio::join!(tests, doors) } => ending,
            Err(error) = desk.open(listener, order) => {
                Err(error).context("cannot listen for stand-ins")
            }
        }
    }

    /// Returns the path of the rewritten configuration, and the values that it leaves out.
    fn write_config(&self) -> anyhow::Result<(OsString, HashMap<String, String>)> {
        let target = |server: &Configured| {
            let stand_in =
                || folder::stand_in(self.folder.root(), SERVERS, &server.stem()).to_string_lossy().into();
            self.urls.get(&*server.name).cloned().unwrap_or_else(stand_in)
        };
        let copy = self.suite.config.copy(target, Redactor::new(self.suite.redaction()))?;
        Ok((self.folder.add_config(&self.suite.config.path, &copy.text)?.into(), copy.hidden))
    }

    fn test_command(&self, config: &OsString) -> anyhow::Result<Command> {
        let words = self.suite.tests.iter().map(|word| match word.to_str() {
            Some(word) => self.fill(word, &config.to_string_lossy()).map(OsString::from),
            None => Ok(word.clone()),
        });
        let words = words.collect::<anyhow::Result<Vec<_>>>()?;
        let (name, args) = words.split_first().context("give the test command after --")?;
        let environment = self.folder.environment()?;
        // The test command may itself be a server's.
        let path = environment.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path);
        let program = which::which_in(name, path, env::current_dir()?);
        let program = program
            .ok()
            .with_context(|| format!("cannot start `{}`: there is no such command", name.display()))?;
        let mut command = Command::new(program);
        command.args(args).envs(environment).env("MCPREEL_CONFIG", config);
        let mut variables = HashMap::new();
        for server in self.members.iter().map(|member| member.server) {
            let Some(url) = self.urls.get(&*server.name) else { continue };
            if let Some(twin) = variables.insert(server.url_variable(), &server.name) {
                let (twin, name) = (printable(twin), printable(&server.name));
                bail!("the servers `{twin}` and `{name}` would share {}; rename one", server.url_variable());
            }
            command.env(server.url_variable(), url);
        }
        Ok(command)
    }

    /// Replaces `{config}` and `{url:NAME}`.
    fn fill(&self, word: &str, config: &str) -> anyhow::Result<String> {
        let mut parts = word.split("{url:");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            filled += &match part.split_once('}') {
                // Such as an object in `node -e`.
                Some((name, _)) if name.starts_with([' ', '"', '\'', '`']) => format!("{{url:{part}"),
                None => format!("{{url:{part}"),
                Some((name, rest)) => {
                    self.suite.config.server(name)?;
                    let url = self
                        .urls
                        .get(name)
                        .with_context(|| format!("the server `{}` has no URL", printable(name)))?;
                    format!("{url}{rest}")
                }
            };
        }
        Ok(filled.replace("{config}", config))
    }

    fn member(&self, server: &Configured) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.server.name == server.name)
    }

    fn order(&self, used: &Use, hidden: &HashMap<String, String>) -> Order {
        let (servers, call) = (&self.suite.config.servers, used.invocation);
        match &identify(servers, used)[..] {
            [] => {
                // The test command is no attempt at a server, whatever its program.
                if let (Called::Command(command), false) = (&call.called, used.is_tests) {
                    self.members.iter().for_each(|member| member.note_other_use(command, &call.args));
                    for member in
                        bypassed(servers, command, used).iter().filter_map(|it| self.member(it.server))
                    {
                        member.note_bypass(command, &call.args);
                    }
                }
                Order::Pass
            }
            [one] => {
                let Some(member) = self.member(one.server) else {
                    return Order::Pass;
                };
                member.is_reached.set(true);
                match member.obstacle() {
                    Some(why) => Order::Refuse(format!("{}: {why}", printable(&one.server.name))),
                    None => Order::Serve(Box::new((member.assignment.clone(), one.launch(call, hidden)))),
                }
            }
            several => {
                let names: Vec<_> =
                    several.iter().map(|it| format!("`{}`", printable(&it.server.name))).collect();
                Order::Refuse(format!(
                    "a command could be {}; start each with its own cwd or env, or have the code read MCPREEL_CONFIG",
                    names.join(" or ")
                ))
            }
        }
    }
}
