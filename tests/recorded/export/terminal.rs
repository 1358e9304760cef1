//! The flame graph in the browser.

use super::usual;
use crate::Recorded;
use crate::support::{ADIT, Tmux, require};

#[test]
fn the_browser_moves_zooms_searches_and_inverts_a_flame_graph_without_colours() {
    require!("tmux");
    let file = usual();
    let mut report = file.reader(ADIT, "report --symfs . --kallsyms kallsyms");
    report.env("NO_COLOR", "1");
    let tmux = Tmux::start(report, (80, 24));
    tmux.wait_for("sys_read");
    let frames = |all: &[(&str, usize)]| {
        String::from_iter(all.iter().map(|(name, cells)| format!("[{name:─<0$}]", cells - 2)))
    };
    let screen = tmux.keys("g").wait_for("100.00%  self 0.00%  all");
    let expected = [
        frames(&[("all", 80)]),
        frames(&[("main", 64), ("worker", 16)]),
        frames(&[("parse", 36), ("render", 28), ("flush", 16)]),
        frames(&[("copy", 24), ("sys_read", 12), ("copy", 20)]),
    ];
    assert!(screen.contains(&expected.join("\n")), "{screen}");

    tmux.keys("Down Down Right").wait_for("35.00%  self 10.00%  render");
    tmux.keys("Right").wait_for("20.00%  self 20.00%  flush");
    let zoomed = tmux.keys("Left Left Enter").wait_for(&frames(&[("copy", 53), ("sys_read", 27)]));
    assert!(!zoomed.contains("render"), "{zoomed}");
    let found = tmux.keys("/").type_text("cop").keys("Enter").wait_for("cop: 55.00%");
    assert!(found.contains("30.00%  self 30.00%  copy"), "{found}");
    assert!(tmux.keys("n").wait_for("25.00%  self 25.00%  copy").contains("[render"));
    tmux.keys("i").wait_for(&frames(&[
        ("copy", 44),
        ("flush", 16),
        ("sys_read", 12),
        ("render", 8),
    ]));
    tmux.keys("Tab").wait_for(&frames(&[("grow", 80)]));
    tmux.resize(40, 10).wait_for(&frames(&[("grow", 40)]));
    assert_eq!(tmux.keys("Q").exit_code(), 0);
}

#[test]
fn a_frame_leads_to_the_source_of_its_function() {
    require!("tmux", "perf");
    let file = Recorded::busy("-g");
    let tmux = Tmux::start(file.reader(ADIT, "report"), (80, 24));
    tmux.wait_for("heavy");
    tmux.keys("g").wait_for("100.00%  self");
    tmux.keys("/").type_text("light").keys("Enter").wait_for("light: ");
    tmux.keys("a").wait_for("i < 100000");
}
