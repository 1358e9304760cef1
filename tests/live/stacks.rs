//! `-g`: stacks whose every frame is known from the source of `stacks.c`.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{
    Adit, Process, Stack, catalog, command, in_vm, marked_line, require, stdout_of,
};

const FILE: &str = "stacks.c";
/// The frames of `outer`'s call of `leaf`.
const INLINED: [(&str, &str); 4] =
    [("leaf", "leaf"), ("inner", "inner"), ("middle", "middle"), ("outer", "outer")];

/// The marker of the line that a function's entry is on. On arm64 gcc starts the first statement
/// before the prologue.
const fn entry(of_head: &'static str, of_body: &'static str) -> &'static str {
    if cfg!(target_arch = "x86_64") { of_head } else { of_body }
}

fn stacks(probes: &[&str], args: &[&str]) -> Vec<Stack> {
    stacks_of(Adit::trace(probes), command(catalog::stacks(), args))
}

fn stacks_of(adit: Adit, target: Command) -> Vec<Stack> {
    adit.flag("-g").run(target).events.into_iter().map(|event| event.stack).collect()
}

#[track_caller]
fn only(probe: &str, args: &[&str]) -> Stack {
    let [stack] = stacks(&[probe], args).try_into().expect("the probe fires once");
    stack
}

#[test]
fn a_stack_has_each_inlined_call_and_reaches_the_start_of_its_thread() {
    require!();
    for (way, caller) in [("inlined", "main"), ("fork", "main-fork"), ("thread", "thread")] {
        let mut callers = INLINED.to_vec();
        callers.push((if way == "thread" { "in_thread" } else { "main" }, caller));
        let stack = only("leaf", &[way]);
        stack.assert_lines(FILE, &callers);
        let inlined = stack.frames.iter().take(4).map(|frame| frame["inlined"] == true);
        assert_eq!(Vec::from_iter(inlined), [false, true, true, false]);
    }
}

