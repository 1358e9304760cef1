//! Runs a command under the valgrind tool in `c/follow.c`.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::{Run, log};

const TOOL: &str = include_str!("../c/follow.c");

impl Run {
    /// Runs `command`, with its environment and folder, and all that it starts. It must succeed.
    pub fn follow(command: &Command, output: Stdio) -> Result<Self> {
        let folder = TempDir::new()?;
        build_tool(folder.path()).context("cannot build the valgrind tool")?;
        let log = folder.path().join("log");
        File::create(&log)?;

        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--tool=follow", "--quiet", "--trace-children=yes", "--vgdb=no"]);
        valgrind.args(["--run-libc-freeres=no", "--run-cxx-freeres=no", "--fair-sched=yes"]);
        valgrind.arg(format!("--log={}", log.display()));
        valgrind.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => valgrind.env(name, value),
                None => valgrind.env_remove(name),
            };
        }
        valgrind.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
        valgrind.env("VALGRIND_LIB", folder.path()).stdout(output);
        let status = valgrind.status().context("cannot run valgrind")?;
        ensure!(status.success(), "{} ended with {status}", command.get_program().display());
        log::read(File::open(log)?)
    }
}

fn build_tool(folder: &Path) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(folder);
    sh.write_file("follow.c", TOOL)?;
    let ask = |what: &str| cmd!(sh, "pkg-config {what} valgrind").read();
    let (includes, libraries) = (ask("--cflags")?, ask("--libs")?);
    let address = ask("--variable=valt_load_address")?;
    cmd!(sh, "gcc -O2 -Wall follow.c -o follow-amd64-linux -DVGA_amd64 -DVGO_linux")
        .args(["-DVGP_amd64_linux", "-fno-stack-protector", "-fno-builtin", "-fno-pie"])
        .args(["-static", "-nostdlib", "-u_start", &format!("-Wl,-Ttext-segment={address}")])
        .args(includes.split_whitespace().chain(libraries.split_whitespace()))
        .arg("-lgcc-sup-amd64-linux")
        .quiet()
        .run()?;
    // Valgrind loads this library into the program. An empty one adds no code to the trace.
    cmd!(sh, "gcc -shared -nostdlib -xc /dev/null -o vgpreload_core-amd64-linux.so")
        .quiet()
        .run()?;
    Ok(())
}
