//! Whose samples a recording has.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::{account, breakpoint, busy, fixed};
use crate::Recorded;
use crate::support::{ADIT, Process, Worker, catalog, command, require};

/// A running worker, and the flags for a sample at each of its ticks.
pub(super) fn worker() -> (Worker, String) {
    let program: PathBuf = fixed("worker").link(&catalog::shared()).build();
    (Worker::start_with(command(&program, &[])), format!("-e {}", breakpoint(&program, "tick")))
}

#[test]
fn a_thread_with_a_ring_of_its_own_has_all_of_its_samples() {
    require!("perf", "nm");
    let program = super::fixed("stacks").build();
    for flags in ["", "-g"] {
        let flags = format!("-e {} {flags}", super::breakpoint(&program, "leaf"));
        let [by_cpu, by_thread] = ["", "--per-thread"].map(|more| {
            let file =
                Recorded::by_adit(&format!("{flags} {more}"), command(&program, &["inlined"]));
            file.perfs("script -F comm,ip,sym -G")
        });
        assert!(by_thread[0].contains("leaf"));
        assert_eq!(by_thread, by_cpu);
    }
}

#[test]
fn a_running_process_has_its_old_and_new_threads_and_children_recorded() {
    require!("perf", "nm");
    let cases = [("-p", "-g", 611), ("-p", "-i", 11), ("-t", "", 1)];
    for (target, flags, count) in cases {
        let (file, (mut worker, ticks)) = (Recorded::new(), worker());
        let adit = file.attach(&format!("{ticks} {target} {} {flags}", worker.pid));
        worker.call("tick", 0..1);
        worker.order("old-thread tick 0 10");
        worker.order("new-thread tick 0 100");
        worker.fork();
        // A ring holds 1,024 stacks, so none is lost even if the recorder gets no turn.
        worker.call("tick", 0..500);
        worker.quit();

        assert_eq!(account(adit.wait().assert_exit(0)), (count, 0), "{target} {flags}");
        let script = file.agreed("script -F comm,ip,sym -G");
        assert!(script.lines().all(|line| line.starts_with("worker ") && line.ends_with(" tick")));
        if flags == "-g" {
            assert_eq!(file.adit("script").matches(" main+").count(), 501);
        }
    }
}

#[test]
fn samples_and_losses_add_up_to_the_hits() {
    require!("nm");
    let (file, (mut worker, ticks)) = (Recorded::new(), worker());
    let adit = file.attach(&format!("{ticks} -m 1 -p {}", worker.pid));
    adit.signal(Signal::SIGSTOP);
    worker.call("tick", 0..3000);
    adit.signal(Signal::SIGCONT);
    adit.signal(Signal::SIGINT);
    let (samples, lost) = account(adit.wait().assert_exit(0).assert_mentions(&["raise -m"]));
    assert!(lost > 0 && samples + lost == 3000, "{samples} and {lost}");
    file.run("script").assert_mentions(&[&format!("lost {lost} records")]);
}

#[test]
fn a_command_says_how_long_a_running_target_is_recorded() {
    require!("nm");
    let (file, (mut worker, _)) = (Recorded::new(), worker());
    worker.spin("tick");
    file.record(&format!("-N -e cpu-clock -p {}", worker.pid), busy(50)).assert_exit(0);
    let samples = file.samples();
    assert!(!samples.is_empty() && samples.iter().all(|sample| sample["comm"] == "worker"));
}

#[test]
fn a_command_is_not_under_ptrace_and_its_status_is_passed_on() {
    require!();
    let file = Recorded::new();
    let script = "grep TracerPid /proc/self/status; exit 3";
    let output = file.record("-q -N", command("sh", &["-c", script]));
    assert_eq!((&*output.assert_exit(3).stdout, &*output.stderr), ("TracerPid:\t0\n", ""));
    file.record("-N", command("sh", &["-c", "kill -9 $$"])).assert_exit(137);
    file.record("-N", command("no-such-program", &[]))
        .assert_exit(1)
        .assert_mentions(&["cannot run"]);
}

#[test]
fn a_user_without_privileges_records_whole_stacks_of_their_own_command() {
    require!("setpriv");
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").expect("it is there");
    let file = Recorded::new();
    std::os::unix::fs::chown(&file.folder, Some(65534), None).expect("this is root");
    for (from, to) in [(ADIT.as_ref(), "adit"), (busy(0).get_program(), "busy")] {
        let to = file.folder.path().join(to);
        fs::hard_link(from, &to).or_else(|_| fs::copy(from, &to).map(drop)).expect("there is room");
    }
    let line = "--reuid 65534 --regid 65534 --clear-groups ./adit record -g ./busy 50";
    let output = Process::spawn(file.tool("setpriv", line)).wait();
    if paranoia.trim().parse::<i32>().is_ok_and(|level| level > 2) {
        output.assert_exit(1).assert_mentions(&["perf_event_paranoid"]);
    } else {
        output.assert_exit(0);
        assert!(file.adit("script").contains(" _start+"));
    }
}
