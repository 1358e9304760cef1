//! `adit stat`, on programs whose counts are known, and beside perf.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::{
    ADIT, Counts, Output, Process, Program, Worker, as_nobody, command, require, stat, syscalls,
    wait_until,
};

const GETPPID: &str = "syscalls:sys_enter_getppid";
const SEEKS: &str = "-e syscalls:sys_enter_lseek --filter fd>=1000";

fn counted(times: u32) -> Command {
    let program =
        Program::new("counted").flags(&["-no-pie", "-Wl,--section-start=fixed=0x20000000"]);
    command(program.build(), &[&times.to_string()])
}

fn shell(script: &str) -> Command {
    command("sh", &["-c", script])
}

fn output(command: Command) -> Output {
    Process::spawn(command).wait()
}

fn by_perf(adit: &Command) -> Command {
    let mut perf = command("perf", &[]);
    perf.args(adit.get_args()).env("LC_ALL", "C");
    perf
}

/// Counts in running tasks while `work` is done. The command says when counting has begun.
fn while_attached(flags: &str, work: impl FnOnce()) -> Counts {
    let mut adit = Process::spawn(stat(&format!("-j {flags}"), shell("echo counting; read end")));
    adit.await_stdout("counting");
    work();
    adit.send("");
    Counts::from(adit.wait().assert_exit(0))
}

#[test]
fn system_calls_breakpoints_and_probes_count_exactly() {
    require!();
    let flags = format!("-e {GETPPID},step -e mem:0x10000000/8:w:u -e func:getppid");
    let counts = Counts::of(stat(&flags, counted(300)));
    assert_eq!(counts.column("event"), [GETPPID, "step", "mem:0x10000000/8:w:u", "getppid"]);
    assert_eq!(counts.numbers(), [300; 4]);
    assert_eq!(Counts::of(stat("-e mem:0x20000000:x", counted(300))).numbers(), [300]);
    assert_eq!(Counts::of(stat("-e step --if n>=290", counted(300))).numbers(), [10]);
}

#[test]
fn page_faults_are_those_of_the_command_alone_as_in_perf() {
    require!("perf");
    let adit = |pages| stat("-e {faults,minor-faults}:u", counted(pages));
    let theirs = output(by_perf(&stat("-x, -e {faults,minor-faults}:u", counted(2000))));
    let line = theirs.stderr.lines().find(|line| line.contains(",faults,")).unwrap();
    let theirs: u64 = line.split(',').next().unwrap().parse().unwrap();
    let [few, many] = [0, 2000].map(|pages| Counts::of(adit(pages)).numbers());
    // Where the stack and the libraries lie changes the rest by a few.
    assert!((many[0] - few[0]).abs_diff(2000) < 12, "{few:?} {many:?}");
    assert!(many[0].abs_diff(theirs) < 12 && many[0].abs_diff(many[1]) < 12, "{many:?} {theirs}");
}

#[test]
fn children_count_unless_they_are_not_to_inherit() {
    require!();
    let seeks =
        |flags: &str| Counts::of(stat(flags, syscalls("seek fork seek exec seek"))).numbers();
    assert_eq!(seeks(SEEKS), [9]);
    assert_eq!(seeks(&format!("-i {SEEKS}")), [3]);
    assert_eq!(seeks(&format!("{SEEKS} --filter offset==2 {SEEKS} --group")), [3, 9]);
    assert_eq!(seeks("-e syscalls:sys_enter_lseek/no-inherit/ --filter fd>=1000"), [3]);
}

#[test]
fn a_process_has_all_its_threads_counted_and_a_thread_only_itself() {
    require!();
    let mut worker = Worker::start();
    let pid = worker.pid;
    let mut work = || {
        for order in ["call getppid 0 1", "old-thread getppid 0 20", "new-thread getppid 0 300"] {
            worker.order(order);
        }
    };
    assert_eq!(
        while_attached(&format!("-p {pid} -e {GETPPID},getppid"), &mut work).numbers(),
        [321, 321]
    );
    assert_eq!(while_attached(&format!("-p {pid} -i -e {GETPPID}"), &mut work).numbers(), [21]);

    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let old = threads.map(|it| it.unwrap().file_name().display().to_string().parse().unwrap());
    let old: i32 = old.filter(|&thread| thread != pid).min().unwrap();
    assert_eq!(
        while_attached(&format!("-t {old} -e {GETPPID},getppid"), &mut work).numbers(),
        [20, 20]
    );
    worker.quit();
}

