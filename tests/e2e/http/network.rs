//! Proxies, and connections that die while they are idle.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use super::{wire::Mock, *};

/// Only a proxy can reach it, and the test plays that.
const FAR: &str = "http://far.invalid:81/mcp";

fn through(dir: &Dir, variable: &str, proxy: &str, url: &str) -> Process {
    let mut process = Process::start(dir.command(&["proxy", "--url", url]).env(variable, proxy));
    process.send(&call(1, "a"));
    process
}

#[test]
fn http_proxy_is_asked_for_the_whole_url_except_on_loopback() {
    let (dir, proxy, near) = (Dir::new(), Mock::start(), Mock::start());
    let process = through(&dir, "HTTP_PROXY", &format!("http://me:pw@{}", proxy.address), FAR);
    let asked = proxy.next();
    assert_eq!(asked.head.line, format!("POST {FAR} HTTP/1.1"));
    assert_eq!(asked.head.header("proxy-authorization"), Some("Basic bWU6cHc="));
    asked.answer(&[], text("far"));
    process.finish().exits(0).prints("far");

    let process = through(&dir, "HTTP_PROXY", &format!("http://{}", proxy.address), &near.url());
    near.next().answer(&[], text("near"));
    process.finish().exits(0).prints("near");

    let secure = format!("https://{}", proxy.address);
    through(&dir, "ALL_PROXY", &secure, FAR).finish().exits(2).says("ALL_PROXY an http:// or socks5:// URL");
}

#[test]
fn all_proxy_may_be_socks() {
    let (dir, mock, proxy) = (Dir::new(), Mock::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let process = through(&dir, "ALL_PROXY", &format!("socks5h://{}", proxy.local_addr().unwrap()), FAR);
    let mut client = proxy.accept().unwrap().0;
    let turns: [(&[u8], &[u8]); 2] =
        [(&[5, 1, 0], &[5, 0]), (b"\x05\x01\0\x03\x0bfar.invalid\0\x51", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])];
    for (expected, answer) in turns {
        let mut got = vec![0; expected.len()];
        client.read_exact(&mut got).unwrap();
        assert_eq!(got, expected);
        client.write_all(answer).unwrap();
    }
    let server = TcpStream::connect(&mock.address).unwrap();
    for (from, to) in [(&client, &server), (&server, &client)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
    }
    mock.next().answer(&[], text("far"));
    process.finish().exits(0).prints("far");
}

/// Answers a call and keeps its connection open. The mock reads no second request from it.
fn answer_and_keep(mut call: wire::Call) -> wire::Call {
    let body = result(call.json()["id"].clone(), json!({})).to_string();
    call.write(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()));
    call
}

#[test]
fn a_connection_that_is_reset_on_reuse_costs_one_call() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = dir.start(&["proxy", "--url", &mock.url()]);
    process.send(&call(0, "a"));
    mock.next().answer(&[], json!({}));
    process.receive();
    process.send(&call(1, "a"));
    process.send(&call(2, "a"));
    for mut kept in [mock.next(), mock.next()].map(answer_and_keep) {
        process.receive();
        thread::spawn(move || kept.stream.read(&mut [0]).map(|_| drop(kept)));
    }
    process.send(&call(3, "a"));
    assert!(process.receive()["error"].is_object());
    process.send(&call(4, "a"));
    mock.next().answer(&[], text("fresh"));
    assert_eq!(process.receive(), result(4, text("fresh")));
}

#[test]
fn a_connection_that_has_long_been_idle_is_not_trusted() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = dir.start(&["proxy", "--url", &mock.url()]);
    process.send(&call(1, "a"));
    let _deaf = answer_and_keep(mock.next());
    process.receive();
    thread::sleep(Duration::from_secs(4));
    process.send(&call(2, "a"));
    mock.next().answer(&[], text("fresh"));
    assert_eq!(process.receive(), result(2, text("fresh")));
}
