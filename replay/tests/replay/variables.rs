//! Placeholders and bound values.

use mcpreel_replay::Matching;

use crate::transcript::*;

fn given(cassette: &str, vars: &[&str]) -> Replay {
    Replay::of(tape(
        cassette,
        Matching { vars: vars.iter().map(|var| var.parse().unwrap()).collect(), ..Matching::default() },
    ))
}

fn bound(cassette: &str, path: &str) -> Replay {
    Replay::of(tape(cassette, Matching { bind: paths(&[path]), ..Matching::default() }))
}

const KEYED: &str = r#"
    > 1 login {"key":"{{secret:KEY}}"}
    < 1 = {"hello":"{{secret:KEY}}","token":"{{issued:token}}","env":"{{secret:OTHER}}"}
    > 2 fetch {"url":"https://h/?k={{secret:KEY}}&t={{issued:token}}"}
    < 2 = "fetched""#;

#[test]
fn a_secret_takes_any_value_once_and_an_issued_one_only_its_placeholder() {
    play(
        KEYED,
        r#"
        > 1 login {"key":"a b"}
        < 1 = {"hello":"a b","token":"{{issued:token}}","env":"{{secret:OTHER}}"}
        > 2 fetch {"url":"https://h/?k=c&t={{issued:token}}"}
        < 2 miss different_params
        > 3 fetch {"url":"https://h/?k=a%20b&t=guess"}
        < 3 miss different_params
        > 4 fetch {"url":"https://h/?k=a%20b&t={{issued:token}}"}
        < 4 = "fetched""#,
    );
}

#[test]
fn an_issued_placeholder_may_come_back_encoded_in_a_url() {
    play(
        KEYED,
        r#"
        > 1 fetch {"url":"https://h/?k=a&t=%7B%7Bissued%3Atoken%7D%7D"}
        < 1 = "fetched""#,
    );
}

#[test]
fn a_given_value_is_the_only_one_that_matches() {
    given(KEYED, &["KEY=right", "OTHER=o"]).play(
        r#"
        > 1 login {"key":"wrong"}
        < 1 miss different_params
        > 2 login {"key":"right"}
        < 2 = {"hello":"right","token":"{{issued:token}}","env":"o"}"#,
    );
}

#[test]
fn recordings_that_differ_only_in_a_secret_are_ambiguous_if_their_answers_differ() {
    let logins = |second: &str| {
        format!(
            r#"
        > 1 login {{"password":"{{{{secret:password}}}}"}}
        < 1 = "in"
        > 2 login {{"password":"{{{{secret:password_2}}}}"}}
        < 2 = "{second}""#
        )
    };
    play(&logins("out"), "> 1 login {\"password\":\"x\"}\n< 1 miss ambiguous_secret");
    play(&logins("in"), "> 1 login {\"password\":\"x\"}\n< 1 = \"in\"");
    given(&logins("out"), &["password=good"]).play("> 1 login {\"password\":\"x\"}\n< 1 = \"out\"");
}

#[test]
fn one_name_in_two_sessions_may_hide_a_good_and_a_bad_password() {
    let cassette = r#"
        {"mcpreel":1,"session":"a"}
        > 1 login {"password":"{{secret:password}}"}
        < 1 = {"isError":false}
        {"mcpreel":1,"session":"b"}
        > 1 login {"password":"{{secret:password}}"}
        < 1 = {"isError":true}"#;
    play(cassette, "> 1 login {\"password\":\"x\"}\n< 1 miss ambiguous_secret");
}

#[test]
fn one_value_serves_the_sessions_of_a_process_per_call() {
    let cassette = r#"
        {"mcpreel":1,"session":"a"}
        > 1 a {"key":"{{secret:KEY}}"}
        < 1 = "a"
        {"mcpreel":1,"session":"b"}
        > 1 b {"key":"{{secret:KEY}}"}
        < 1 = "b""#;
    play(
        cassette,
        r#"
        > 1 a {"key":"dummy"}
        < 1 = "a"
        > 2 b {"key":"dummy"}
        < 2 = "b""#,
    );
}

#[test]
fn a_short_bound_value_is_echoed_only_under_its_own_key() {
    let cassette = r#"
        > 1 put {"seq":1,"count":1}
        < 1 = {"seq":1,"count":1,"text":"1 of 1"}"#;
    bound(cassette, "$.params.arguments.seq").play(
        r#"
        > 1 put {"seq":5,"count":2}
        < 1 miss different_params
        > 1 put {"seq":5,"count":1}
        < 1 = {"seq":5,"count":1,"text":"1 of 1"}"#,
    );
}

