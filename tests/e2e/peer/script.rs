//! The syntax of a script, which is a small part of the shell's.
//!
//! - A step is a list of words. Single quotes keep text as it is.
//! - `;` or a new line leads to the next step. `&&` does so only after a success, `||` only after a failure.
//! - `&` lets the steps since the last `;` go on beside the rest. The script waits for them at its end.
//! - `$NAME` is a variable, of the script or of the environment. `$0`, `$1` and so on are the arguments, and
//!   the word `$@` is all from `$1` on. `$?` is the last status, and `$$` the process id.
//!
//! The status of a script is that of its last step.

use std::{collections::HashMap, env, io, process, thread};

#[derive(Clone)]
pub(crate) struct State {
    pub(crate) args: Vec<String>,
    pub(crate) variables: HashMap<String, String>,
    status: i32,
}

impl State {
    pub(crate) fn new(args: Vec<String>) -> Self {
        Self { args, variables: HashMap::new(), status: 0 }
    }

    pub(crate) fn run(&mut self, script: &str) -> io::Result<i32> {
        let mut beside = Vec::new();
        for chain in tokens(script).split_inclusive(|token| [";", "&"].contains(&token.as_str())) {
            if chain.last().is_some_and(|end| end == "&") {
                let (mut state, chain) = (self.clone(), chain.to_vec());
                beside.push(thread::spawn(move || state.run_chain(&chain)));
            } else {
                self.run_chain(chain)?;
            }
        }
        for chain in beside {
            chain.join().unwrap()?;
        }
        Ok(self.status)
    }

    fn run_chain(&mut self, chain: &[String]) -> io::Result<()> {
        let is_operator = |token: &String| [";", "&", "&&", "||"].contains(&token.as_str());
        let mut is_due = true;
        for step in chain.split_inclusive(is_operator) {
            let words = step.iter().filter(|token| !is_operator(token)).flat_map(|word| self.expand(word));
            let words: Vec<_> = words.collect();
            if is_due && !words.is_empty() {
                self.status = self.step(&Vec::from_iter(words.iter().map(String::as_str)))?;
            }
            is_due = step.last().is_some_and(|operator| operator == "&&") == (self.status == 0);
        }
        Ok(())
    }

    fn expand(&self, word: &str) -> Vec<String> {
        if word == "$@" {
            return self.args[1..].to_vec();
        }
        let parts = word.split('\'').zip([false, true].into_iter().cycle());
        vec![parts.map(|(part, is_quoted)| if is_quoted { part.into() } else { self.fill(part) }).collect()]
    }

    fn fill(&self, text: &str) -> String {
        let Some((before, rest)) = text.split_once('$') else { return text.into() };
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (name, after) = rest.split_at(length.max(1));
        format!("{before}{}{}", self.variable(name), self.fill(after))
    }

    pub(crate) fn variable(&self, name: &str) -> String {
        match (name, name.parse::<usize>()) {
            ("?", _) => self.status.to_string(),
            ("$", _) => process::id().to_string(),
            (_, Ok(number)) => self.args.get(number).cloned().unwrap_or_default(),
            _ => self.variables.get(name).cloned().or_else(|| env::var(name).ok()).unwrap_or_default(),
        }
    }
}

/// The operators, and the words with their quotes still on.
fn tokens(script: &str) -> Vec<String> {
    let (mut tokens, mut is_quoted) = (vec![String::new()], false);
    for c in script.chars() {
        is_quoted ^= c == '\'';
        match c {
            ';' | '\n' if !is_quoted => tokens.extend([";".into(), String::new()]),
            ' ' if !is_quoted => tokens.push(String::new()),
            _ => tokens.last_mut().unwrap().push(c),
        }
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}