#[test]
fn threads_that_start_while_it_attaches_count_once_each() {
    require!();
    let program = Program::new("crowd").build();
    // While another has the tracepoint, closing it takes no time, and attempts follow one another fast.
    let mut other =
        Process::spawn(stat(&format!("-e {GETPPID}"), shell("echo counting; read end")));
    other.await_stdout("counting");
    let mut crowd = Process::spawn(command(program, &[]));
    crowd.await_stdout("ready");
    let mut threads = 0;
    let counts = while_attached(&format!("-p {} -e {GETPPID},{GETPPID}", crowd.pid()), || {
        crowd.send("");
        threads = crowd.await_stdout("done ").parse().unwrap();
    });
    assert_eq!(counts.numbers(), [threads; 2]);
}

#[test]
fn counting_ends_with_the_process_or_on_a_signal() {
    require!();
    for interrupts in [false, true] {
        let mut worker = Worker::start();
        let flags = ["stat", "-j", "-I", "20", "-e", GETPPID, "-p", &worker.pid.to_string()];
        let mut adit = Process::spawn(command(ADIT, &flags));
        adit.await_stderr("{");
        worker.call("getppid", 0..50);
        adit.await_stderr("{");
        worker.call("getppid", 0..7);
        if interrupts {
            adit.signal(Signal::SIGINT);
        } else {
            worker.quit();
        }
        let counts = Counts::from(adit.wait().assert_exit(0));
        let values =
            counts.column("counter-value").into_iter().filter_map(|it| it.parse::<f64>().ok());
        assert_eq!(values.sum::<f64>(), 57.0, "the intervals add up");
        assert!(counts.0.is_sorted_by_key(|line| line["interval"].as_f64().unwrap()));
    }
}

#[test]
fn repeated_runs_give_the_mean_and_its_error() {
    require!();
    let folder = tempfile::tempdir().unwrap();
    let (runs, program) = (folder.path().join("runs"), counted(0));
    // Its runs make 100, 200 and 300 steps.
    let script = format!(
        "echo >> {0}; exec {1} $(wc -l < {0})00",
        runs.display(),
        program.get_program().display()
    );
    let counts = Counts::of(stat("-r 3 -e mem:0x20000000:x", shell(&script)));
    assert_eq!(counts.numbers(), [200]);
    assert_eq!(counts.0[0]["variance"], 28.87, "100 / sqrt(3), of 200");
    assert_eq!(Counts::of(stat("-r 2 -e step", counted(40))).numbers(), [40]);

    fs::remove_file(&runs).unwrap();
    let adit = Process::spawn(stat("-r 0 -e cs", shell(&format!("echo >> {}", runs.display()))));
    wait_until("it has run a few times", || fs::read(&runs).is_ok_and(|lines| lines.len() > 3));
    adit.signal(Signal::SIGINT);
    adit.wait().assert_mentions(&[" runs):", "seconds time elapsed"]);
}

#[test]
fn the_commands_fate_is_passed_on() {
    require!();
    output(stat("", shell("exit 7")))
        .assert_exit(7)
        .assert_mentions(&["task-clock", "page_faults_per_second"]);
    output(stat("-n", shell("kill -SEGV $$")))
        .assert_exit(139)
        .assert_mentions(&["sh was killed by SIGSEGV"]);
    let missing = output(stat("", command("/no/such", &[])));
    assert_eq!(missing.assert_exit(1).stderr.lines().count(), 1, "{missing:?}");

    let times =
        Counts::of(stat("--timeout 50 -e duration_time", command("sleep", &["100"]))).values();
    assert!((50e6..30e9).contains(&times[0]), "{times:?}");
    assert_eq!(
        Counts::of(stat("-I 10 --interval-count 1 -e cs", command("sleep", &["100"]))).0.len(),
        1
    );
}

#[test]
fn the_times_agree_with_the_clock_of_the_task() {
    require!();
    let busy = command(Program::new("busy").build(), &["100"]);
    let counts = Counts::of(stat("-e task-clock,user_time,system_time,duration_time", busy));
    let [clock, user, system, elapsed] = counts.values()[..] else { panic!("{counts:?}") };
    assert_eq!(counts.column("unit"), ["msec", "ns", "ns", "ns"]);
    // The clock of the task also runs while a hypervisor has taken its CPU.
    assert!(user > system && (0.3..1.2).contains(&((user + system) / 1e6 / clock)), "{counts:?}");
    let utilized: f64 = counts.0[0]["metric-value"].as_str().unwrap().parse().unwrap();
    assert!((utilized - clock * 1e6 / elapsed).abs() < 1e-4, "{counts:?}");
}

