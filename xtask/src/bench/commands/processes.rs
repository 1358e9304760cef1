//! The time that each way of watching a command adds to it, when it starts thousands of processes.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use super::{Duel, forks};
use crate::bench::Bench;
use crate::bench::cost::Cost;
use crate::bench::probe::Probe;
use crate::bench::report::Row;
use crate::bench::tracer::{PerfProbes, Tracer};
use crate::host;

/// They run in the benchmark's folder, and write their files there.
const DUELS: [Duel; 6] = [
    Duel::alike("stat -o /dev/stdout -- INPUT", "task-clock"),
    Duel::alike("record -e cpu-clock -- INPUT", "").without_json(),
    Duel::alike("record -e cpu-clock -g -- INPUT", "")
        .against(Tracer::Perf, "record -e cpu-clock --call-graph dwarf -- INPUT")
        .without_json(),
    Duel::alike("count sched:sched_process_exec -- INPUT", "sched_process_exec")
        .against(Tracer::Perf, "stat -o /dev/stdout -e sched:sched_process_exec -- INPUT"),
    Duel::alike("count exit -- INPUT", "exit")
        .against(Tracer::Perf, "stat -o /dev/stdout -e adit_bench:* -- INPUT"),
    Duel::alike("trace exit -- INPUT", "").against(Tracer::Perf, "record -e adit_bench:* -- INPUT"),
];

pub(in crate::bench) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let libc = PathBuf::from(cmd!(bench.sh, "gcc -print-file-name=libc.so.6").read()?);
    let exit = [Probe { function: "exit", values: &[] }];
    let has_perf = bench.tracers.contains(&Tracer::Perf);
    let _defined = has_perf.then(|| PerfProbes::define(bench, &libc, &exit)).transpose()?;
    let (source, hold) =
        (host::workspace().join("xtask/src/bench/c/hold.c"), bench.dir.join("hold"));
    cmd!(bench.sh, "gcc -O2 -Wall -Wextra {source} -o {hold}").quiet().run()?;
    let (_inside, mut rows) = (bench.sh.push_dir(bench.dir), Vec::new());
    for count in [2, 300, 3_000].into_iter().take(if bench.quick { 1 } else { 3 }) {
        let (name, [shell, flag, script]) = (format!("{count} processes"), forks(count));
        let alone = cmd!(bench.sh, "{shell} {flag} {script}");
        let alone = Cost::of(bench, alone.into(), "", &bench.dir.join("answer"))?.millis;
        let label = format!("{name}: unwatched, which is left out below");
        rows.push(Row::new(label, [format!("{alone:.0} ms")].into_iter()));
        let held = cmd!(bench.sh, "{hold} {shell} {flag} {script}");
        let held = Cost::of(bench, held.into(), "", &bench.dir.join("answer"))?.millis - alone;
        let label = format!("{name}: the kernel's share, a bare ptrace of each fork");
        rows.push(Row::new(label, [format!("{held:.0} ms")].into_iter()));
        for duel in DUELS {
            rows.extend(duel.rows(
                bench,
                &name,
                &[&*shell, &flag, &script].map(OsStr::new),
                alone,
            )?);
        }
    }
    Ok(rows)
}
