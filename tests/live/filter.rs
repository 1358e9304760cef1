//! The language of `--if`, over the six rows of `filter.c`.

use crate::support::{Adit, Summary, Worker, catalog, command, require, stdout_of};

const ROWS: usize = 6;

#[track_caller]
fn assert_selects(condition: &str, rows: &[i64]) {
    let trace = Adit::trace(["visit id", "--if", condition]).run(command(catalog::filter(), &[]));
    assert_eq!(trace.numbers("id"), rows, "--if '{condition}'");
    assert_eq!((trace.summary.hits, trace.summary.filtered), (ROWS, ROWS - rows.len()));
}

/// Each condition of the topic must select the rows that it is true of when compiled as C.
#[track_caller]
fn assert_agrees_with_c(topic: &str) {
    let verdicts = stdout_of(&mut command(catalog::filter(), &[topic]));
    assert!(!verdicts.is_empty(), "filter.c has no topic `{topic}`");
    for line in verdicts.lines() {
        let (condition, rows) = line.split_once('\t').expect("a condition, then its rows");
        let rows: Vec<_> = rows.split_whitespace().map(|id| id.parse().expect("a row")).collect();
        assert!((1..ROWS).contains(&rows.len()), "`{condition}` tells no rows apart");
        assert_selects(condition, &rows);
    }
}

#[test]
fn operators_compute_what_they_do_in_c() {
    require!();
    assert_agrees_with_c("operators");
}

#[test]
fn operators_bind_as_they_do_in_c() {
    require!();
    assert_agrees_with_c("precedence");
}

#[test]
fn widths_and_signs_convert_as_they_do_in_c() {
    require!();
    assert_agrees_with_c("signedness");
}

#[test]
fn a_null_check_guards_what_follows_it() {
    require!();
    assert_agrees_with_c("short-circuit");
}

#[test]
fn enumerators_are_known_by_name() {
    require!();
    assert_agrees_with_c("enumerators");
}

#[test]
fn strings_are_equal_only_as_a_whole() {
    require!();
    assert_selects(r#"r->name == "alpha""#, &[0]);
    assert_selects(r#"r->name != "alphabet" && r->name != """#, &[0, 2, 4, 5]);
}

#[test]
fn globs_match_the_whole_string() {
    require!();
    assert_selects(r#"r->name ~ "alpha*""#, &[0, 1]);
    assert_selects(r#"r->name ~ "*alpha""#, &[0, 4]);
    assert_selects(r#"r->name ~ "*bet*""#, &[1, 2]);
    assert_selects(r#"r->name ~ "?a*a" || r->name ~ "bet""#, &[5]);
}

#[test]
fn a_hit_whose_filter_cannot_be_evaluated_is_filtered() {
    require!();
    // Rows 2 and 4 have no next row, and row 1 has a zero. Either filter is true of all others.
    assert_selects("r->next->byte != 77", &[0, 1, 3, 5]);
    assert_selects("100 / i != 77", &[0, 2, 3, 4, 5]);
}

#[test]
fn the_thread_is_known_by_name_and_id() {
    require!();
    assert_selects(r#"$comm == "straggler""#, &[5]);
    assert_selects(r#"$tid == $pid && $comm ~ "fil*""#, &[0, 1, 2, 3, 4]);
}

#[test]
fn the_process_is_known_by_id() {
    require!();
    let [mut wanted, mut other] = [(); 2].map(|()| Worker::start());
    let adit = Adit::trace(["tick n", "--if", &format!("$pid == {}", wanted.pid)]);
    let tracing = adit.pids(&[wanted.pid, other.pid]).attach();
    wanted.order("new-thread tick 0 2");
    other.call("tick", 10..13);
    let trace = tracing.interrupt();

    assert_eq!(trace.numbers("n"), [0, 1]);
    assert_eq!(trace.summary, Summary { hits: 5, filtered: 3, ..Summary::all_delivered(2) });
}
