//! What each step does.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, Write},
    path::Path,
    process, thread,
    time::Duration,
};

use crate::{script::State, servers};

impl State {
    /// Returns the step's status.
    pub(crate) fn step(&mut self, words: &[&str]) -> io::Result<i32> {
        match words {
            // Input and output
            ["read"] => _ = read_line()?,
            ["read", name] => self.set(name, read_line()?.unwrap_or_default()),
            ["drain"] => _ = io::copy(&mut io::stdin(), &mut io::sink())?,
            ["cat"] => cat()?,
            ["say", text @ ..] => say(&text.join(" "))?,
            ["warn", text @ ..] => warn(&text.join(" "))?,
            ["send", file] => send(&fs::read(file)?)?,
            ["send-to-stderr", file] => io::stderr().write_all(&fs::read(file)?)?,

            // Files and variables
            ["append", file, text @ ..] => append(file, &text.join(" "))?,
            ["exists", file] => return Ok((!Path::new(file).exists()).into()),
            ["copy", from, to] => _ = fs::copy(from, to)?,
            ["cd", folder] => env::set_current_dir(folder)?,
            ["set", name, value] => self.set(name, value.to_string()),
            ["move-on-path", from, to] => self.move_on_path(from, to),

            // Endings
            ["true"] => {}
            ["false"] => return Ok(1),
            ["exit", status] => process::exit(status.parse().unwrap()),
            // Longer than any test waits, but not for ever, in case a failed test leaves it behind.
            ["hang"] => thread::sleep(Duration::from_secs(100)),

            // Servers, which go on until their input ends
            ["echo"] => servers::echo()?,
            ["backwards"] => servers::backwards(self.args[1].parse().unwrap())?,
            ["chat"] => servers::chat()?,
            ["chat-once", line] => servers::chat_once(line)?,
            ["versioned"] => servers::versioned()?,
            ["introduce"] => servers::introduce(&self.args[1..].join(" "))?,
            ["payments"] => servers::payments()?,

            // Clients
            ["call", tool, command @ ..] => return self.call(tool, command),
            ["works", tool, command @ ..] => return self.works(tool, command),
            ["feed", text, command @ ..] => return self.feed(text, command),
            ["converse", first, second, command @ ..] => return self.converse([first, second], command),
            ["leave", command @ ..] => self.leave(command)?,

            [file] if file.ends_with(".steps") => return self.run(&fs::read_to_string(file)?),
            command => return self.execute(command),
        }
        Ok(0)
    }

    fn set(&mut self, name: &str, value: String) {
        self.variables.insert(name.into(), value);
    }

    /// Takes one folder off the PATH, and adds another at its end.
    fn move_on_path(&mut self, from: &str, to: &str) {
        let path = self.variable("PATH");
        let folders = env::split_paths(&path).filter(|folder| folder != Path::new(from)).chain([to.into()]);
        self.set("PATH", env::join_paths(folders).unwrap().into_string().unwrap());
    }
}

/// The next line without its `\n`. A line that has none was cut off, and does not count.
pub(crate) fn read_line() -> io::Result<Option<String>> {
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line)?;
    Ok(line.strip_suffix(b"\n").map(|line| String::from_utf8_lossy(line).into_owned()))
}

pub(crate) fn send(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

pub(crate) fn say(line: &str) -> io::Result<()> {
    send(format!("{line}\n").as_bytes())
}

pub(crate) fn warn(line: &str) -> io::Result<()> {
    io::stderr().write_all(format!("{line}\n").as_bytes())
}

/// In one write, since several processes may share the file.
pub(crate) fn append(file: impl AsRef<Path>, line: &str) -> io::Result<()> {
    File::options().create(true).append(true).open(file)?.write_all(format!("{line}\n").as_bytes())
}

fn cat() -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    while let bytes @ [_, ..] = stdin.fill_buf()? {
        let count = bytes.len();
        send(bytes)?;
        stdin.consume(count);
    }
    Ok(())
}
