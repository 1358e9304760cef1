//! A recording outlasts its recorder, its disk's room, and the programs that it is of.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::busy;
use super::targets::worker;
use crate::Recorded;
use crate::support::{ADIT, Process, Program, command, require, stdout_of, wait_until};

#[test]
fn a_killed_recorder_leaves_all_but_its_last_moment_with_names_and_formats() {
    require!("nm");
    for form in ["", "-z"] {
        let (file, (mut worker, ticks)) = (Recorded::new(), worker());
        let adit = file
            .attach(&format!("{ticks} -e syscalls:sys_enter_write -g {form} -p {}", worker.pid));
        worker.call("tick", 0..7);
        let (began, size) = (Instant::now(), file.bytes().len());
        let is_there = || file.run("script").stdout.contains("fd: 0x00000001");
        wait_until("the samples are written", || file.bytes().len() > size || is_there());
        assert!(began.elapsed() < Duration::from_secs(3));
        wait_until("all of them are", is_there);
        adit.signal(Signal::SIGKILL);
        drop(adit);

        let script = file.run("script").stdout;
        assert_eq!(script.matches(" tick+").count(), 7, "{script}");
        assert!(script.contains("syscalls:sys_enter_write: fd: 0x00000001"), "{script}");
    }
}

#[test]
fn a_full_disk_ends_the_run_and_what_fitted_can_be_read() {
    require!("prlimit");
    let (file, target) = (Recorded::new(), busy(600_000));
    let mut adit = file.tool("prlimit", &format!("--fsize=20001 {ADIT} record -N -e cpu-clock"));
    adit.arg(target.get_program()).args(target.get_args());
    Process::spawn(adit).wait().assert_exit(1).assert_mentions(&["cannot write", "read what"]);
    let output = file.run("script");
    assert!(output.assert_exit(0).stdout.matches("heavy").count() > 20, "{}", output.stderr);
}

#[test]
fn a_redeployed_program_keeps_its_symbols_by_the_cache_and_never_gets_its_successors() {
    require!("perf");
    let successor = Program::new("stacks").build();
    for flags in ["", "-N"] {
        let file = Recorded::new();
        let program = file.folder.path().join("service");
        // Another test's child could inherit a file that is open here, and keep it from running.
        let install = |from: &std::ffi::OsStr| {
            crate::support::stdout_of(command("cp", &[]).arg(from).arg(&program))
        };
        install(busy(0).get_program());
        file.record(&format!("-e cpu-clock:u {flags}"), command(&program, &["30"])).assert_exit(0);
        assert!(file.perf("buildid-list").contains("/service"));
        install(successor.as_os_str());

        let output = file.run("script -F ip,sym");
        if flags.is_empty() {
            assert!(output.stdout.contains("heavy"));
            file.assert_perf_shows("script -F ip,sym", &["heavy"]);
        } else {
            output.assert_mentions(&["no symbols for", "has build id"]);
            assert!(!fs::exists(file.folder.path().join(".debug")).expect("it can be told"));
        }
    }
}

#[test]
fn build_ids_are_listed_for_all_programs_or_for_none_when_asked() {
    require!("perf");
    let listed = |flags| {
        let file = Recorded::by_adit(&format!("-e cpu-clock -D 60000 {flags}"), busy(0));
        let has_list = !file.perf("report --header-only").contains("BUILD_ID");
        (has_list, file.perf("buildid-list").contains("/busy"))
    };
    assert_eq!(
        ["", "--buildid-all", "-B"].map(listed),
        [(true, false), (true, true), (false, false)]
    );
}

#[test]
fn a_container_that_has_gone_names_none_of_the_hosts_sources() {
    require!("chroot");
    let (file, program) =
        (Recorded::new(), Program::new("busy").flags(&["-O0", "-static"]).build());
    stdout_of(file.tool("install", "-D").arg(program).arg("image/service"));
    // It has ended before the half second that a long recording leaves between looks at its rings.
    file.record("-e cpu-clock", command("chroot", &["image", "/service", "300"])).assert_exit(0);

    let listing = file.adit("annotate --stdio -s heavy");
    assert!(listing.contains("ret") && !listing.contains("@heavy"), "{listing}");
    assert!(file.adit("annotate --stdio -s heavy --symfs /").contains("@heavy"));
}
