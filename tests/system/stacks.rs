//! `-g` in the kernel, where its stack joins the process's, and in processes that adit did not start.

use crate::assert_in_vm;
use crate::support::{Adit, Process, Stack, catalog, command};

const FILE: &str = "stacks.c";

/// The functions in the kernel, which must all come before the first in user space.
fn in_kernel(stack: &Stack) -> Vec<&str> {
    let is_kernels = |frame: &&serde_json::Value| frame["binary"] == "[kernel]";
    let count = stack.frames.iter().take_while(is_kernels).count();
    assert_eq!(stack.frames.iter().filter(is_kernels).count(), count, "{stack:#?}");
    stack.functions()[..count].to_vec()
}

#[test]
fn a_kernel_functions_stack_goes_on_into_the_process_however_it_is_probed() {
    assert_in_vm();
    const FUNCTION: &str = "security_file_mprotect";
    // fentry cannot read this register, so it takes a kprobe.
    let probes = ["", " %sp", "%return", "%return %sp"].into_iter().enumerate();
    let probes = probes.map(|(index, rest)| format!("p{index}=kernel:{FUNCTION}{rest}"));
    let trace = Adit::trace(probes).flag("-g").run(command(catalog::stacks(), &["vdso"]));

    for name in ["p0", "p1", "p2", "p3"] {
        let stack = &trace.events.iter().rfind(|event| event.name == name).unwrap().stack;
        let kernel = in_kernel(stack);
        assert_eq!(kernel[0], FUNCTION, "{name}: {kernel:?}");
        assert!(kernel[1].contains("mprotect") && kernel[1] != FUNCTION, "{name}: {kernel:?}");
        let entry = if cfg!(target_arch = "x86_64") { "entry_SYSCALL" } else { "el0t_64_sync" };
        assert!(kernel.last().unwrap().starts_with(entry), "{name}: {kernel:?}");
        let callers = [("on_fault", "protect"), ("in_vdso", "time"), ("main", "main-vdso")];
        // arm64's vDSO has no call frame information.
        if cfg!(target_arch = "x86_64") {
            stack.assert_lines(FILE, &callers);
        }
        assert_eq!(stack.functions()[kernel.len()..][1..3], ["on_fault", "[signal]"], "{name}");
    }
}

#[test]
fn a_tracepoint_has_both_stacks() {
    assert_in_vm();
    let adit = Adit::new("count", ["signal:signal_generate", "-g"]);
    let totals = adit.launch(command(catalog::stacks(), &["signal"])).totals();
    let stacks = Vec::from_iter(totals.rows.iter().map(Stack::of));
    let raised =
        stacks.iter().find(|stack| in_kernel(stack).contains(&&*crate::system_call("tgkill")));
    let callers = [("signalled", "raise"), ("main", "main-signal")];
    raised.unwrap_or_else(|| panic!("{stacks:#?}")).assert_lines(FILE, &callers);
}

#[test]
fn processes_older_and_younger_than_a_run_of_the_whole_machine_have_stacks() {
    assert_in_vm();
    let start = || {
        let mut target = Process::spawn(command(catalog::stacks(), &["wait", "coroutine"]));
        target.await_stdout("ready");
        target
    };
    let older = start();
    let tracing =
        Adit::trace(["in_coroutine", "-a", "-g"]).option("-x", catalog::stacks()).attach();
    let pids = [older, start()].map(|mut target| {
        let pid = target.pid();
        target.send("");
        target.wait().assert_exit(0);
        pid
    });
    let trace = tracing.interrupt();

    for pid in pids {
        let stack = &trace.events.iter().find(|event| event.pid == pid).unwrap().stack;
        assert_eq!((stack.functions()[0], stack.frames.len()), ("in_coroutine", 2));
        assert_eq!(stack.cut, None);
    }
}