#[test]
fn an_event_that_the_machine_lacks_spoils_no_others() {
    require!();
    let counts =
        Counts::of(stat(&format!("-e {{software/config=999/,{GETPPID},faults}}"), counted(5)));
    assert_eq!(counts.column("counter-value")[..2], ["<not supported>", "5.000000"]);

    let worker = Worker::start();
    let pid = worker.pid;
    let asleep = |task: std::io::Result<fs::DirEntry>| {
        fs::read_to_string(task.unwrap().path().join("stat")).unwrap().contains(") S ")
    };
    wait_until("it sleeps", || fs::read_dir(format!("/proc/{pid}/task")).unwrap().all(asleep));
    assert_eq!(
        while_attached(&format!("-p {pid} -e cs"), || ()).column("counter-value"),
        ["<not counted>"]
    );
}

#[test]
fn text_and_fields_are_laid_out_as_perfs() {
    require!("perf");
    // Times differ from run to run, and the width of the names from version to version.
    let shape = |output: Output| {
        let line = |line: &str| {
            let is_timed = line.contains("seconds") || line.contains(',');
            let masked = line.split_inclusive([',', ' ']).map(|word| {
                match word.trim_end_matches(',').trim().parse::<f64>() {
                    Ok(number) if is_timed && ![25.0, 100.0].contains(&number) => "N ",
                    _ => word,
                }
            });
            let masked = String::from_iter(masked);
            let kept = masked.split("  ( +-").next().unwrap().trim_end();
            if is_timed { kept.trim_start() } else { kept }.to_owned()
        };
        Vec::from_iter(output.assert_exit(0).stderr.lines().map(line))
    };
    for flags in ["", "-x,", "-r 2", "-r 2 -x,"] {
        let mut adit = stat(&format!("{flags} -e mem:0x20000000:x"), counted(25));
        adit.env("LC_ALL", "C");
        assert_eq!(shape(output(by_perf(&adit))), shape(output(adit)), "{flags}");
    }
}

#[test]
fn a_file_is_replaced_or_added_to() {
    require!();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (append, runs) in [("", 1), ("--append", 2), ("", 1)] {
        let flags = format!("-x\\t -e mem:0x20000000:x -o {} {append}", file.path().display());
        assert_eq!(output(stat(&flags, counted(3))).assert_exit(0).stderr, "");
        let text = fs::read_to_string(&file).unwrap();
        assert_eq!(
            ["# started on ", "\n3\t\tmem:"].map(|it| text.matches(it).count()),
            [runs; 2],
            "{text}"
        );
    }
    output(stat("-o /dev/full", counted(0)))
        .assert_exit(1)
        .assert_mentions(&["/dev/full", "No space"]);
}

#[test]
fn flags_that_cannot_be_followed_are_refused_before_anything_runs() {
    require!();
    let refusals = [
        ("-A", 2, "needs -a or -C"),
        ("--per-core", 2, "does not support perf's `stat --per-core`"),
        ("-e cs --filter x", 2, "must follow an -e that has a tracepoint"),
        ("-e cs --if x", 2, "--if is for probes"),
        ("-e cs --sample 10", 2, "--sample is for probes"),
        ("-e malloc -i", 2, "does not confine probes"),
        ("-e cs -G a,b", 2, "more cgroups than"),
        ("-C 3-1", 2, "not a CPU or a range"),
        ("-C 9999", 1, "CPU 9999 is not online"),
        ("-p 99999999", 1, "no process 99999999"),
        ("-e sched:sched_switch --filter pid==1", 1, "the fields: prev_comm"),
        ("-e mem:0x1001/8", 1, "a multiple of it"),
        ("-e mem:0x10,mem:0x20,mem:0x30,mem:0x40,mem:0x50", 1, "no breakpoint left"),
        ("-e cyles", 1, "similar events: cycles"),
    ];
    for (flags, code, message) in refusals {
        let refused = output(stat(flags, command("echo", &["ran"])));
        assert_eq!(refused.assert_exit(code).assert_mentions(&[message]).stdout, "", "{flags}");
    }
}

#[test]
fn without_privileges_it_counts_what_the_kernel_allows() {
    require!();
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let level: i32 = level.trim().parse().unwrap();
    let run = |flags: &[&str]| as_nobody(&[&["stat", "-j"], flags, &["true"]].concat());
    let plain = run(&["-e", "faults,task-clock"]);
    if level > 2 && !plain.status.success() {
        plain.assert_mentions(&["perf_event_paranoid", "sudo"]);
        return;
    }
    let counts = Counts::from(plain.assert_exit(0));
    assert!(counts.numbers()[0] > 10);
    if level >= 2 {
        assert_eq!(counts.column("event"), ["faults:u", "task-clock:u"]);
        run(&["-e", "faults:k"])
            .assert_exit(1)
            .assert_mentions(&["watch the kernel", "perf_event_paranoid=1"]);
    }
    let roots = Worker::start();
    run(&["-p", &roots.pid.to_string()])
        .assert_exit(1)
        .assert_mentions(&["another user's", "sudo"]);
}