#[test]
fn the_innermost_frame_is_what_the_probe_names_whatever_else_starts_there() {
    require!();
    let line = marked_line(FILE, "middle");
    let [first, line] = stacks(&["outer", &line], &["inlined"]).try_into().unwrap();
    first.assert_lines(FILE, &[("outer", entry("outer-entry", "outer")), ("main", "main")]);
    line.assert_lines(FILE, &[("middle", "middle"), ("outer", "outer"), ("main", "main")]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_moved_trap_gives_the_stack_of_an_exact_one() {
    require!();
    let target = || command(catalog::stacks(), &["all"]);
    let probes = ["framed", "jumper", &marked_line(FILE, "framed-again")].map(str::to_owned);
    let moved = Adit::trace(&probes).flag("-g").flag("-v").run(target());
    moved.output.assert_mentions(&["moved to"]);
    let moved = Vec::from_iter(moved.events.into_iter().map(|event| event.stack));

    moved[0].assert_lines(FILE, &[("framed", "framed"), ("main", "main-framed")]);
    moved[1].assert_lines(FILE, &[("framed", "framed-again"), ("main", "main-framed")]);
    assert_eq!(moved, stacks_of(Adit::trace(&probes).flag("--exact"), target()));
}

#[test]
fn a_return_has_the_stack_of_its_entry_and_hides_no_caller_from_other_probes() {
    require!();
    let probes = ["framed%return", "jumper%return", "leaf"];
    // A function that raises a signal may never come back, so it gets no uretprobe.
    let probes = Adit::trace(probes.iter().chain(&["signalled%return"])).flag("-g").flag("-v");
    let trace = probes.run(command(catalog::stacks(), &["all"]));
    trace.output.assert_mentions(&[if cfg!(target_arch = "x86_64") {
        "uretprobe)"
    } else {
        "(ret"
    }]);
    let of = |name| trace.events.iter().filter(move |event| event.name == name);

    for (name, function, line, caller) in [
        ("framed%return", "framed", entry("framed", "framed-first"), "main-framed"),
        ("jumper%return", "jumper", "jumper", "main-jumper"),
        ("signalled%return", "signalled", entry("signalled", "signalled-first"), "main-signal"),
    ] {
        of(name).next().unwrap().stack.assert_lines(FILE, &[(function, line), ("main", caller)]);
    }
    let pending = of("leaf").map(|event| event.stack.clone());
    assert_eq!(Vec::from_iter(pending), stacks(&["leaf"], &["all"]));
}

#[test]
fn a_handler_leads_back_to_what_was_interrupted_even_in_the_vdso() {
    require!();
    let stack = only("on_fault", &["vdso"]);
    let callers = [("on_fault", "fault"), ("in_vdso", "time"), ("main", "main-vdso")];
    if cfg!(target_arch = "x86_64") {
        stack.assert_lines(FILE, &callers);
    } else {
        assert_eq!(stack.cut.as_deref(), Some("the code has no call frame information"));
    }
    assert_eq!(stack.functions()[1], "[signal]");
    assert_eq!(stack.frames[2]["binary"], "[vdso]");
}

#[test]
fn a_coroutines_stack_ends_where_it_was_made() {
    require!();
    let stack = only("leaf", &["coroutine"]);
    stack.assert_lines(FILE, &[("leaf", "leaf"), ("in_coroutine", "coroutine")]);
    assert_eq!(stack.frames.len(), 3);
}

#[test]
fn a_stack_that_cannot_be_followed_is_marked_and_v_says_why() {
    require!();
    let whole = only("leaf", &["deep", "200"]);
    assert_eq!(whole.functions().iter().filter(|&&name| name == "recurse").count(), 201);
    assert_eq!(whole.cut, None);

    let deep = only("leaf", &["deep", "400"]);
    assert!(deep.cut.as_ref().is_some_and(|why| why.contains("past the copied part")), "{deep:?}");
    assert!(deep.frames.len() > 200 && deep.functions()[1..].iter().all(|&name| name == "recurse"));

    for (flag, mark) in [("--exact", "<cut; -v says why>"), ("-v", "<cut: the code is in no file")]
    {
        let adit = Adit::trace(["leaf", "-g", flag]);
        let text = adit.output(command(catalog::stacks(), &["generated"])).stdout;
        let lines = Vec::from_iter(text.lines().skip(1).map(str::trim));
        assert_eq!(lines[0], format!("leaf {}", marked_line(FILE, "leaf")));
        assert!(lines[1].starts_with("0x") && lines[2].starts_with(mark), "{text}");
    }
}

#[test]
fn each_hit_sees_the_library_that_was_at_an_address_then() {
    require!();
    let [first, second] = [catalog::relay_a(), catalog::relay_b()];
    let mut target = command(catalog::stacks(), &["libraries"]);
    target.args([&first, &second, &first]);
    let stacks = stacks_of(Adit::trace(["leaf"]), target);

    let callers = Vec::from_iter(stacks.iter().map(|stack| stack.functions()[1..4].join(" ")));
    assert_eq!(callers, ["a", "b", "a"].map(|name| format!("relay_{name} relay through")));
}

#[test]
fn a_perf_that_asks_for_build_ids_meanwhile_spoils_no_stack() {
    if in_vm() {
        return;
    }
    require!("perf");
    let mut perf = command("perf", &["record", "-qN", "--no-bpf-event", "--buildid-mmap"]);
    perf.args(["-e", "major-faults", "-o", "/dev/null"]);
    perf.arg(catalog::stacks()).arg("libraries").arg(catalog::relay_a());
    let stacks = stacks_of(Adit::trace(["leaf"]).option("-x", catalog::stacks()), perf);
    assert_eq!(stacks[0].functions()[1..4], ["relay_a", "relay", "through"]);
}

#[test]
fn a_path_that_gets_other_contents_never_lends_their_names() {
    require!("sh", "cp", "rm");
    let folder = tempfile::tempdir().unwrap();
    // A new file may get the number of a deleted one. `cp` alone keeps the very file.
    let script = r#"cp "$1" lib && "$0" libraries ./lib && rm lib
                    cp "$2" lib && "$0" libraries ./lib && cp "$1" lib && "$0" libraries ./lib"#;
    let mut shell = command("sh", &["-c", &format!("cd {} && {script}", folder.path().display())]);
    shell.args([catalog::stacks(), catalog::relay_a(), catalog::relay_b()]);
    let stacks = stacks_of(Adit::trace(["leaf"]).option("-x", catalog::stacks()), shell);

    let [_, overwritten, last] = &stacks[..] else { panic!("not three hits: {stacks:?}") };
    assert_eq!((last.functions()[1], &last.cut), ("relay_a", &None));
    for (stack, name) in [(&stacks[0], "relay_a"), (overwritten, "relay_b")] {
        assert!([name, "[unknown]"].contains(&stack.functions()[1]), "{stack:?}");
    }
}

#[test]
fn a_running_process_has_stacks_after_its_program_is_deleted() {
    require!("cp");
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    stdout_of(Command::new("cp").arg(catalog::stacks()).arg(&copy));
    let mut target = Process::spawn(command(&copy, &["wait", "thread"]));
    target.await_stdout("ready");
    fs::remove_file(&copy).unwrap();
    fs::copy(catalog::worker(), &copy).unwrap();

    let tracing = Adit::trace(["leaf", "-g"]).pids(&[target.pid()]).attach();
    target.send("");
    let callers = [&INLINED[..], &[("in_thread", "thread")]].concat();
    tracing.finish().events[0].stack.assert_lines(FILE, &callers);
}

#[test]
fn totals_are_kept_apart_by_stack() {
    require!();
    let target = || command(catalog::stacks(), &["recursive"]);
    let depths = Adit::new("count", ["recurse", "-g", "--sum", "depth", "--by", "depth > 17"]);
    let totals = depths.launch(target()).totals();
    // The call that is `above` others comes once for each start that is that deep or deeper.
    for row in &totals.rows {
        let above =
            Stack::of(row).functions().iter().filter(|&&name| name == "recurse").count() - 1;
        let depths = (0..20 - above)
            .filter(|&depth| json!(u8::from(depth > 17)) == row["key"]["depth > 17"]);
        let depths = Vec::from_iter(depths);
        assert_eq!(row["count"], depths.len(), "{row}");
        assert_eq!(row["sum"], depths.iter().sum::<usize>(), "{row}");
    }
    assert_eq!((totals.rows.len(), totals.summary.delivered), (22, 210));

    let target = command(catalog::stacks(), &["framed"]);
    let timed = Adit::new("latency", ["leaf", "-g"]).launch(target).totals();
    assert_eq!(
        timed.table(&["/count", "/stack/1/function"]),
        json!([[1, "framed"], [1, "framed"]])
    );
}

#[test]
fn totals_by_stack_are_written_as_folded_stacks_or_a_flame_graph() {
    require!();
    let folder = tempfile::tempdir().unwrap();
    let count = |flags: &[&str], name: &str| {
        let (adit, path) = (Adit::new("count", flags), folder.path().join(name));
        let output = adit.option("-o", &path).output(command(catalog::stacks(), &["recursive"]));
        (output, fs::read_to_string(path).unwrap_or_default())
    };
    let (_, folded) = count(&["recurse", "-g", "--sum", "depth", "--by", "depth > 17"], "a.folded");
    let deep = folded.lines().filter(|line| line.starts_with("depth > 17=1;_start;"));
    let deep = Vec::from_iter(deep.filter_map(|line| line.split(";main;").nth(1)));
    assert_eq!(deep, ["recurse 37", "recurse;recurse 18"], "{folded}");

    let (_, svg) = count(&["recurse", "-g", "--format", "svg"], "a");
    assert!(svg.contains(">210 hits<") && svg.ends_with("</svg>\n"), "{svg}");
    count(&["recurse"], "b.svg").0.assert_exit(2).assert_mentions(&["give -g"]);
    let latency = Adit::new("latency", ["recurse", "-g"]).option("-o", folder.path().join("c.svg"));
    latency.output(command("true", &[])).assert_exit(2).assert_mentions(&["only count writes"]);
    let (_, times) = count(&["recurse%return", "-g", "--sum", "$duration"], "d.folded");
    assert_eq!(times.lines().count(), 20, "{times}");
}
