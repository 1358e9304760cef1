//! Rows, trees, the menu, and what narrows or reorders them.

use std::collections::BTreeMap;

use super::{assert_lines, browse, saved, shop};
use crate::report_graphs::record;
use crate::support::require;

#[test]
fn trees_open_a_level_at_a_time_toward_callees_or_callers() {
    require!("tmux");
    let file = saved(&shop());
    let tmux = browse(&file, "-s symbol --percent-limit 10");
    tmux.keys("/ m a i Enter + Down Down +");
    let main = "▾ 75.00% 0.00% [k] main";
    let render = ["35.00% └▾ render", "21.00% ├─ lex", "14.00% └─ send"];
    assert_lines(&tmux, &[&[main, "40.00% ├▸ parse"], &render[..]].concat());
    tmux.keys("Down Left Left Left Left");
    assert_lines(&tmux, &["▸ 75.00% 0.00% [k] main"]);

    tmux.keys("/ l e x Enter x e");
    let callers = ["30.00% ├▾ parse", "30.00% │ main", "21.00% └▾ render", "21.00% main"];
    assert_lines(&tmux, &[&["▾ 51.00% 51.00% [k] lex"], &callers[..]].concat());
    tmux.wait_for("▸ callers");
    tmux.keys("/ z z Enter").wait_for("No row has `zz`");
}

#[test]
fn the_menu_names_the_line_and_offers_what_its_state_allows() {
    require!("tmux");
    let file = saved(&shop());
    let tmux = browse(&file, "");
    let menu = tmux.keys("Enter").wait_for("Sort by other keys");
    for item in ["+  Expand main", "a  Annotate main", "t  Zoom into command shop", "E  Expand all"]
    {
        assert!(menu.contains(item) && !menu.contains("Collapse main"), "{menu}");
    }
    let menu = tmux.keys("Enter m").wait_for("+  Collapse main");
    assert!(menu.contains("C  Collapse all") && !menu.contains("Expand main"), "{menu}");
    tmux.keys("Escape Down Right").wait_for("+  Expand parse");
    tmux.keys("t").wait_for("› command shop");
    tmux.keys("m").wait_for("t  Zoom out of command shop");
    tmux.keys("q ?").wait_for("Zoom into the kernel");
    tmux.keys("NPage").wait_for("Switch to the next event");
}

#[test]
fn zooms_keep_the_shares_of_rows_until_those_are_made_relative() {
    require!("tmux");
    let file = saved(&shop());
    let tmux = browse(&file, "-s pid,dso");
    let kernel =
        ["▸ 75.00% 75.00% 7:shop [kernel.kallsyms]", "▸ 20.00% 20.00% 8:cron [kernel.kallsyms]"];
    let all = [kernel[0], "▸ 25.00% 5.00% 8:cron libz.so", kernel[1]];
    assert_lines(&tmux, &all);
    assert_lines(
        tmux.keys("Down t"),
        &["▸ 25.00% 5.00% libz.so", "▸ 20.00% 20.00% [kernel.kallsyms]"],
    );
    assert_lines(
        tmux.keys("F"),
        &["▸ 100.00% 20.00% libz.so", "▸ 80.00% 80.00% [kernel.kallsyms]"],
    );
    assert_lines(tmux.keys("F Escape"), &all);
    assert_lines(tmux.keys("Home Down d"), &["▸ 25.00% 5.00% 8:cron"]);
    tmux.wait_for("perf.data › libz.so");
    assert_lines(tmux.keys("d k"), &kernel);
}

#[test]
fn rows_are_sorted_again_and_a_bad_key_is_shown_in_a_box() {
    require!("tmux");
    let file = saved(&shop());
    let tmux = browse(&file, "--no-children -n -g none");
    tmux.keys("o").type_text("pid").keys("Enter");
    assert_lines(&tmux, &["75.00% 75 7:shop", "25.00% 25 8:cron"]);
    // This one takes a second reading.
    tmux.keys("o").type_text(",cpu").keys("Enter");
    assert_lines(&tmux, &["75.00% 75 7:shop 000", "25.00% 25 8:cron 000"]);
    tmux.keys("o").type_text("nonsense").keys("Enter").wait_for("unknown --sort key `nonsense`");
    assert_lines(tmux.keys("Escape Tab"), &["100.00% 4 7:shop 000"]);
    tmux.wait_for("4 samples of faults (2/2)");
    assert_lines(tmux.keys("BTab L 3 0 Enter"), &["75.00% 75 7:shop 000"]);
}

#[test]
fn hierarchies_groups_and_filters_carry_over() {
    require!("tmux");
    let file = saved(&shop());
    let tmux = browse(&file, "--hierarchy -s comm,symbol -g none");
    assert_lines(&tmux, &["75.00% ▸ shop", "25.00% ▸ cron"]);
    let shop = ["75.00% ▾ shop", "51.00% [k] lex", "14.00% [k] send", "10.00% [k] parse"];
    assert_lines(tmux.keys("+"), &[&shop[..], &["25.00% ▸ cron"]].concat());
    tmux.keys("/ s e n Enter");
    assert_lines(&tmux, &[shop[0], shop[2], "25.00% ▾ cron", "20.00% [k] send"]);

    let tmux = browse(&file, "--group --no-children -g none -c shop -s comm,symbol");
    let rows = ["51.00% 0.00% [k] lex", "14.00% 100.00% [k] send", "10.00% 0.00% [k] parse"];
    assert_lines(&tmux, &rows);
    assert_lines(tmux.keys("1"), &[rows[1], rows[0], rows[2]]);
}

#[test]
fn the_first_calls_of_each_tree_are_those_of_random_recursive_stacks() {
    require!("tmux");
    let (file, stacks) = record(11, 500);
    let tmux = browse(&file, "-s symbol -g graph,0,period");
    for (number, keys) in ["E P", "x P"].into_iter().enumerate() {
        let mut expected = BTreeMap::<(&str, &str), u64>::new();
        for (stack, period) in &stacks {
            let mut stack = stack.clone();
            if number == 0 {
                stack.reverse();
            }
            for at in (1..stack.len()).filter(|&at| !stack[..at - 1].contains(&stack[at - 1])) {
                *expected.entry((stack[at - 1], stack[at])).or_default() += period;
            }
        }
        let name = format!("perf.hist.{number}");
        tmux.keys(keys).wait_for(&format!("Wrote {name}"));
        let text = std::fs::read_to_string(file.folder.path().join(name)).unwrap();
        let column = |line: &str| line.chars().position(|c| "├└".contains(c));
        let (first, mut row, mut found) = (text.lines().find_map(column), "", BTreeMap::new());
        for line in text.lines().skip(1) {
            let function = line.rsplit(' ').next().unwrap();
            if line.contains("[k]") {
                row = function;
            } else if column(line) == first {
                let period = line.split_whitespace().find_map(|word| word.parse::<u64>().ok());
                found.insert((row, function), period.unwrap());
            }
        }
        assert_eq!(found, expected, "{text}");
    }
}
