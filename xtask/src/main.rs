//! `cargo xtask`: builds, tests and benchmarks adit.
//!
//! Every command runs from the workspace root, and first installs whatever it lacks.

mod ebpf;
mod host;
mod setup;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Builds, tests and benchmarks adit. Each command installs what it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the checked-in eBPF object
    BuildEbpf {
        /// Change nothing, and fail if the checked-in object is stale
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let sh = Shell::new()?;
    sh.change_dir(host::workspace());
    match task {
        Task::BuildEbpf { check: false } => ebpf::rebuild(&sh),
        Task::BuildEbpf { check: true } => ebpf::check(&sh),
    }
}
