//! Generated sessions, recorded through the binary, against a model of what replay may answer.

use std::collections::{HashMap, HashSet};

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// What a request carries, whatever its value is in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Argument {
    Plain(u8),
    /// Under a secret's name, but too plain to be hidden.
    NoPassword,
    Password(u8),
    /// Inside a longer text.
    UrlPassword(u8),
    /// A file in the folder that `--var` names, so many levels down.
    File(u8),
}

type Request = (u8, Argument);

/// The values of one run.
struct Values(&'static str);

impl Values {
    fn password(&self, number: u8) -> String {
        format!("{}Zq9xW7vK{number}", self.0)
    }

    fn arguments(&self, argument: Argument) -> Value {
        match argument {
            Argument::Plain(number) => json!({"q": number}),
            Argument::NoPassword => json!({"password": "none"}),
            Argument::Password(number) => json!({"password": self.password(number)}),
            Argument::UrlPassword(number) => json!({"q": format!("db://ada:{}@host", self.password(number))}),
            Argument::File(depth) => {
                json!({"q": format!("/{}{}/a.txt", self.0, "/docs".repeat(depth.into()))})
            }
        }
    }

    fn line(&self, id: usize, (tool, argument): Request) -> String {
        lines(&[call(id, &format!("t{tool}"), self.arguments(argument))])
    }
}

fn request() -> impl Strategy<Value = Request> {
    let argument = prop_oneof![
        (0..2u8).prop_map(Argument::Plain),
        Just(Argument::NoPassword),
        (0..2u8).prop_map(Argument::Password),
        (0..2u8).prop_map(Argument::UrlPassword),
        (0..3u8).prop_map(Argument::File),
    ];
    (0..3u8, argument)
}

/// Records the sessions, with `in_flight` requests at a time. Returns the numbers of each request's answers.
fn record(dir: &Dir, sessions: &[Vec<Request>], in_flight: usize) -> HashMap<Request, Vec<u64>> {
    let (values, mut queues) = (Values("old"), HashMap::<_, Vec<_>>::new());
    for (requests, first) in sessions.iter().zip((0..).step_by(100)) {
        // The names do not depend on the order in which the passwords come.
        let vars = format!(
            "--var DIR=/old --var password={} --var password_2={}",
            values.password(0),
            values.password(1)
        );
        let mut client = dir.start(&words(&format!("record out/c.jsonl {vars} -- peer backwards {first}")));
        for group in requests.chunks(in_flight) {
            client.write(
                group.iter().zip(1..).map(|(request, id)| values.line(id, *request)).collect::<String>()
                    + "go\n",
            );
            for _ in group {
                client.receive();
            }
        }
        client.finish().exits(0);
        for (request, number) in requests.iter().zip(first + 1..) {
            queues.entry(*request).or_default().push(number);
        }
    }
    dir.assert_nowhere_in("out", "Zq9xW7vK");
    queues
}

/// The number of each answer, or `None` for a miss. An answer must echo this run's values.
fn replay(dir: &Dir, flags: &str, requests: &[Request]) -> Vec<Option<u64>> {
    let values = Values("new");
    let input: String = requests.iter().zip(1..).map(|(request, id)| values.line(id, *request)).collect();
    let replayed = dir.pipe(&words(&format!("replay out/c.jsonl {flags}")), input);
    let answers = replayed.messages();
    assert_eq!(answers.len(), requests.len());
    let number = |(answer, (_, argument)): (&Value, &Request)| {
        let result = answer.get("result")?;
        assert_eq!(result["echo"], values.arguments(*argument));
        result["n"].as_u64()
    };
    let numbers: Vec<_> = answers.iter().zip(requests).map(number).collect();
    assert_eq!(replayed.code, Some(numbers.contains(&None).into()), "{}", replayed.stderr);
    numbers
}

/// The model: each request has a queue, whose last answer repeats if it was recorded more than once.
fn expected(queues: &HashMap<Request, Vec<u64>>, requests: &[Request]) -> Vec<Option<u64>> {
    let mut turns = HashMap::<_, usize>::new();
    let answer = |request: &Request| {
        let (queue, turn) = (queues.get(request)?, turns.entry(*request).or_default());
        *turn += 1;
        queue.get(*turn - 1).or(queue.last().filter(|_| queue.len() > 1)).copied()
    };
    requests.iter().map(answer).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..ProptestConfig::default() })]

    #[test]
    fn replay_gives_what_the_model_allows(
        sessions in prop::collection::vec(prop::collection::vec(request(), 1..12), 1..4),
        in_flight in 1..4usize,
        picks in prop::collection::vec(any::<prop::sample::Index>(), 0..16),
        changed in prop::collection::vec(request(), 0..8),
    ) {
        let (dir, values) = (Dir::new(), Values("new"));
        let queues = record(&dir, &sessions, in_flight);
        let given = format!("--var DIR=/new --var password={} --var password_2={}", values.password(0), values.password(1));
        let same = sessions.concat();
        let answers = replay(&dir, &format!("{given} --strict"), &same);
        prop_assert!(!answers.contains(&None));
        prop_assert_eq!(answers, expected(&queues, &same));

        // Some are dropped, some repeated, all reordered, and some were never recorded.
        let picked: Vec<_> = picks.iter().map(|pick| *pick.get(&same)).collect();
        let mixed = [picked.clone(), changed].concat();
        prop_assert_eq!(replay(&dir, &given, &mixed), expected(&queues, &mixed));

        // With no value given, replay must learn them, and may give a miss where it cannot.
        let mut played = HashSet::new();
        for (request, answer) in picked.iter().zip(replay(&dir, "", &picked)) {
            let Some(answer) = answer else { continue };
            prop_assert!(queues[request].contains(&answer), "{:?} got {}", request, answer);
            prop_assert!(played.insert(answer) || queues[request].len() > 1);
        }
    }

    #[test]
    fn one_password_and_one_folder_need_no_flag(
        requests in prop::collection::vec(request(), 1..16),
        in_flight in 1..4usize,
    ) {
        let one_of_each = |(tool, argument): Request| match argument {
            Argument::Password(_) => (tool, Argument::Password(0)),
            Argument::UrlPassword(_) => (tool, Argument::UrlPassword(0)),
            other => (tool, other),
        };
        // The top file fits in one way only, and so shows the folder.
        let requests: Vec<_> = [(0, Argument::File(0))].into_iter().chain(requests.into_iter().map(one_of_each)).collect();
        let dir = Dir::new();
        let queues = record(&dir, std::slice::from_ref(&requests), in_flight);
        prop_assert_eq!(replay(&dir, "--strict", &requests), expected(&queues, &requests));
    }
}
