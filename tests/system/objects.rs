//! The programs of BPF objects that go on the kernel's functions.

use serde_json::json;

use crate::assert_in_vm;
use crate::support::{Adit, Worker, catalog, objects, syscalls};

#[test]
#[cfg(target_arch = "x86_64")]
fn kprobes_and_fentry_are_attached_as_their_sections_say() {
    assert_in_vm();
    let trace =
        Adit::trace(["--if", "len > 0"]).option("-e", objects::reads()).run(syscalls("read"));
    for by in ["kprobe", "kretprobe", "fentry", "fexit", "ksyscall"] {
        let own = trace.events.iter().filter(|event| event.values["by"] == by);
        assert_eq!(
            Vec::from_iter(own.map(|event| event.number("len"))),
            [1001, 1002, 1003],
            "{by}"
        );
    }
}

#[test]
fn a_kprobe_goes_where_attach_says() {
    assert_in_vm();
    let adit = Adit::trace(["--attach", "kernel=kernel:vfs_read", "--if", "n == 1002"]);
    let trace = adit.option("-e", objects::hooks()).run(syscalls("read"));
    assert_eq!(trace.only("hooks:array"), json!({"n": 1002, "by": "kernel"}));

    let absent = Adit::trace(["--attach", "c=kernel:vfs_reed"]).option("-e", objects::reads());
    absent
        .output(syscalls(""))
        .assert_exit(1)
        .assert_mentions(&["`c` at vfs_reed", "no such name"]);
}

#[test]
fn under_a_a_uprobe_is_set_in_every_process() {
    assert_in_vm();
    let mut worker = Worker::start();
    let adit = Adit::trace(["-a", "--attach", "entry=tick"]).option("-x", catalog::worker());
    let tracing = adit.option("-e", objects::hooks()).attach();
    worker.call("tick", 1..3);
    let trace = tracing.interrupt();
    assert_eq!(trace.numbers_in(worker.pid, "n"), [1, 2]);
}