#[test]
fn a_bound_value_leaves_the_envelope_alone() {
    let cassette = r#"
        > 1 put {"id":1} with {"_meta":{"progressToken":1}}
        < 1 elicitation/create {}
        < - notifications/cancelled {"requestId":1}
        < 1 = {"id":1}"#;
    bound(cassette, "$.params.arguments.id").play(
        r#"
        > 7 put {"id":5}
        < 1 elicitation/create {}
        < - notifications/cancelled {"requestId":1}
        < 7 = {"id":5}"#,
    );
}

#[test]
fn a_reply_of_the_client_may_hold_variables() {
    let cassette = r#"
        > 1 scan
        < 0 roots/list
        > 0 = {"roots":[{"uri":"file://{{var:DIR}}"}]}
        < 1 = "{{var:DIR}}/a.txt""#;
    let transcript = r#"
        > 1 scan
        < 0 roots/list
        > 0 = {"roots":[{"uri":"file:///new"}]}
        < 1 = "/new/a.txt""#;
    play(cassette, transcript);
    given(cassette, &["DIR=/new"]).play(transcript);
}

#[test]
fn inside_a_text_a_secret_takes_one_word() {
    let write = |content: &str| format!("> 1 write {{\"content\":\"API_KEY={content}\\n\"}}\n");
    let cassette = write("{{secret:API_KEY_2}}") + "< 1 = {}";
    play(&cassette, &(write("other") + "< 1 = {}"));
    let missed = play(&cassette, &(write("other\\nDROP=all") + "< 1 miss different_params"));
    assert!(missed.misses[0].message.contains("--keep API_KEY."), "{}", missed.misses[0].message);
}

#[test]
fn a_miss_at_a_bound_path_explains_the_rule() {
    let cassette = "> 1 a {\"t\":100}\n< 1 = {}\n> 2 b {\"t\":100}\n< 2 = {}";
    let transcript = "> 1 a {\"t\":200}\n< 1 = {}\n> 2 b {\"t\":201}\n< 2 miss different_params";
    let message = &bound(cassette, "$..t").play(transcript).misses[0].message;
    assert!(message.contains("equal again") && !message.contains("use --bind"), "{message}");
}

#[test]
fn a_request_with_a_recording_of_its_own_never_takes_a_variables() {
    for own in [r#""""#, r#""none""#] {
        let login = format!("> 1 login {{\"user\":\"{{{{var:USER}}}}\",\"password\":{own}}}\n");
        let cassette = login.clone()
            + "< 1 = \"denied\"\n> 2 login {\"user\":\"{{var:USER}}\",\"password\":\"{{secret:password}}\"}\n< 2 = \"in\"";
        let login = login.replace("{{var:USER}}", "ada");
        play(&cassette, &format!("{login}< 1 = \"denied\"\n{login}< 1 miss used_up"));
    }
}

#[test]
fn a_variable_stands_for_text_that_is_not_empty() {
    let cassette = |stored: &str| format!("> 1 login {{\"password\":\"{stored}\"}}\n< 1 = \"in\"");
    for live in ["null", r#""""#, r#"{"a":1}"#, "[]", "true"] {
        let missed = format!("> 1 login {{\"password\":{live}}}\n< 1 miss different_params");
        play(&cassette("{{secret:password}}"), &missed);
        play(&cassette("{{var:DIR}}"), &missed);
        bound(&cassette("made-up-value"), "$..password").play(&missed);
    }
    let object = "> 1 login {\"password\":{\"a\":1}}\n< 1 = \"in\"";
    play(&cassette("{{secret:password.json}}"), object);
    Replay::of(tape(
        &cassette("{{secret:password}}"),
        Matching { redact: paths(&["$..password"]), ..<_>::default() },
    ))
    .play(object);
}

#[test]
fn answers_that_differ_in_any_way_are_ambiguous_across_sessions() {
    let cassette = |name: &str| {
        let login = format!("> 1 login {{\"password\":\"{{{{secret:{name}}}}}\"}}");
        format!(
            "{{\"mcpreel\":1,\"session\":\"a\"}}\n{login}\n< 1 = {{\"success\":true}}\n{{\"mcpreel\":1,\"session\":\"b\"}}\n{login}\n< 1 = {{\"success\":false}}"
        )
    };
    for name in ["password", "API_KEY"] {
        play(&cassette(name), "> 1 login {\"password\":\"bad\"}\n< 1 miss ambiguous_secret");
    }
}

