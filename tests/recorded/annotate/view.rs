//! The browser's view, in a terminal.

use super::sampled;
use crate::support::{ADIT, Tmux, require};

/// The address of the selected instruction, from the foot of the view.
fn whereabouts(screen: &str) -> &str {
    screen.lines().rev().find_map(|line| line.strip_prefix(" 0x")?.split(' ').next()).unwrap_or("")
}

#[test]
fn hot_instructions_are_visited_in_order() {
    require!("tmux", "objdump");
    let (binary, file) = sampled();
    let (work, tmux) =
        (super::work(&binary), Tmux::start(file.reader(ADIT, "annotate work"), (80, 24)));
    let is_at = |index: usize| {
        let address = format!("{:x}", work[index].address);
        tmux.wait_until(|screen| whereabouts(screen) == address)
    };
    assert!(is_at(12).contains("10 samples, 20.00% of cycles, in annotated [local period]"));
    for (key, index) in [("Tab", 2), ("Tab", 5), ("BTab", 2), ("H", 12)] {
        tmux.keys(key);
        is_at(index);
    }
    for (key, text) in [("b", "30.00"), ("p", "15.00"), ("t", "Period"), ("t", "Samples")] {
        tmux.keys(key);
        tmux.wait_for(text);
    }
    assert!(tmux.screen().contains("sum"));
    tmux.keys("s");
    tmux.wait_until(|screen| !screen.contains("sum"));
    for (width, height) in [(1, 1), (9, 4), (80, 24)] {
        tmux.resize(width, height);
        tmux.keys("Tab");
    }
    tmux.wait_for("Hot instruction");
    tmux.keys("q");
    assert_eq!(tmux.exit_code(), 0);
}

#[test]
fn jumps_and_calls_are_followed_from_a_row_and_back() {
    require!("tmux", "objdump");
    let (binary, file) = sampled();
    let (work, tmux) = (super::work(&binary), Tmux::start(file.reader(ADIT, "report"), (80, 24)));
    let is_at = |address: &str| tmux.wait_until(|it| whereabouts(it) == address);
    let seek = |text: &str| {
        tmux.keys("Home /");
        tmux.type_text(text);
        tmux.keys("Enter");
        let found = work.iter().find(|it| it.text.contains(text)).expect("objdump has it");
        is_at(&format!("{:x}", found.address));
        (format!("{:x}", found.address), found.text.split(' ').nth(1).expect("it has a target"))
    };
    tmux.wait_for("work");
    tmux.keys("Down a");
    tmux.wait_for("10 samples, 20.00%");
    for (text, there) in [("jne", "►"), ("strlen@plt", "0 samples, 0.00%")] {
        let (from, to) = seek(text);
        tmux.keys("Enter");
        assert!(is_at(to).contains(there));
        tmux.keys("Left");
        is_at(&from);
    }
    tmux.keys("<");
    tmux.wait_for("10 samples, 80.00%");
    tmux.keys("Left");
    tmux.wait_for("Symbol");
}
