//! `-a`, `-d` and `-l`. Events belong to the machine, so each test keeps to a group of its own.

use std::path::PathBuf;
use std::{fs, process};

use crate::support::{ADIT, Output, Process, Program, command, require};
use crate::workshop::Workshop;

const TRACEFS: &str = "/sys/kernel/tracing";

/// Runs the arguments where tracefs is mounted, and leaves the machine's mounts as they are.
fn with_tracefs(args: &[&str]) -> Output {
    let script =
        format!("mountpoint -q {TRACEFS} || mount -t tracefs nodev {TRACEFS}; exec \"$@\"");
    Process::spawn(command("unshare", &[&["--mount", "sh", "-c", &script, "sh"], args].concat()))
        .wait()
}

/// A group of events on a private copy of the program. Dropping it removes them.
struct Group {
    name: String,
    program: PathBuf,
    _shop: Workshop,
}

impl Group {
    fn new(test: &str) -> Self {
        let shop = Workshop::with(Program::new("inspected").flags(&["-no-pie"]));
        let program = fs::canonicalize(shop.path("inspected")).expect("the copy is there");
        Self { name: format!("adit_{test}_{}", process::id()), program, _shop: shop }
    }

    fn add(&self, probes: &[&str]) -> Output {
        let flags =
            Vec::from_iter(probes.iter().map(|probe| format!("--add={}:{probe}", self.name)));
        let program = self.program.to_string_lossy();
        let args =
            [ADIT, "probe", "-x", &program].into_iter().chain(flags.iter().map(String::as_str));
        with_tracefs(&Vec::from_iter(args))
    }

    fn run(&self, flag: &str, events: &str) -> Output {
        with_tracefs(&[ADIT, "probe", flag, &format!("{}:{events}", self.name)])
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.run("-d", "*");
    }
}

#[test]
fn events_are_added_listed_and_removed() {
    require!("unshare");
    let group = Group::new("listed");
    let (name, program) = (&group.name, group.program.display());
    let added = group.add(&["first=settle rate", "second=main"]);
    let first = format!("  {name}:first (on settle in {program} with rate)\n");
    let second = format!("  {name}:second (on main in {program})\n");
    assert_eq!(added.assert_exit(0).stdout, format!("{first}{second}"));
    group.add(&["first=main"]).assert_exit(1).assert_mentions(&["exists"]);

    assert_eq!(
        group.run("-d", "f*").assert_exit(0).stdout,
        format!("Removed event: {name}:first\n")
    );
    assert_eq!(group.run("-l", "*").assert_exit(0).stdout, second);
    group.run("-d", "first").assert_exit(1);
}

#[test]
fn a_refused_definition_takes_the_others_with_it() {
    require!("unshare");
    let group = Group::new("refused");
    // Every event has a field of this name already.
    group
        .add(&["good=main", "bad=settle common_pid=rate"])
        .assert_exit(1)
        .assert_mentions(&["bad"]);
    assert_eq!(group.run("-l", "*").assert_exit(0).stdout, "");
}

#[test]
fn ftrace_records_the_programs_values() {
    require!("unshare");
    let group = Group::new("values");
    group
        .add(&["hit=settle rate order->quantity order->sizes orders_seen order->note $comm"])
        .assert_exit(0);
    let script = r#"mkdir "$1" && cd "$1" && echo 1 >"events/$2/enable" && "$3" && cat trace
        cd / && rmdir "$1""#;
    let instance = format!("{TRACEFS}/instances/{}", group.name);
    let trace = with_tracefs(&[
        "sh",
        "-c",
        script,
        "sh",
        &instance,
        &group.name,
        &group.program.to_string_lossy(),
    ]);
    let expected = r#"rate=5 quantity=3 sizes={1,2,3} orders_seen=41 note="rush" comm="inspected""#;
    assert!(trace.assert_exit(0).stdout.contains(expected), "{}", trace.stdout);
}
