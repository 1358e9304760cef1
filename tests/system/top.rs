//! `top` on the whole machine, and on a cgroup.

use std::fs;

use nix::sys::signal::Signal;

use crate::assert_in_vm;
use crate::cgroup::{Cgroup, ROOT};
use crate::support::{ADIT, Process, catalog, command};

#[test]
fn top_sees_every_process_unless_it_is_given_a_cgroup() {
    assert_in_vm();
    let _group = Cgroup::new(ROOT, "adit-top");
    let mut both = [(); 2].map(|()| Process::spawn(command(catalog::heated(), &["obey"])));
    let pids = both.each_mut().map(|it| it.await_stdout("pid "));
    fs::write(format!("{ROOT}/adit-top/cgroup.procs"), &pids[0]).expect("it can move");

    for (target, expected) in [("", [true, true]), (" --cgroup adit-top", [true, false])] {
        let line = format!("top -e page-faults -c 1 -z -d 1 --json -s tgid,symbol{target}");
        let mut top = Process::spawn(command(ADIT, &Vec::from_iter(line.split(' '))));
        top.await_stdout(r#"{"interval""#);
        for process in &mut both {
            process.send("50");
            process.await_stdout("done");
        }
        top.signal(Signal::SIGINT);
        let output = top.wait();
        let has_row = |pid| {
            let key = format!(r#"{{"id":{pid},"comm":"heated"}},"symbol":"touch""#);
            output.assert_exit(0).stdout.contains(&key)
        };
        assert_eq!(pids.each_ref().map(has_row), expected, "{}", output.stdout);
    }
}
