//! Installs what a task lacks, after saying what. Packages go by their Debian names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

use crate::host;

/// What the build of libbpf needs, and so each build or check of adit.
pub(crate) const BUILD: &[&str] = &["gcc", "make", "pkg-config", "libelf-dev", "zlib1g-dev"];
/// What builds the example service.
pub(crate) const EXAMPLE: &[&str] = &["gcc", "libc6-dev"];
/// What the tests compile with, compare against and trace.
pub(crate) const TESTS: &[&str] = &[
    "gcc",
    "g++",
    "clang-14",
    "clang-22",
    "lld-22",
    "gdb",
    "binutils",
    "python3",
    "python3.11-dbg",
    "libc6-dbg",
    "libc++-22-dev",
    "libc++abi-22-dev",
    "golang-go",
    "gcc-aarch64-linux-gnu",
    "libc6-dev-arm64-cross",
    "gcc-powerpc64le-linux-gnu",
    "gcc-s390x-linux-gnu",
    "llvm-22",
    "dwz",
    "xz-utils",
    "debuginfod",
    "iproute2",
    "systemtap-sdt-dev",
    "linux-perf",
    "valgrind",
    "libipt-dev",
    "tmux",
    "chromium",
];
/// What follows a program for a simulated PT recording.
pub(crate) const PT_TRACE: &[&str] = &["valgrind", "gcc", "pkg-config"];
/// What makes the files that are fuzzed and damaged.
pub(crate) const SAMPLES: &[&str] = &[
    "g++",
    "clang-22",
    "gcc-aarch64-linux-gnu",
    "libc6-dev-arm64-cross",
    "systemtap-sdt-dev",
    "linux-perf",
    "valgrind",
];
/// What boots the virtual machine.
pub(crate) const VM: &[&str] = &["qemu-system-x86", "busybox-static", "cpio"];
/// What boots the one for arm64.
pub(crate) const ARM64_VM: &[&str] = &["qemu-system-arm", "cpio"];
/// What builds programs for arm64.
pub(crate) const ARM64: &[&str] =
    &["gcc-aarch64-linux-gnu", "g++-aarch64-linux-gnu", "libc6-dev-arm64-cross"];
/// The packages for arm64 that adit is linked with, and that its machine has. They are only unpacked.
pub(crate) const ARM64_ROOT: &[&str] = &[
    "libc6-dev",
    "libelf-dev",
    "zlib1g-dev",
    "libelf1",
    "zlib1g",
    "busybox-static",
    "libc6",
    "libc6-dbg",
    "libgcc-s1",
    "libstdc++6",
];
/// What packs a release.
pub(crate) const DIST: &[&str] = &["binutils", "dpkg", "git", "libc6-dev"];
/// What checks one.
pub(crate) const DIST_CHECK: &[&str] = &["lintian", "clang-22"];
/// What the benchmark builds with and traces.
pub(crate) const BENCH: &[&str] = &["gcc", "libc6-dev", "binutils", "python3.11-dbg"];
/// The server that the soak traces, and its benchmark.
pub(crate) const SOAK: &[&str] = &["redis-tools"];
/// What checks the scripts.
pub(crate) const LINT: &[&str] = &["shellcheck", "flake8", "mypy"];
/// What strips the eBPF object.
const LLVM: &[&str] = &["llvm-22"];
/// What bpf-linker is built against.
const LLVM_DEV: &[&str] = &["llvm-22-dev", "libpolly-22-dev", "libzstd-dev", "g++"];

const LLVM_BIN: &str = "/usr/lib/llvm-22/bin";
const BPF_LINKER: &str = "0.13.0";
const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";
const CARGO_DENY: &str = "0.19.0";
const FIREFOX_PROFILER: &str = "@firefox-devtools/profiler-cli@0.10.0";
const PERFETTO: &str = "perfetto==0.60.0";

