//! TLS, with a certificate made here, and a proxy that tunnels it.

use std::{net::TcpStream, sync::Arc, thread};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{ConfigBuilder, ServerConfig, WantsVerifier, pki_types::PrivateKeyDer},
};

use super::{wire::Mock, *};

/// A replay behind TLS, whose certificate is in `cert.pem`.
struct Secure {
    dir: Dir,
    port: u16,
    _replay: Listening,
}

impl Secure {
    fn start() -> Self {
        let dir = Dir::new();
        dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("secure"))]);
        let replay = Listening::start(&dir, "replay c.jsonl");
        let made = rcgen::generate_simple_self_signed(["localhost".into(), "far.invalid".into()]).unwrap();
        dir.write("cert.pem", made.cert.pem());
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let config = builder().with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, plain) = (listener.local_addr().unwrap().port(), replay.address.clone());
        listener.set_nonblocking(true).unwrap();
        let terminate = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                let (accepting, plain) = (acceptor.accept(stream), plain.clone());
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(
                        &mut accepting.await?,
                        &mut tokio::net::TcpStream::connect(plain).await?,
                    )
                    .await
                });
            }
        };
        thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(terminate)
        });
        Self { dir, port, _replay: replay }
    }

    fn call(&self, url: &str, flags: &[&str], environment: &[(&str, &str)]) -> Finished {
        let url = url.replace("PORT", &self.port.to_string());
        let mut command = self.dir.command(&[&["proxy", "--url", &url], flags].concat());
        let mut process = Process::start(command.envs(environment.iter().copied()));
        process.write(format!("{}\n{}\n", initialize(), call(1, "a")));
        process.finish()
    }
}

#[allow(deprecated, reason = "ring is the provider that the product has")]
fn builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap()
}

const TRUST: [&str; 2] = ["--ca-cert", "cert.pem"];

#[test]
fn each_transport_works_with_a_trusted_certificate() {
    let server = Secure::start();
    for url in ["https://localhost:PORT/mcp", "https://localhost:PORT/sse", "wss://localhost:PORT/mcp"] {
        server.call(url, &TRUST, &[]).exits(0).prints("secure");
    }
    server
        .call("https://localhost:PORT/mcp", &[], &[("SSL_CERT_FILE", "cert.pem")])
        .exits(0)
        .prints("secure");
}

#[test]
fn a_bad_certificate_is_named_with_its_address() {
    let server = Secure::start();
    let address = format!("localhost:{}", server.port);
    server.call("https://localhost:PORT/mcp", &[], &[]).exits(2).says(&address).says("--ca-cert");
    server.call("wss://127.0.0.1:PORT/mcp", &TRUST, &[]).exits(2).says("not valid for name");
}

/// Plays a proxy that is asked for `target`, and finds that at `port`.
fn tunnel(mut asked: wire::Call, target: &str, port: u16) {
    assert_eq!(asked.head.line, format!("CONNECT {target} HTTP/1.1"));
    asked.write("HTTP/1.1 200 OK\r\n\r\n");
    let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| std::io::copy(&mut &server, &mut &asked.stream));
        _ = std::io::copy(&mut &asked.stream, &mut &server);
    });
}

#[test]
fn a_redirect_to_the_same_host_with_tls_is_followed() {
    let (server, proxy) = (Secure::start(), Mock::start());
    let (through, port) = (format!("http://{}", proxy.address), server.port);
    // The listener behind TLS takes only a name of loopback.
    let flags = [&TRUST[..], &["--header", "Host: localhost"]].concat();
    let mut command =
        server.dir.command(&[&["proxy", "--url", "http://far.invalid/old"], &flags[..]].concat());
    let mut process = Process::start(command.env("ALL_PROXY", through));
    let moved = [("location", "https://far.invalid/mcp")];
    process.send(&initialize());
    proxy.next().reply(308, &moved, "");
    let asked = proxy.next();
    thread::spawn(move || tunnel(asked, "far.invalid:443", port));
    assert!(process.receive()["result"].is_object());
    process.send(&call(1, "a"));
    proxy.next().reply(308, &moved, "");
    assert_eq!(process.receive(), result(1, text("secure")));
}

#[test]
fn https_proxy_is_used_unless_no_proxy_says_not() {
    let (server, proxy) = (Secure::start(), Mock::start());
    let (url, port) = ("wss://localhost:PORT/mcp", server.port);
    let (_held, dead) = wire::unused_address();
    let through = format!("http://{}", proxy.address);
    thread::spawn(move || tunnel(proxy.next(), &format!("localhost:{port}"), port));
    server.call(url, &TRUST, &[("HTTPS_PROXY", &through)]).exits(0).prints("secure");
    server.call(url, &TRUST, &[("HTTPS_PROXY", &dead)]).exits(2).says("through the proxy").says(&dead);
    server.call(url, &TRUST, &[("HTTPS_PROXY", &dead), ("NO_PROXY", "localhost")]).exits(0).prints("secure");
}

#[test]
fn a_run_trusts_the_certificate_that_it_is_given() {
    let Secure { dir, port, _replay } = Secure::start();
    let config = json!({"mcpServers": {"api": {"url": format!("https://localhost:{port}/mcp")}}});
    dir.write("mcp.json", config.to_string());
    let script = format!("feed '{}\n{}' mcpreel proxy --url $MCPREEL_URL_API", initialize(), call(1, "a"));
    let run = ["run", "--config", "mcp.json", "--cassettes", "tapes", "--record", "all"];
    dir.run(&[&run[..], &["--ca-cert", "none.pem", "--", "peer", "true"]].concat())
        .exits(2)
        .says("cannot read none.pem");
    dir.run(&[&run[..], &TRUST, &["--", "peer", &script]].concat()).exits(0).prints("secure");
}
