//! Downloads from Debian's debuginfod server, and from servers that misbehave, all on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use crate::support::{Adit, Process, Program, command, require, wait_until};
use crate::workshop::{AMOUNT, Workshop, assert_has_dwarf};

/// A stripped `orders`, whose debug file is in `served`.
fn stripped() -> Workshop {
    let shop = Workshop::with(Program::new("orders"));
    shop.strip("orders");
    shop.put(shop.path("orders.debug"), "served/orders.debug");
    shop.remove("orders.debug");
    shop
}

/// `orders`, with an environment that has adit ask `urls` and cache in `cache/debuginfod_client`.
fn orders(shop: &Workshop, urls: &str) -> Command {
    let mut orders = shop.command("orders");
    orders.env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_CACHE_PATH", "");
    orders.env("HOME", shop.path("")).env("XDG_CACHE_HOME", shop.path("cache"));
    orders.env("NO_PROXY", "*").env("no_proxy", "*");
    orders
}

fn cache_entry(shop: &Workshop) -> String {
    format!("cache/debuginfod_client/{}/debuginfo", shop.build_id("orders"))
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
    let url = format!("http://{}", listener.local_addr().expect("it is bound"));
    (listener, url)
}

/// A server that gives every request the same answer. Returns its URL and the paths asked for.
fn mock(status: &str, length: usize, body: &[u8]) -> (String, Receiver<String>) {
    let answer =
        [format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body]
            .concat();
    let ((listener, url), (asked, paths)) = (listen(), mpsc::channel());
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let _ = asked.send(head.concat().split(' ').nth(1).unwrap_or_default().to_owned());
            let _ = stream.write_all(&answer);
            open.push(stream);
        }
    });
    (url, paths)
}

/// Debian's server, once it has indexed `orders`. It cannot be told to listen on loopback only, so
/// the calling thread and its children first move to a network of their own.
fn serve(shop: &Workshop) -> (Process, &'static str) {
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNET).expect("root may");
    shop.run("ip link set lo up");
    let mut server = command("debuginfod", &["-p", "8002", "-d", ":memory:", "-F"]);
    server.arg(shop.path("served")).env_remove("DEBUGINFOD_URLS");
    let server = Process::spawn(server);
    await_index(&shop.build_id("orders"));
    (server, "http://127.0.0.1:8002/")
}

fn await_index(build_id: &str) {
    let request = format!("GET /buildid/{build_id}/debuginfo HTTP/1.0\r\n\r\n");
    let status = || {
        let mut stream = TcpStream::connect("127.0.0.1:8002").ok()?;
        stream.write_all(request.as_bytes()).ok()?;
        BufReader::new(stream).lines().next()?.ok()
    };
    wait_until("the file is served", || status().is_some_and(|line| line.contains(" 200 ")));
}

#[test]
fn a_debug_file_is_downloaded_once_into_the_standard_cache() {
    require!("debuginfod", "ip", "objcopy");
    let shop = stripped();
    let (server, url) = serve(&shop);
    let (without, _) = mock("404 Not Found", 0, &[]);
    assert_has_dwarf(&[], orders(&shop, &format!("{without} {url}")));
    shop.run(&format!("cmp served/orders.debug {}", cache_entry(&shop)));

    drop(server);
    assert_has_dwarf(&[], orders(&shop, url));
    let mut elsewhere = orders(&shop, url);
    elsewhere.env("DEBUGINFOD_CACHE_PATH", shop.path("other"));
    Adit::trace([AMOUNT])
        .output(elsewhere)
        .assert_exit(1)
        .assert_mentions(&[url.trim_matches('/')]);
}

#[test]
fn the_shared_file_of_dwz_is_downloaded_too() {
    require!("debuginfod", "dwz", "ip", "objcopy");
    let shop = Workshop::with(Program::new("orders"));
    shop.put(Program::new("orders").flags(&["-O1"]).build(), "sibling");
    shop.run("dwz -m common.debug orders sibling");
    shop.strip("orders");
    shop.run("mkdir served");
    shop.run("mv common.debug orders.debug served");
    let (_server, url) = serve(&shop);
    await_index(&shop.build_id("served/common.debug"));
    assert_has_dwarf(&[], orders(&shop, url));
}

#[test]
fn only_what_is_needed_is_asked_for_and_a_miss_is_remembered() {
    require!("objcopy");
    let (url, asked) = mock("404 Not Found", 0, &[]);
    let whole = Workshop::with(Program::new("orders"));
    assert_has_dwarf(&[], orders(&whole, &url));
    assert_eq!(asked.try_iter().count(), 0);

    let shop = stripped();
    for _ in 0..2 {
        let adit = Adit::trace([AMOUNT]).option("-x", shop.path("orders"));
        adit.output(orders(&shop, &url)).assert_exit(1);
    }
    let path = format!("/buildid/{}/debuginfo", shop.build_id("orders"));
    assert_eq!(Vec::from_iter(asked.try_iter()), [path]);
}

#[test]
fn a_bad_answer_is_reported_and_not_cached() {
    require!("objcopy");
    let shop = stripped();
    let other = fs::read(Program::new("orders").flags(&["-O0"]).build()).unwrap();
    let (_mute, mute_url) = listen();
    for (url, complaint) in [
        (mock("200 OK", other.len(), &other).0, "another build"),
        (mock("200 OK", 5, b"hello").0, "not a whole ELF file"),
        (mock("503 Busy", 0, &[]).0, "503"),
        (mock("200 OK", other.len(), &other[..100]).0, "sent nothing for 1s"),
        (mute_url, "sent nothing for 1s"),
        ("/no/url".into(), "from /no/url"),
    ] {
        let mut orders = orders(&shop, &url);
        orders.env("DEBUGINFOD_TIMEOUT", "1");
        let output = Adit::trace([AMOUNT]).option("-x", shop.path("orders")).output(orders);
        output.assert_exit(1).assert_mentions(&[complaint]);
        let entry = shop.path(cache_entry(&shop));
        assert_eq!(fs::read_dir(entry.with_file_name("")).unwrap().count(), 0);
    }
}
