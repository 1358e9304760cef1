//! `adit doctor` and `adit list` as root, on a kernel whose features are known.

use std::fs;

use serde_json::{Value, json};

use crate::assert_in_vm;
use crate::support::{ADIT, TRACEFS, command, json_lines, stdout_of, with_tracefs};

#[test]
fn the_doctor_finds_what_debians_kernel_has_and_what_it_lacks() {
    assert_in_vm();
    let checks = json_lines(&mut command(ADIT, &["doctor", "--json"]));
    let check = |name: &str| checks.iter().find(|check| check["check"] == name).unwrap();
    let present =
        "btf ebpf uprobes uretprobes ptrace task_events cgroup2 tracepoints kprobes kallsyms";
    for name in present.split(' ') {
        assert_eq!(check(name)["ok"], true, "{}", check(name));
    }
    assert_eq!(check("fentry")["ok"], crate::HAS_FENTRY, "{}", check("fentry"));
    assert!(check("uprobes")["detail"].as_str().unwrap().starts_with("a trap costs "));
    if fs::read_to_string("/proc/sys/kernel/osrelease").unwrap().starts_with("6.1.") {
        assert_eq!(check("uprobe_multi")["ok"], false);
        assert!(check("uprobe_multi")["advice"].as_str().unwrap().contains("Linux 6.10"));
    }
}

#[test]
fn the_tracepoints_of_a_system_are_its_folders_in_tracefs() {
    assert_in_vm();
    let listed = stdout_of(&mut command(ADIT, &["list", "sched:*"]));
    let folders = format!("cd {TRACEFS}/events/sched && ls -d */");
    let folders = with_tracefs(&["sh", "-c", &folders]).stdout;
    let mut names = Vec::from_iter(folders.lines().map(|line| line.trim_end_matches('/')));
    names.sort_unstable();
    let line = |name| format!("  {:50} [Tracepoint event]\n", format!("sched:{name}"));
    assert!(names.contains(&"sched_switch"));
    assert_eq!(listed, String::from_iter(names.into_iter().map(line)));
}

#[test]
fn the_kernels_events_are_listed_with_their_values() {
    assert_in_vm();
    let events = json_lines(&mut command(ADIT, &["list", "--json", "vfs_rea[d]", ":task_rename"]));
    let names = |event: &Value| {
        Value::from_iter(event["values"].as_array().unwrap().iter().map(|own| own["name"].clone()))
    };
    let found =
        Vec::from_iter(events.iter().map(|own| json!([own["event"], own["kind"], names(own)])));
    let function = json!(["kernel:vfs_read", "kernel", ["file", "buf", "count", "pos", "$retval"]]);
    assert!(found.contains(&function), "{found:?}");
    assert_eq!(events[0]["event"], "task:task_rename");
    assert!(
        events[0]["values"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "newcomm", "type": "char[16]"}))
    );
}
