//! The tests and lints that run on the host.

use std::ffi::OsString;
use std::thread::available_parallelism;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, ebpf, host, setup};

/// Cargo builds as the user, and starts only the finished test binaries through sudo.
const SUDO_RUNNER: &str = "--config=target.'cfg(unix)'.runner=['sudo','--preserve-env']";

/// Runs every test of the workspace. Those that attach probes need root.
pub(crate) fn test(sh: &Shell, args: &[OsString]) -> Result<()> {
    setup::packages(sh, setup::TESTS)?;
    setup::viewers(sh)?;
    ebpf::refresh(sh)?;
    ebpf::build_example(sh)?;
    let runner = (!host::is_root()).then_some(SUDO_RUNNER);
    // Much of a test's time is spent waiting for the kernel or a terminal.
    let threads = (2 * available_parallelism()?.get()).to_string();
    let threads = sh.var("RUST_TEST_THREADS").unwrap_or(threads);
    let test = cmd!(sh, "cargo test --workspace --no-fail-fast {runner...} {args...}");
    Ok(test.env("RUST_TEST_THREADS", threads).run()?)
}

/// Fails on any complaint of rustfmt, cargo-deny, clippy, or the checkers of the shell and Python scripts.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    setup::packages(sh, setup::LINT)?;
    setup::cargo_tool(sh, "fmt", "rustfmt")?;
    setup::cargo_tool(sh, "clippy", "clippy")?;

    let strict = ["--", "-Dwarnings"];
    cmd!(sh, "cargo fmt --all --check").run()?;
    // Its targets only call `xtask/fuzzed`, which clippy sees.
    cmd!(sh, "cargo fmt --manifest-path fuzz/Cargo.toml --check").run()?;
    let deny = setup::cargo_deny(sh)?;
    cmd!(sh, "{deny} check --deny=warnings licenses bans sources").run()?;
    dist::crates::check_contents(sh)?;
    cmd!(sh, "shellcheck .ci/run xtask/src/vm/init xtask/src/dist/main-job").run()?;
    let scripts = cmd!(sh, "git ls-files *.py").read()?;
    let scripts = &Vec::from_iter(scripts.lines());
    cmd!(sh, "flake8 --max-line-length=100 {scripts...}").run()?;
    // The `gdb` module exists only inside gdb.
    let mypy = ["--disallow-untyped-defs", "--ignore-missing-imports", "--cache-dir=target/mypy"];
    cmd!(sh, "mypy {mypy...} {scripts...}").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets {strict...}").run()?;
    // "All" leaves out the tests that are marked `test = false` because only the VM runs them.
    cmd!(sh, "cargo clippy --workspace --test * {strict...}").run()?;
    Ok(ebpf::cargo(sh, "clippy")?.args([ebpf::PROGRAMS, ebpf::EXAMPLE]).args(strict).run()?)
}