#[test]
fn a_value_that_was_only_guessed_decides_nothing() {
    let cassette = r#"
        > 1 login {"key":"{{secret:key}}"}
        < 1 = "hello {{secret:key}}"
        > 2 login {"key":"{{secret:key_2}}"}
        < 2 = "hello {{secret:key_2}}"
        > 3 role {"key":"{{secret:key}}"}
        < 3 = "admin"
        > 4 role {"key":"{{secret:key_2}}"}
        < 4 = "guest""#;
    play(
        cassette,
        "> 1 login {\"key\":\"b\"}\n< 1 = \"hello b\"\n> 2 role {\"key\":\"b\"}\n< 2 miss ambiguous_secret",
    );
}

#[test]
fn a_variable_is_not_learnt_from_a_request_that_fits_in_two_ways() {
    let cassette = r#"
        > 1 read {"path":"{{var:DIR}}/README.md"}
        < 1 = "top"
        > 2 read {"path":"{{var:DIR}}/docs/README.md"}
        < 2 = "docs"
        > 3 copy {"path":"{{var:FROM}}/{{var:NAME}}"}
        < 3 = "{{var:NAME}}""#;
    let transcript = r#"
        > 1 read {"path":"/new/docs/README.md"}
        < 1 miss ambiguous_variable
        > 2 read {"path":"/new/README.md"}
        < 2 = "top"
        > 3 read {"path":"/new/docs/README.md"}
        < 3 = "docs"
        > 4 copy {"path":"a/b/c"}
        < 4 miss different_params
        > 5 copy {"path":"a/b"}
        < 5 = "b""#;
    assert!(play(cassette, transcript).misses[0].message.contains("--var DIR=VALUE"));
}

#[test]
fn a_named_variable_has_one_value_in_all_sessions() {
    let session = |name| {
        format!(
            "{{\"mcpreel\":1,\"session\":\"{name}\"}}\n> 1 list {{\"dir\":\"{{{{var:DIR}}}}\"}}\n< 1 = \"{name}\"\n"
        )
    };
    let transcript = r#"
        > 1 list {"dir":"/new"}
        < 1 = "a"
        > 2 list {"dir":"/etc"}
        < 2 miss different_params
        > 3 list {"dir":"/new"}
        < 3 = "b""#;
    play(&(session("a") + &session("b")), transcript);
}

#[test]
fn a_bound_value_is_new_only_where_its_path_points() {
    for [one, two] in [["1", "2"], [r#""recorded-id""#, r#""another-id""#]] {
        let get = |id: &str| format!("> 2 get_user {{\"user\":{{\"id\":{id}}}}}\n");
        let cassette = format!("> 1 create {{\"id\":{one}}}\n< 1 = {{}}\n{}< 2 = \"ada\"", get(one));
        let replay = || bound(&cassette, "$.params.arguments.id");
        replay().play(&(get(two) + "< 2 miss different_params\n" + &get(one) + "< 2 = \"ada\""));
        replay().play(&format!("> 1 create {{\"id\":{two}}}\n< 1 = {{}}\n{}< 2 = \"ada\"", get(two)));
    }
}

#[test]
fn the_tokens_of_two_logins_are_told_apart() {
    let session = |user: &str| {
        format!(
            "{{\"mcpreel\":1,\"session\":\"{user}\"}}\n> 1 login {{\"user\":\"{user}\"}}\n< 1 = \"{{{{issued:token}}}}\"\n\
             > 2 me {{\"token\":\"{{{{issued:token}}}}\"}}\n< 2 = \"{user}\"\n"
        )
    };
    let transcript = r#"
        > 1 login {"user":"bob"}
        < 1 = "{{issued:token.2}}"
        > 2 login {"user":"ada"}
        < 2 = "{{issued:token}}"
        > 3 me {"token":"{{issued:token.2}}"}
        < 3 = "bob"
        > 4 me {"token":"{{issued:token}}"}
        < 4 = "ada""#;
    play(&(session("ada") + &session("bob")), transcript);
}

#[test]
fn a_value_that_the_client_sent_before_the_server_showed_it_to_be_a_secret_is_the_clients() {
    let cassette = "> 1 say {\"t\":\"{{issued:token}}\"}\n< 1 = {\"token\":\"{{issued:token}}\"}";
    play(cassette, "> 1 say {\"t\":\"mine\"}\n< 1 = {\"token\":\"mine\"}");
}

#[test]
fn sessions_that_share_their_names_share_their_secrets() {
    let cassette = r#"
        {"mcpreel":1,"session":"a"}
        > 1 now {"token":"{{secret:token}}"}
        < 1 = 1
        {"mcpreel":1,"session":"b","secrets_as":"a"}
        > 1 now {"token":"{{secret:token}}"}
        < 1 = 2"#;
    play(cassette, "> 1 now {\"token\":\"t\"}\n< 1 = 1\n> 2 now {\"token\":\"t\"}\n< 2 = 2");
}

#[test]
fn a_secret_with_spaces_matches_as_far_as_its_field_goes() {
    let write = |content: &str| format!("> 1 write {}\n", serde_json::json!({"content": content}));
    let key = "-----BEGIN PRIVATE KEY-----\nMIIB\n-----END PRIVATE KEY-----";
    for (context, value) in
        [("Password=@;a=b", "two words"), ("<p>@</p>", "a b"), ("f('@')", "a \"b"), ("@\n", key)]
    {
        let cassette = write(&context.replace('@', "{{secret:password}}")) + "< 1 = {}";
        play(&cassette, &(write(&context.replace('@', value)) + "< 1 = {}"));
    }
    let cassette = write("run --password {{secret:password}}") + "< 1 = {}";
    play(&cassette, &(write("run --password a --force") + "< 1 miss different_params"));
}

#[test]
fn bound_values_find_their_own_answers_in_any_order() {
    let calls = |tool: &'static str| {
        (1..=3).map(move |n| format!("> {n} {tool} {{\"id\":\"recorded-{n}\"}}\n< {n} = {n}\n"))
    };
    let cassette: String = calls("make").chain(calls("poll")).chain(calls("poll")).collect();
    bound(&cassette, "$.params.arguments.id").play(
        r#"
        > 1 make {"id":"a b"}
        < 1 = 1
        > 2 make {"id":"c"}
        < 2 = 2
        > 3 poll {"id":"c"}
        < 3 = 2
        > 4 poll {"id":"c"}
        < 4 = 2
        > 5 poll {"id":"c"}
        < 5 = 2
        > 6 poll {"id":"a%20b"}
        < 6 = 1
        > 7 poll {"id":"d"}
        < 7 = 3
        > 8 poll {"id":"e"}
        < 8 miss different_params
        > 9 make {"id":"c"}
        < 9 miss used_up"#,
    );
}

