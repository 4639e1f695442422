//! The player against a model of its promise: an answer recorded for that very request, or a miss.

use std::{collections::HashMap, sync::Arc};

use mcpreel_replay::{Fault, Stub};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::transcript::*;

/// A tool and its argument, from so few that they often recur.
fn calls() -> impl Strategy<Value = Vec<(u8, u8)>> {
    prop::collection::vec((0..3u8, 0..3u8), 0..20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_key_plays_its_own_queue_in_order(recorded in calls(), replayed in calls(), in_flight in 1..5usize) {
        let numbered: Vec<_> = recorded.iter().enumerate().collect();
        let (mut cassette, mut queues) = (String::new(), HashMap::<_, Vec<_>>::new());
        for window in numbered.chunks(in_flight) {
            for (id, key @ (tool, n)) in window {
                cassette += &format!("> {id} t{tool} {{\"n\":{n},\"s\":\"é\"}}\n");
                queues.entry(*key).or_default().push(*id);
            }
            window.iter().rev().for_each(|(id, _)| cassette += &format!("< {id} = {id}\n"));
        }
        let (mut replay, mut asked) = (Replay::new(&cassette), HashMap::<_, usize>::new());
        for key @ (tool, n) in &replayed {
            let heard = replay.step(&format!(r#"> "x" t{tool} {{"s":"\u00e9","n":{n}.0}}"#));
            let (queue, turn) = (queues.get(key).map_or(&[][..], Vec::as_slice), asked.entry(key).or_default());
            match queue.get(*turn).or(queue.last().filter(|_| queue.len() > 1)) {
                Some(answer) => prop_assert_eq!(heard, [format!(r#""x" = {answer}"#)]),
                None => prop_assert!(heard.len() == 1 && heard[0].contains(" miss "), "{:?}", heard),
            }
            *turn += 1;
        }
        let used: usize = asked.iter().map(|(key, &count)| count.min(queues.get(key).map_or(0, Vec::len))).sum();
        prop_assert_eq!(replay.play("").unused.len(), recorded.len() - used);
    }

    #[test]
    fn bound_values_may_be_renamed_in_any_way(uses in calls(), names in prop::collection::hash_set("[a-z0-9/ -]{1,12}", 3)) {
        let transcript = |names: &[String]| -> String {
            let step = |(id, (tool, n)): (usize, &(u8, u8))| {
                let name = &names[usize::from(*n)];
                format!("> {id} t{tool} {{\"id\":\"{name}\"}}\n< {id} = \"call {id} of <{name}>\"\n")
            };
            uses.iter().enumerate().map(step).collect()
        };
        let recorded = transcript(&["recorded-a", "recorded-b", "recorded-c"].map(String::from));
        let matching = mcpreel_replay::Matching { bind: paths(&["$.params.arguments.id"]), ..<_>::default() };
        let mut names = Vec::from_iter(names);
        names.sort();
        prop_assert!(Replay::of(tape(&recorded, matching)).play(&transcript(&names)).ok);
    }

    /// A stub is a pattern for its tool, what it wants of two arguments, and its `times`. More are added half-way.
    #[test]
    fn the_first_stub_that_fits_and_is_not_spent_answers(
        batches in prop::array::uniform2((prop::collection::vec((0..5usize, prop::option::of(0..3u8), prop::option::of(0..3u8), prop::option::of(1..3u64)), 0..12), calls())),
    ) {
        const TOOLS: [&str; 5] = ["t0", "t1", "t*", "*1", "?2"];
        let (mut replay, mut in_force) = (Replay::new(""), Vec::new());
        for (batch, (stubs, asked)) in batches.into_iter().enumerate() {
            let (mut added, mut models) = (Vec::new(), Vec::new());
            for (number, (tool, n, item, times)) in stubs.into_iter().enumerate() {
                let (name, mut arguments) = (batch * 100 + number, json!({"all": true}));
                if let Some(n) = n {
                    arguments["in"] = json!({"n": n});
                }
                if let Some(item) = item {
                    arguments["list"] = json!([item]);
                }
                let written = json!({"tool": TOOLS[tool], "arguments": arguments, "times": times, "result": {"by": name}});
                added.push(Arc::new(Stub::new(serde_json::from_value(written).unwrap(), &name.to_string()).unwrap()));
                models.push((name, TOOLS[tool], n, item, times.unwrap_or(u64::MAX)));
            }
            replay.ledger.add_stubs(&added);
            in_force.splice(..0, models);
            for (tool, n) in asked {
                let heard = replay.step(&format!(r#"> 1 t{tool} {{"list":[{tool}.0],"in":{{"more":1,"n":{n}}},"all":true}}"#));
                let winner = in_force.iter_mut().find(|(_, glob, own, item, left)| {
                    *left > 0 && mcpreel_replay::fits_glob(glob, &format!("t{tool}")) && own.is_none_or(|own| own == n) && item.is_none_or(|item| item == tool)
                });
                match winner {
                    Some((name, .., left)) => {
                        *left -= 1;
                        prop_assert_eq!(heard, [format!(r#"1 = {{"by":{name}}}"#)]);
                    }
                    None => prop_assert!(heard.len() == 1 && heard[0].contains(" miss "), "{:?}", heard),
                }
            }
        }
    }

    #[test]
    fn texts_around_one_variable_are_told_apart_in_any_order(
        texts in prop::collection::btree_set(("(a{70})?[ab]{0,2}", "[ab/]{0,3}(b{70})?"), 1..12).prop_map(Vec::from_iter),
        order in Just(Vec::from_iter(0..12usize)).prop_shuffle(),
    ) {
        let call = |folder: &str, id: usize| {
            let (before, after) = &texts[id];
            format!("> {id} read {{\"path\":\"{before}{folder}{after}\"}}\n< {id} = {id}\n")
        };
        let open = |folder: &str| format!("> 99 open {{\"path\":\"{folder}\"}}\n< 99 = 0\n");
        let recorded = open("{{var:DIR}}") + &String::from_iter((0..texts.len()).map(|id| call("{{var:DIR}}", id)));
        let asked = open("/srv/x") + &String::from_iter(order.into_iter().filter(|id| *id < texts.len()).map(|id| call("/srv/x", id)));
        prop_assert!(play(&recorded, &asked).ok);
    }

    #[test]
    fn luck_does_not_depend_on_other_requests((requests, shuffled) in calls().prop_flat_map(|calls| (Just(calls.clone()), Just(calls).prop_shuffle())), seed: u64) {
        let hits = |requests: &[(u8, u8)]| {
            let (mut replay, mut hits) = (Replay::new("").with_faults(&["hang,p=0.5"], seed), HashMap::<_, Vec<_>>::new());
            for key @ (tool, n) in requests {
                hits.entry(*key).or_default().push(replay.step(&format!("> 1 t{tool} {{\"n\":{n}}}")).is_empty());
            }
            hits
        };
        prop_assert_eq!(hits(&requests), hits(&shuffled));
    }

    #[test]
    fn a_fault_is_taken_or_refused_with_a_reason(spec in r#"(delay|patch|error|noise|drip|hang)(=?(1s|\$\.a|-1|'|"|\[|é|\.\.|,set=|,p=|,tool=|,remove)){0,4}"#) {
        if let Err(error) = spec.parse::<Fault>() {
            let naming = format!("the fault `{spec}` is wrong: ");
            prop_assert!(error.to_string().strip_prefix(&naming).is_some_and(|why| !why.is_empty()));
        }
    }
}
