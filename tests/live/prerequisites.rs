//! When tracing is impossible, adit says what would make it possible, and runs nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use crate::support::{ADIT, Process, catalog, command, require, stdout_of};

const NOBODY: u32 = 65534;

#[test]
fn an_unprivileged_user_is_pointed_to_sudo() {
    require!();
    // The build folder may be closed to other users. `cp` makes the copies because a file that
    // this process had open for writing could leak into another test's child, and be busy.
    let dir = tempfile::tempdir().unwrap();
    fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
    stdout_of(command("cp", &[ADIT]).arg(catalog::filter()).arg(dir.path()));

    let args = ["trace", "visit id", "--", "./filter", "operators"];
    let mut adit = command(dir.path().join("adit"), &args);
    adit.current_dir(&dir).uid(NOBODY).gid(NOBODY);
    let output = Process::spawn(adit).wait();

    output.assert_exit(1).assert_mentions(&["sudo"]);
    assert_eq!(output.stdout, "", "the command ran untraced");
}

#[test]
fn a_kernel_without_bpf_is_named_as_the_problem() {
    require!();
    let mut adit = command(catalog::without_bpf(), &[ADIT, "trace", "visit id", "--"]);
    adit.arg(catalog::filter()).arg("operators");
    let output = Process::spawn(adit).wait();

    output.assert_exit(1).assert_mentions(&["kernel"]);
    assert!(!output.stderr.contains("sudo"), "privileges would not help: {}", output.stderr);
    assert_eq!(output.stdout, "", "the command ran untraced");
}
