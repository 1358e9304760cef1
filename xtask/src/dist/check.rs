//! Checks an installed adit as a user would: by tracing the example service with it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::vm::Machine;
use crate::{emulated, host, setup};

/// The script that does so. It takes the binary, and the folder that [`examples`] makes.
pub(super) const SCRIPT: &str = "xtask/src/dist/main-job";

/// Lints a Debian `package`, installs it into an empty root, and runs its binary where there is
/// nothing else but busybox.
pub(super) fn package(sh: &Shell, arch: Arch, package: &Path) -> Result<()> {
    setup::packages(sh, setup::DIST_CHECK)?;
    cmd!(sh, "lintian --fail-on=error,warning {package}").run()?;

    let root = arch.folder().join("installed");
    sh.remove_path(&root)?;
    sh.write_file(root.join("var/lib/dpkg/status"), "")?;
    let forced = "--force-architecture,not-root,bad-path";
    cmd!(sh, "dpkg --root={root} --log=/dev/null {forced} --install {package}").run()?;
    let adit = root.join("usr/bin/adit");

    let machine = Machine::new(sh, arch, None)?;
    let (initramfs, script) = (machine.initramfs("dist")?, host::workspace().join(SCRIPT));
    let examples = examples(sh, arch, &adit)?;
    [&adit, &script, &examples].iter().try_for_each(|path| initramfs.add(path).map(drop))?;
    initramfs.set_job(&format!("sh {script:?} {adit:?} {examples:?}"))?;
    machine.boot(initramfs, 600, || Ok(()))?;
    Ok(sh.remove_path(root)?)
}

/// Builds the example service, statically, and has `adit` compile the BPF object that is for it.
pub(super) fn examples(sh: &Shell, arch: Arch, adit: &Path) -> Result<PathBuf> {
    let (folder, gcc) = (sh.create_dir(arch.folder().join("examples"))?, arch.tool("gcc"));
    cmd!(sh, "{gcc} -O2 -g -static examples/orders.c -o {folder}/orders").run()?;
    let path = if arch == Arch::HOST { sh.var("PATH")? } else { emulated::compilers(sh)? };
    let compile = arch.run(sh, adit).args(["evlist", "-i", "examples/orders.bpf.c"]);
    compile.arg("--save-object").arg(folder.join("orders.bpf.o")).env("PATH", path).run()?;
    Ok(folder)
}
