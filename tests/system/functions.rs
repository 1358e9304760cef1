//! `kernel:FUNC`, with nothing but the kernel's own BTF to go by.

use adit_capture::RunningKernel;
use adit_probe::{KernelFunction, kernel_functions};
use serde_json::{Value, json};

use crate::support::{Adit, Process, Trace, syscalls, wait_until};
use crate::{HAS_FENTRY, assert_in_vm};

/// The reads that `syscalls.c` makes.
const OURS: &str = "count > 1000 && count < 1005";

#[track_caller]
fn assert_traced_by(trace: &Trace, how: &str) {
    trace.output.assert_mentions(&[&format!("is traced by {how}")]);
}

#[test]
fn reads_are_added_up_by_name_and_size() {
    assert_in_vm();
    let count = ["kernel:vfs_read", "--by", "$comm", "--hist", "count", "--sum", "count"];
    let tracing = Adit::new("count", count).option("--if", OURS);
    let totals = tracing.launch(syscalls("rename read fork read")).totals();
    assert_eq!(totals.table(&["/key/$comm", "/count", "/sum"]), json!([["renamed", 8, 8020]]));
}

#[test]
fn strings_members_enums_and_bit_fields_are_read() {
    assert_in_vm();
    let probes = [
        "exec=kernel:setup_new_exec bprm->argc bprm->point_of_no_return bprm->secureexec",
        "sleep=kernel:hrtimer_nanosleep",
        "name=kernel:__set_task_comm buf tsk->pid exec",
        "-v",
    ];
    let trace = Adit::trace(probes).run(syscalls("exec rename sleep"));
    assert_traced_by(
        &trace,
        if HAS_FENTRY {
            "fentry"
        } else {
            "a kprobe: the kernel refused fentry there: Operation not supported"
        },
    );
    let program = json!({"bprm->argc": 3, "bprm->point_of_no_return": 1, "bprm->secureexec": 0});
    assert_eq!(trace.only("exec"), program);
    let sleep = json!({"rqtp": 30_000_000, "mode": "HRTIMER_MODE_REL", "clockid": 1});
    assert_eq!(trace.only("sleep"), sleep);
    let name = json!({"buf": "renamed", "tsk->pid": trace.events[0].pid, "exec": false});
    assert_eq!(trace.values("name").last(), Some(&name));
}

/// `%sp` is there only for a kprobe. The function never sleeps, so the kretprobe has room for it.
#[test]
#[cfg(target_arch = "x86_64")]
fn fexit_and_a_kretprobe_agree_on_arguments_and_results() {
    assert_in_vm();
    for (more, how) in [("", "fentry"), ("stack=%sp", "a kprobe")] {
        let name = "name=file->f_path.dentry->d_name.name:string";
        let probe = format!("read=kernel:read_zero%return count {name} $retval {more}");
        let trace = Adit::trace([&probe, "--if", OURS, "-v"]).run(syscalls("read"));
        assert_traced_by(&trace, how);
        let row = |values: &Value| json!([values["name"], values["count"], values["$retval"]]);
        let expected = json!([["zero", 1001, 1001], ["zero", 1002, 1002], ["zero", 1003, 1003]]);
        assert_eq!(Value::from_iter(trace.values("read").iter().map(row)), expected, "{how}");
        assert_eq!(trace.account.get("unreturned"), None, "{how}");
    }
}

#[test]
fn a_slow_call_is_shown_with_its_duration() {
    assert_in_vm();
    let probes = ["kernel:hrtimer_nanosleep rqtp", "--slower", "29ms"];
    let trace = Adit::trace(probes).run(syscalls("sleep"));
    assert_eq!(trace.only("kernel:hrtimer_nanosleep"), json!({"rqtp": 30_000_000, "$retval": 0}));
    let duration = trace.events[0].duration_ns.as_u64().unwrap();
    assert!((30_000_000..30_000_000_000).contains(&duration), "{duration}");
}

/// Linux 6.1 has fentry only for up to six arguments, and says so only when it is attached.
#[test]
fn a_function_that_fentry_refuses_gets_a_kprobe_and_its_stack_is_read() {
    assert_in_vm();
    let probes = ["map=kernel:do_mmap len pgoff", "stack=kernel:do_mmap *populate uf"];
    let trace = Adit::trace(probes).option("--if", "pgoff == 7").flag("-v").run(syscalls("map"));
    trace.output.assert_mentions(&["a kprobe: the kernel refused fentry"]);
    assert_eq!(trace.only("map"), json!({"len": 3 * 4096, "pgoff": 7}));
    assert!(trace.only("stack")["uf"].as_str().unwrap().starts_with("0xffff"));
}

#[test]
fn a_pattern_times_each_function_that_it_matches() {
    assert_in_vm();
    let tracing =
        Adit::new("latency", ["kernel:?sys_read", "kernel:vfs_rea?", "--by", "$retval < 0"]);
    let totals = tracing.option("--if", OURS).launch(syscalls("read")).totals();
    let mut rows = totals.table(&["/event", "/count"]).as_array().unwrap().clone();
    rows.sort_by_key(ToString::to_string);
    let (outer, inner) = ("kernel:ksys_read", "kernel:vfs_read");
    assert_eq!(json!(rows), json!([[outer, 1], [outer, 3], [inner, 1], [inner, 3]]));
}

#[test]
fn every_process_counts_but_adit() {
    assert_in_vm();
    let filter = "$comm == \"adit\" || count == 1001";
    let tracing =
        Adit::trace(["kernel:vfs_read count", "kernel:vfs_write count", "-a", "--if", filter])
            .attach();
    let (own, reader) = (tracing.adit.pid(), Process::spawn(syscalls("read")));
    let pid = reader.pid();
    reader.wait().assert_exit(0);
    wait_until("adit has written", || !tracing.events_so_far().is_empty());
    let trace = tracing.interrupt();
    assert_eq!(trace.numbers_in(pid, "count"), [1001]);
    assert_eq!(trace.numbers_in(own, "count"), [0; 0]);
}

/// The program looks each process up in a hash map, and so comes to its own probe. Linux 6.1 counts
/// such misses only for fentry.
#[test]
#[cfg(target_arch = "x86_64")]
fn hits_that_the_kernel_passes_over_are_counted_as_lost() {
    assert_in_vm();
    let probes = ["syscalls:sys_enter_lseek", "kernel:__htab_map_lookup_elem"];
    let totals = Adit::new("count", probes).launch(syscalls("seek")).totals();
    assert!(totals.summary.lost >= 3, "{}", totals.account);
    assert_eq!(totals.account["missed"], totals.summary.lost);
    totals.output.assert_mentions(&["the kernel passed over"]);
}

#[test]
fn the_kernels_functions_are_listed_with_their_types() {
    assert_in_vm();
    let kernel = RunningKernel::default();
    // The second ran only at boot.
    let found =
        kernel_functions(&kernel, |name| ["ksys_readahead", "start_kernel"].contains(&name), true);
    let [KernelFunction { parameters: Some(parameters), .. }] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!(
        json!(parameters),
        json!([["fd", "int32_t"], ["offset", "int64_t"], ["count", "uint64_t"]])
    );
}

#[test]
fn a_function_that_tracing_itself_runs_is_refused_with_the_reason() {
    assert_in_vm();
    let probe = if cfg!(target_arch = "x86_64") {
        "kernel:poke_int3_handler"
    } else {
        "kernel:do_debug_exception"
    };
    let output = Adit::trace([probe]).output(syscalls(""));
    output.assert_exit(1).assert_mentions(&[&format!("allows no kprobe at {probe}")]);
}