/// Installs those of the Debian `packages` that are missing.
pub(crate) fn packages(sh: &Shell, packages: &[&str]) -> Result<()> {
    if host::which("apt-get").is_none() {
        eprintln!("note: this needs the equivalents of Debian's {}", packages.join(" "));
        return Ok(());
    }
    let missing: Vec<_> = packages.iter().copied().filter(|it| !is_installed(sh, it)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    eprintln!("installing {names}");
    let install = host::as_root(sh, "env")
        .args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq"])
        .arg("--no-install-recommends")
        .args(missing);
    update_package_lists(sh)
        .and_then(|()| Ok(install.ignore_stdout().run()?))
        .with_context(|| format!("cannot install packages. As root, run: apt-get install {names}"))
}

/// Brings apt's idea of the available versions up to date.
fn update_package_lists(sh: &Shell) -> Result<()> {
    Ok(host::as_root(sh, "apt-get").args(["update", "-qq"]).run()?)
}

/// Installs what the tests read timelines with: the Firefox Profiler, and Perfetto's definitions.
pub(crate) fn viewers(sh: &Shell) -> Result<()> {
    let dir = host::target().join("tmp/viewers");
    for (tool, package) in [("npm", "npm"), ("pip3", "python3-pip")] {
        if host::which(tool).is_none() {
            packages(sh, &[package])?;
        }
    }
    if !dir.join("node_modules/.bin/profiler-cli").exists() {
        cmd!(
            sh,
            "npm install --silent --no-audit --ignore-scripts --prefix {dir} {FIREFOX_PROFILER}"
        )
        .run()?;
    }
    if !dir.join("perfetto").exists() {
        cmd!(sh, "pip3 install --quiet --no-compile --target {dir} {PERFETTO}").run()?;
    }
    Ok(())
}

fn is_installed(sh: &Shell, package: &str) -> bool {
    let query = cmd!(sh, "dpkg-query --show --showformat '${db:Status-Status}\\n' {package}");
    query.ignore_stderr().read().is_ok_and(|states| states.lines().any(|it| it == "installed"))
}

/// Installs the rustup `component` unless `cargo SUBCOMMAND` already works.
pub(crate) fn cargo_tool(sh: &Shell, subcommand: &str, component: &str) -> Result<()> {
    if cmd!(sh, "cargo {subcommand} --version").ignore_stderr().read().is_ok() {
        return Ok(());
    }
    eprintln!("installing {component}");
    cmd!(sh, "rustup component add {component}")
        .run()
        .with_context(|| format!("cannot install {component}. Get it where you got rustc"))
}

/// Installs cargo-fuzz, and what it builds libFuzzer with.
pub(crate) fn cargo_fuzz(sh: &Shell) -> Result<()> {
    packages(sh, &["g++"])?;
    if host::which("cargo-fuzz").is_none() {
        cmd!(sh, "cargo install --locked {CARGO_FUZZ}").run()?;
    }
    Ok(())
}

/// Installs cargo-deny under `target`, and returns its path. conda-forge's spares a long build.
pub(crate) fn cargo_deny(sh: &Shell) -> Result<PathBuf> {
    let prefix = host::target().join("cargo-deny");
    let program = host::which("cargo-deny").unwrap_or(prefix.join("bin/cargo-deny"));
    if !program.exists() {
        match host::which("micromamba") {
            Some(_) => from_conda(sh, &format!("cargo-deny={CARGO_DENY}"), &prefix)?,
            None => {
                cmd!(sh, "cargo install --locked --root {prefix} cargo-deny@{CARGO_DENY}").run()?;
            }
        }
    }
    Ok(program)
}

fn from_conda(sh: &Shell, package: &str, prefix: &Path) -> Result<()> {
    Ok(cmd!(sh, "micromamba create -qy -p {prefix} -c conda-forge --no-deps {package}").run()?)
}

/// Installs the standard library for a `target`.
pub(crate) fn rust_std(sh: &Shell, target: &str) -> Result<()> {
    if Path::new(&cmd!(sh, "rustc --print target-libdir --target {target}").read()?).is_dir() {
        return Ok(());
    }
    cmd!(sh, "rustup target add {target}")
        .run()
        .with_context(|| format!("cannot install Rust for {target}. Get it where you got rustc"))
}

/// Installs what compiles Rust to eBPF, and puts it on the shell's `PATH`.
///
/// Returns the folder that holds the standard library's sources.
pub(crate) fn ebpf_toolchain(sh: &Shell) -> Result<PathBuf> {
    let path = sh.var("PATH")?;
    if !path.starts_with(LLVM_BIN) {
        sh.set_var("PATH", format!("{LLVM_BIN}:{path}"));
    }
    // First, since it is the likeliest to fail, and bpf-linker takes minutes.
    let sources = rust_src(sh)?;
    packages(sh, LLVM)?;
    bpf_linker(sh)?;
    Ok(sources)
}

fn bpf_linker(sh: &Shell) -> Result<()> {
    if cmd!(sh, "bpf-linker --version").read().is_ok_and(|it| it.ends_with(BPF_LINKER)) {
        return Ok(());
    }
    packages(sh, LLVM_DEV)?;
    eprintln!("installing bpf-linker {BPF_LINKER}");
    cmd!(sh, "cargo install bpf-linker --version {BPF_LINKER}")
        .args(["--no-default-features", "--features", "llvm-22"])
        .run()
        .context("cannot build bpf-linker, which needs LLVM 22's libraries and llvm-config")
}

fn rust_src(sh: &Shell) -> Result<PathBuf> {
    const SOURCES: &str = "lib/rustlib/src/rust";
    let sources = Path::new(&cmd!(sh, "rustc --print sysroot").read()?).join(SOURCES);
    if sources.join("library").is_dir() {
        return Ok(sources);
    }
    eprintln!("installing rust-src");
    if cmd!(sh, "rustup component add rust-src").run().is_ok() {
        return Ok(sources);
    }
    if host::which("micromamba").is_none() {
        bail!("cannot install the standard library's sources. Put rust-src in {sources:?}");
    }
    let rustc = cmd!(sh, "rustc --version").read()?;
    let version = rustc.split(' ').nth(1).context("rustc did not give its version")?;
    let prefix = host::target().join("rust-src");
    from_conda(sh, &format!("rust-src={version}"), &prefix)?;
    sh.create_dir(&sources)?;
    let unpacked = prefix.join(SOURCES);
    cmd!(sh, "cp -RLT {unpacked} {sources}").run()?;
    Ok(sources)
}
