//! The tests that run in the guest, and all that they need there.

use std::path::PathBuf;
use std::{env, fmt};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::initramfs::Initramfs;
use crate::arch::Arch;
use crate::{ebpf, emulated, host};

/// The environment variables that the tests inherit from the host.
const INHERITED: &[&str] = &["CI", "RUST_BACKTRACE"];
/// The only module of `tests/resolve` that needs no other tool than a compiler.
const RESULTS: &str = "results::";

/// The tests that one machine runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Live,
    System,
}

/// The binaries that cargo built.
pub(super) struct Suite<'a> {
    sh: &'a Shell,
    arch: Arch,
    adit: PathBuf,
    /// The tests that also run on the host.
    live: PathBuf,
    /// The tests that trace the whole system.
    system: PathBuf,
    /// On another processor, those of `$retval` in each language too.
    resolve: Option<PathBuf>,
}

impl<'a> Suite<'a> {
    /// Builds the tests, and has them compile the programs that they trace.
    pub(super) fn build(sh: &'a Shell, arch: Arch) -> Result<Self> {
        let cargo = match arch {
            Arch::X86_64 => ebpf::build_example(sh).map(|()| cmd!(sh, "cargo test"))?,
            Arch::Arm64 => emulated::cargo_test(sh)?.arg("--test=resolve"),
        };
        // Naming the workspace selects the features of `cargo xtask test`, and so reuses its build.
        let messages = cargo
            .args(["--workspace", "--no-run", "--test=live", "--test=system"])
            .arg("--message-format=json-render-diagnostics")
            .read()?;
        let messages = messages.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?;
        let suite = Self {
            sh,
            arch,
            adit: executable(&messages, "adit")?,
            live: executable(&messages, "live")?,
            system: executable(&messages, "system")?,
            resolve: executable(&messages, "resolve").ok(),
        };

        let _inside = sh.push_dir(package());
        for tests in [&suite.live].into_iter().chain(&suite.resolve) {
            let command = match arch {
                // As root, because the tests on the host share the folder of programs and run as root.
                Arch::X86_64 => host::as_root(sh, tests),
                Arch::Arm64 => arch.run(sh, tests).env("PATH", emulated::compilers(sh)?),
            };
            command.args(["build_programs", "--quiet"]).run()?;
        }
        Ok(suite)
    }

    /// Whether any test that passes `filter` reads the kernel's debug information.
    pub(super) fn needs_debug_info(&self, filter: Option<&str>) -> Result<bool> {
        let list = self.arch.run(self.sh, &self.system).arg("--list").args(filter);
        Ok(list.read()?.contains("debug_info::"))
    }

    /// Copies the tests into the guest, and makes running them its job.
    pub(super) fn install(
        &self,
        part: Part,
        initramfs: &Initramfs,
        filter: Option<&str>,
    ) -> Result<()> {
        let results =
            self.resolve.iter().filter(|_| filter.is_none_or(|it| it.starts_with(RESULTS)));
        let results = results.map(|tests| (tests, filter.or(Some(RESULTS))));
        let runs = match part {
            Part::Live => vec![(&self.live, filter)],
            Part::System => [(&self.system, filter)].into_iter().chain(results).collect(),
        };
        let tests = runs.iter().map(|&(tests, _)| tests.clone());
        initramfs.set_job(&script(&runs))?;
        initramfs.add(package())?;
        initramfs.add(host::workspace().join("tests"))?;
        initramfs.add(host::workspace().join("examples"))?;
        if self.arch == Arch::X86_64 {
            initramfs.add(host::target().join("examples/shipping.bpf.o"))?;
            // Rust binaries link to libgcc_s, so it is there when libc loads it to unwind a thread.
            let programs = host::target().join("tmp/programs");
            return initramfs
                .add_programs(&Vec::from_iter(tests.chain([self.adit.clone(), programs])));
        }
        initramfs.add_as(&self.adit, emulated::adit().strip_prefix("/")?)?;
        let programs = self.arch.built().join("tmp/programs");
        tests.chain([programs]).try_for_each(|path| initramfs.add(path).map(drop))?;
        let root = self.arch.root(self.sh)?;
        let libraries = ["usr/lib/debug", "usr/lib/aarch64-linux-gnu/libstdc++.so.6"];
        initramfs.add_as(&root.join("lib"), "usr/lib")?;
        libraries
            .iter()
            .try_for_each(|name| initramfs.add_as(&root.join(name).canonicalize()?, name))
    }
}

/// A script that runs each binary with its filter, and fails if any does.
fn script(runs: &[(&PathBuf, Option<&str>)]) -> String {
    let mut script = format!("cd {} || exit\nexport ADIT_VM=1\n", quote(package().display()));
    for name in INHERITED {
        if let Ok(value) = env::var(name) {
            script += &format!("export {name}={}\n", quote(value));
        }
    }
    for (tests, filter) in runs {
        let filter = filter.map(quote).unwrap_or_default();
        script += &format!("{} --color=never {filter} || failed=1\n", quote(tests.display()));
    }
    script + "exit ${failed:-0}\n"
}

/// The folder of the tests' package, in which cargo would start them.
fn package() -> PathBuf {
    host::workspace().join("userspace/cli")
}

fn executable(messages: &[Value], target: &str) -> Result<PathBuf> {
    messages
        .iter()
        .filter(|message| message["target"]["name"] == target)
        .find_map(|message| message["executable"].as_str())
        .map(PathBuf::from)
        .with_context(|| format!("cargo built no `{target}`"))
}

/// Makes one shell word of `text`.
fn quote(text: impl fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}
