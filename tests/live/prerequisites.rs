//! When tracing is impossible, adit says what would make it possible, and runs nothing.

use crate::support::{
    ADIT, Process, as_nobody, catalog, command, json_lines, require, with_capabilities,
};

#[test]
fn an_unprivileged_user_is_pointed_to_sudo() {
    require!();
    let output = as_nobody(&["trace", "visit id", "--", "./filter", "operators"]);
    output.assert_exit(1).assert_mentions(&["sudo", "CAP_BPF and CAP_PERFMON"]);
    assert_eq!(output.stdout, "", "the command ran untraced");
}

#[test]
fn two_capabilities_are_enough_unless_the_kernel_wants_the_one_that_is_named() {
    require!();
    const BPF_AND_PERFMON: [u32; 2] = [39, 38];
    const SYS_ADMIN: u32 = 21;
    let has_links =
        with_capabilities(&BPF_AND_PERFMON, &["doctor"]).stdout.contains("ok  uprobe_multi");
    for (line, proof) in [
        ("trace -g visit", "main"),
        ("count visit", "visit"),
        ("latency visit", "visit"),
        ("record -N -g -F 99 -e cpu-clock -o /dev/null", "0 lost"),
        ("stat -e page-faults", "page-faults"),
        ("top --stdio", "new sample"),
    ] {
        let args = Vec::from_iter(line.split(' ').chain(["--", "./filter"]));
        let mut output = with_capabilities(&BPF_AND_PERFMON, &args);
        if !has_links && !output.status.success() {
            println!("{line}: {}", output.stderr);
            output.assert_mentions(&["CAP_SYS_ADMIN"]);
            output = with_capabilities(&[SYS_ADMIN], &args);
        }
        let said = format!("{}{}", output.assert_exit(0).stdout, output.stderr);
        assert!(said.contains(proof) && !said.contains(" 0 delivered"), "{line}: {said}");
    }
}

#[test]
fn without_privileges_the_doctor_and_the_list_say_what_sudo_would_bring() {
    require!();
    let report = as_nobody(&["doctor"]);
    let lines = Vec::from_iter(report.assert_exit(0).stdout.lines().map(str::trim));
    let at = |start: &str| lines.iter().position(|line| line.starts_with(start)).expect(start);
    assert!(at("ok  btf ") < at("no  ebpf "));
    assert!(lines[at("no  ebpf ") + 2].contains("sudo"), "{lines:?}");
    assert_eq!(lines[at("no  uprobes ") + 1], "as for ebpf");

    as_nobody(&["list", "tracepoint"]).assert_exit(1).assert_mentions(&["sudo"]);
}

#[test]
fn the_doctor_tries_and_so_notices_a_kernel_without_bpf() {
    require!();
    let checks = json_lines(&mut command(catalog::without_bpf(), &[ADIT, "doctor", "--json"]));
    let check = |name: &str| checks.iter().find(|check| check["check"] == name).unwrap();
    assert_eq!([&check("ebpf")["ok"], &check("ptrace")["ok"]], [false, true]);
    assert!(check("ebpf")["advice"].as_str().unwrap().contains("CONFIG_BPF_SYSCALL"));
}

#[test]
fn a_kernel_without_bpf_is_named_as_the_problem() {
    require!();
    let mut adit = command(catalog::without_bpf(), &[ADIT, "trace", "visit id", "--"]);
    adit.arg(catalog::filter()).arg("operators");
    let output = Process::spawn(adit).wait();

    output.assert_exit(1).assert_mentions(&["kernel"]);
    assert!(!output.stderr.contains("sudo"), "privileges would not help: {}", output.stderr);
    assert_eq!(output.stdout, "", "the command ran untraced");
}