#[test]
fn secrets_are_told_apart_by_order_only_if_all_their_answers_are_alike() {
    let login = |n, echoed| {
        format!("> {n} login {{\"key\":\"{{{{secret:K{n}}}}}\"}}\n< {n} = \"{{{{secret:K{echoed}}}}}\"\n")
    };
    play(
        &[login(1, 1), login(2, 2), login(3, 3)].concat(),
        r#"
        > 1 login {"key":"a"}
        < 1 = "a"
        > 2 login {"key":"b"}
        < 2 = "b""#,
    );
    play(
        &[login(1, 1), login(2, 2), login(3, 1), login(4, 2)].concat(),
        r#"
        > 1 login {"key":"a"}
        < 1 miss ambiguous_secret"#,
    );
}

#[test]
fn the_rows_of_one_request_keep_equal_values_equal_and_others_apart() {
    let cassette = r#"
        > 1 add {"rows":[{"id":"first-id"},{"id":"other-id"},{"id":"first-id"}]}
        < 1 = ["other-id","first-id"]"#;
    bound(cassette, "$..id").play(
        r#"
        > 1 add {"rows":[{"id":"a"},{"id":"a"},{"id":"a"}]}
        < 1 miss different_params
        > 2 add {"rows":[{"id":"a"},{"id":"b"},{"id":"c"}]}
        < 2 miss different_params
        > 3 add {"rows":[{"id":"a"},{"id":"b"},{"id":"a"}]}
        < 3 = ["b","a"]"#,
    );
}

#[test]
fn a_path_below_a_variable_matches_with_the_separators_of_either_system() {
    let unix = r#"
        > 1 read {"path":"{{var:DIR}}/a b/c.txt","text":"x/y"}
        < 1 = "read""#;
    given(unix, &[r"DIR=C:\Users\me\work", r"HOME=C:\Users\me"]).play(
        r#"
        > 1 read {"path":"C:\\Users\\me\\work\\a b\\c.txt","text":"x\\y"}
        < 1 miss different_params
        > 2 read {"path":"C:\\Users\\me\\work\\a b\\c.txt","text":"x/y"}
        < 2 = "read""#,
    );
    let windows = r#"
        > 1 open {"path":"{{var:TMP}}"}
        < 1 = "opened"
        > 2 read {"path":"{{var:DIR}}\\a\\c.txt","to":"{{var:TMP}}\\d"}
        < 2 = "read""#;
    given(windows, &["DIR=/work"]).play(
        r#"
        > 1 open {"path":"/tmp/t"}
        < 1 = "opened"
        > 2 read {"path":"/work/a/c.txt","to":"/tmp/t/d"}
        < 2 = "read""#,
    );
}
