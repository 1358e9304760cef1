//! Flame graphs, as a picture and in a browser.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Shop, usual};
use crate::Recorded;
use crate::support::{require, stdout_of};

const HOSTILE: &[u8] = b"</script><b>]]>&lt\"'\x1b[31m\xff\xef\xbf\xbf";
const SHOWN: &str = "</script><b>]]>&lt\"'\\u{1b}[31m\u{fffd}\u{fffd}";

/// Opens the graphs in frames, uses them, and leaves what it has seen as the page's text.
const PAGE: &str = r##"<!doctype html>
<iframe src="one.svg" width="1032" height="400"></iframe>
<iframe src="change.svg" width="1032" height="400"></iframe>
<script>
onload = () => {
  let graph = frames[0].document;
  const all = (selector) => [...graph.querySelectorAll(selector)];
  const width = (label) => Math.round((+label.previousSibling.getAttribute("width") + 1) / 10);
  const boxes = () => all("#frames text").map((label) => `${label.textContent} ${width(label)}`);
  const label = (name) => all("#frames text").find((it) => it.textContent === name);
  const mouse = (type, element) => {
    const { x, y } = element.getBoundingClientRect(), at = { clientX: x + 3, clientY: y + 5 };
    graph.elementFromPoint(x + 3, y + 5).dispatchEvent(new MouseEvent(type, { bubbles: true, ...at }));
  };
  const tip = (name) => (mouse("mousemove", label(name)), graph.getElementById("tip").textContent);
  const search = (text) => {
    Object.assign(graph.getElementById("search"), { value: text }).dispatchEvent(new Event("input"));
    return [graph.getElementById("matched").textContent, all(".found").length];
  };
  const seen = { markup: all("b, parsererror").length, first: boxes(), tip: tip("render") };
  seen.searches = ["copy", "^(par|cop)", "<\/script><b>]]>", "Copy", "("].map(search);
  mouse("click", label("parse"));
  seen.zoomed = boxes();
  graph.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  seen.reset = boxes().length;
  mouse("click", graph.getElementById("invert"));
  seen.inverted = boxes().slice(0, 3);
  graph = frames[1].document;
  const fill = (name) => label(name).previousSibling.getAttribute("fill");
  seen.change = [boxes(), tip("old"), ["same", "old", "new"].map(fill)];
  document.body.textContent = `@@${encodeURIComponent(JSON.stringify(seen))}@@`;
};
</script>"##;

fn in_browser(file: &Recorded) -> Value {
    let page = file.put("page.html", PAGE);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                 --disable-background-networking --disable-component-update \
                 --user-data-dir=browser --allow-file-access-from-files --dump-dom";
    let mut chromium = file.tool("chromium", flags);
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    let dom = stdout_of(chromium.arg(format!("file://{}", page.display())));
    let mut parts = dom.split("@@").nth(1).unwrap_or_default().split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (code, rest) in parts.map(|part| part.split_at(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(rest.bytes()));
    }
    serde_json::from_slice(&bytes).unwrap_or_else(|_| panic!("the page failed:\n{dom}"))
}

#[test]
fn a_browser_zooms_searches_inverts_and_compares_and_any_name_stays_text() {
    require!("chromium");
    let mut shop = Shop::new();
    shop.add("main;parse;copy", 24).add("main;parse;sys_read", 8).add("main;render;copy", 20);
    let file = shop.add("main;render", 8).add(HOSTILE, 40).save();
    file.export("-o one.svg --no-comm --title </text><b>");
    file.put("before", "same 6\nold 4\n");
    file.put("after", "same 600\nnew 400\n");
    file.attempt("export before after -o change.svg").assert_exit(0);

    let hostile = format!("{SHOWN} 40");
    let expected = json!({
        "markup": 0,
        "first": [
            "all 100", "main 60", "parse 32", "copy 24", "sys_read 8", "render 28", "copy 20", hostile,
        ],
        "tip": "renderTotal: 28.00% (28 cycles:P)\nSelf: 8.00% (8 cycles:P)",
        "searches": [
            ["44.00% matched", 2], ["52.00% matched", 3], ["40.00% matched", 1],
            ["0.00% matched", 0], ["0.00% matched", 0],
        ],
        "zoomed": ["main 100", "all 100", "parse 100", "copy 75", "sys_read 25"],
        "reset": 8,
        "inverted": ["all 100", "copy 44", "parse 24"],
        "change": [
            ["all 100", "same 60", "new 20", "old 20"],
            "oldTotal: 40.00% (4 samples) → 0.00% (0 samples)\n\
             Self: 40.00% (4 samples) → 0.00% (0 samples)",
            ["#e4e2df", "#559fee", "#f2665c"],
        ],
    });
    assert_eq!(in_browser(&file), expected);
}

#[test]
fn without_a_script_each_frame_is_as_wide_as_its_share_and_below_its_caller() {
    let svg = usual().export("--format svg");
    let frames = svg.split("<g id=\"frames\">\n").nth(1).unwrap().lines();
    let frames = frames.take_while(|line| *line != "</g>").map(|line| {
        let number = |at| line.split('"').nth(at).unwrap().parse::<f64>().unwrap();
        let name = line.trim_end_matches("</text>").rsplit('>').next().unwrap();
        let [start, width] = [number(1) - 16.0, number(5) + 1.0].map(|it| (it / 11.68).round());
        format!("{} {name} {start}+{width}", (number(3) - 68.0) / 18.0)
    });
    let expected = "0 all 0+100, 1 shop 0+80, 2 main 0+80, 3 parse 0+45, 4 copy 0+30, \
                    4 sys_read 30+15, 3 render 45+35, 4 copy 45+25, \
                    1 db writer 80+20, 2 worker 80+20, 3 flush 80+20";
    assert_eq!(Vec::from_iter(frames).join(", "), expected);
}

#[test]
fn a_large_profile_makes_a_small_file() {
    let (mut random, mut text) = (Rng::with_seed(1), String::new());
    for _ in 0..20_000 {
        let path = (1..12).map(|depth| format!("function_{}", random.u32(..depth * depth)));
        text += &format!("{} {}\n", Vec::from_iter(path).join(";"), random.u32(1..100));
    }
    let file = Recorded::of_bytes(text.as_bytes());
    file.export("-o large.svg");
    let len = fs::metadata(file.folder.path().join("large.svg")).unwrap().len();
    assert!(len < text.len() as u64 / 2, "{len} bytes of {}", text.len());
}
