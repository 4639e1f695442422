//! One cassette serves clients of every revision, and their habits are no misses.

use crate::transcript::*;

const HANDSHAKE: &str = r#"
    > 0 initialize {"protocolVersion":"2025-11-25","capabilities":{"sampling":{}},"clientInfo":{"name":"old"}}
    < 0 = {"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}
    > - notifications/initialized
    > 1 get
    < - notifications/message {"level":"info"}
    < 1 = {"content":[]}
    > 2 prompts/list
    < 2 = {"prompts":[]}
    > 3 resources/read {"uri":"gone"}
    < 3 ! -32002
    > 4 write
    < 0 sampling/createMessage {}
    > 0 = {}
    < 4 = {}"#;

const STATELESS: &str = r#"
    > 1 server/discover {"_meta":{MODERN}}
    < 1 = {"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"instructions":"Hi","_meta":{"~/serverInfo":{"name":"s"}}}
    > 2 prompts/list {"_meta":{MODERN}}
    < 2 = {"prompts":[],"resultType":"complete","ttlMs":5,"cacheScope":"public"}
    > 3 book with {"_meta":{MODERN}}
    < 3 = {"resultType":"input_required"}
    > 4 build with {"_meta":{MODERN}}
    < 4 = {"resultType":"task","taskId":"t"}"#;

#[test]
fn a_probe_at_a_handshake_cassette_is_refused_so_that_the_client_falls_back() {
    let verdict = play(
        HANDSHAKE,
        r#"
        > 1 server/discover {"_meta":{MODERN}}
        < 1 ! -32601
        > 2 initialize {"protocolVersion":"2026-07-28","capabilities":{},"clientInfo":{"name":"new"}}
        < 2 = {"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}"#,
    );
    assert!(verdict.misses.is_empty() && verdict.synthesised.is_empty());
}

#[test]
fn an_older_client_is_offered_its_own_revision() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        play(
            HANDSHAKE,
            &format!(
                r#"
            > 0 initialize {{"protocolVersion":"{revision}"}}
            < 0 = {{"protocolVersion":"{revision}","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"s"}}}}"#
            ),
        );
    }
}

#[test]
fn a_client_that_will_not_fall_back_gets_the_stateless_envelope() {
    play(
        HANDSHAKE,
        r#"
        > 1 get with {"_meta":{MODERN}}
        < 1 = {"content":[],"resultType":"complete"}
        > 2 prompts/list {"_meta":{MODERN}}
        < 2 = {"prompts":[],"resultType":"complete","ttlMs":0,"cacheScope":"private"}
        > 3 resources/read {"uri":"gone","_meta":{MODERN}}
        < 3 ! -32602
        > 4 write with {"_meta":{MODERN}}
        < 4 miss cannot_cross"#,
    );
}

#[test]
fn a_stateless_client_gets_the_logs_that_it_asks_for() {
    play(
        HANDSHAKE,
        r#"
        > 1 get with {"_meta":{MODERN,"~/logLevel":"debug"}}
        < - notifications/message {"level":"info"}
        < 1 = {"content":[],"resultType":"complete"}"#,
    );
    play(
        HANDSHAKE,
        r#"
        > 1 get with {"_meta":{MODERN,"~/logLevel":"error"}}
        < 1 = {"content":[],"resultType":"complete"}"#,
    );
}

#[test]
fn a_client_is_asked_only_what_it_has_declared() {
    let verdict = play(
        HANDSHAKE,
        r#"
        > 0 initialize {"protocolVersion":"2025-11-25","capabilities":{}}
        < 0 = {"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}
        > 1 write
        < 1 miss cannot_cross"#,
    );
    assert!(verdict.misses[0].message.contains("sampling/createMessage, and this client did not declare"));
}

#[test]
fn a_stateless_cassette_gives_a_handshake_and_the_older_envelope() {
    let verdict = play(
        STATELESS,
        r#"
        > 0 initialize {"protocolVersion":"2025-06-18","capabilities":{}}
        < 0 = {"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s"},"instructions":"Hi"}
        > - notifications/initialized
        > 1 prompts/list
        < 1 = {"prompts":[]}
        > 2 book
        < 2 miss cannot_cross
        > 3 build
        < 3 miss cannot_cross"#,
    );
    assert_eq!(verdict.synthesised[0].method, "initialize");
    assert!(play(STATELESS, STATELESS).ok);
}

#[test]
fn discovery_is_made_up_for_a_stateless_cassette_that_lacks_it() {
    let cassette = r#"
        > 1 get with {"_meta":{MODERN}}
        < 1 = {"_meta":{"~/serverInfo":{"name":"s"}}}"#;
    play(
        cassette,
        r#"
        > 0 server/discover {"_meta":{MODERN}}
        < 0 = {"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"_meta":{"~/serverInfo":{"name":"s"}},"resultType":"complete","ttlMs":0,"cacheScope":"private"}"#,
    );
}

#[test]
fn an_opening_that_failed_for_one_client_does_not_lock_out_another() {
    let cassette = r#"
        > 1 server/discover {"_meta":{MODERN}} | {"http":{}}
        < 1 ! -32000 | {"http":{"status":400,"body":"Missing session ID"}}"#
        .to_owned()
        + HANDSHAKE;
    play(
        &cassette,
        r#"
        > 1 server/discover {"_meta":{MODERN,"~/clientCapabilities":{}}}
        < 1 ! -32601"#,
    );
}

#[test]
fn a_recording_that_can_cross_is_preferred_to_one_that_cannot() {
    let cassette = HANDSHAKE.to_owned()
        + r#"
        {"mcpreel":1,"session":"second"}
        > 0 initialize {"protocolVersion":"2025-06-18","capabilities":{}}
        < 0 = {"protocolVersion":"2025-06-18"}
        > 1 write
        < 1 = {"by":"itself"}"#;
    play(
        &cassette,
        r#"
        > 1 write with {"_meta":{MODERN}}
        < 1 = {"by":"itself","resultType":"complete"}"#,
    );
}

#[test]
fn habits_are_no_misses_and_use_nothing_up() {
    let verdict = play(
        "> 1 get\n< 1 = {}",
        r#"
        > 1 ping
        < 1 = {}
        > 2 logging/setLevel {"level":"debug"}
        < 2 = {}
        > - notifications/roots/list_changed
        > - notifications/cancelled {"requestId":99}
        > 99 = {}
        > 3 get
        < 3 = {}"#,
    );
    assert!(verdict.ok);
}

#[test]
fn a_listing_is_made_up_only_after_a_call() {
    let verdict = play(
        "> 1 get\n< 1 = {}",
        r#"
        > 1 tools/list
        < 1 miss unknown_method
        > 2 get
        < 2 = {}
        > 3 tools/list
        < 3 = {"tools":[{"name":"get","inputSchema":{"type":"object"}}]}"#,
    );
    assert_eq!(verdict.synthesised[0].method, "tools/list");
}
