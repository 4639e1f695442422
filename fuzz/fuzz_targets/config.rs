#![no_main]

use std::fs;

use mcpreel_harness::{
    Settings,
    config::{Config, Recorders},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    let written = |name: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    };
    _ = Settings::load(Some(&written("mcpreel.yaml")));
    // It would read whatever file the input names.
    if text.contains("envFile") || text.contains("{file:") {
        return;
    }
    for path in ["mcp.json", "config.toml", "config.yaml"].map(written) {
        let Some(config) = Config::read(&path).ok().filter(|it| it.recorders().is_empty()) else { continue };
        let args = vec!["record".to_owned(), "/c.jsonl".to_owned()];
        let recorder = |server| config.recorder(server, "/bin/mcpreel".into(), args.clone(), None);
        let servers = config.servers.iter().filter(|server| config.obstacle(server).is_none());
        let wanted: Recorders = servers.map(|server| (server.name.clone(), recorder(server))).collect();
        if wanted.is_empty() || config.rewrite(&wanted).and_then(|rewrite| rewrite.write()).is_err() {
            continue;
        }
        let wrapped = Config::read(&path).unwrap();
        assert!(wrapped.recorders().keys().eq(wanted.keys()));
        wrapped.rewrite(&Recorders::new()).unwrap().write().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
});
