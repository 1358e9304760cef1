//! A temporary folder in which a test takes binaries apart.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Adit, Program, Trace, command, stdout_of};

/// A probe of `orders.c` that takes DWARF, and what it shows.
pub(crate) const AMOUNT: &str = "handle req->amount";
const AMOUNTS: [i64; 3] = [100, 250, 30];

pub(crate) struct Workshop(TempDir);

impl Workshop {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().expect("there is a temporary folder"))
    }

    /// One that holds a copy of `program`, under its own name.
    pub(crate) fn with(program: Program) -> Self {
        let (shop, built) = (Self::new(), program.build());
        shop.put(&built, built.file_name().expect("a program has a name"));
        shop
    }

    /// Where `name` is. An absolute one is taken as if the folder were the root.
    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name.as_ref().strip_prefix("/").unwrap_or(name.as_ref()))
    }

    /// Copies a file in. `install` does it, since a file that this process had open for writing
    /// while another test forked could not be run.
    pub(crate) fn put(&self, file: impl AsRef<Path>, name: impl AsRef<Path>) {
        stdout_of(command("install", &["-D"]).arg(file.as_ref()).arg(self.path(name)));
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).expect("the file is there");
    }

    /// Runs a tool in the folder. No word of `line` may hold a space.
    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> String {
        let words = Vec::from_iter(line.split(' '));
        stdout_of(command(words[0], &words[1..]).current_dir(&self.0))
    }

    /// Moves the DWARF and the symbols of `name` to `NAME.debug`, and leaves a link to it.
    pub(crate) fn strip(&self, name: &str) {
        self.run(&format!("objcopy --only-keep-debug {name} {name}.debug"));
        self.run(&format!("objcopy --strip-all --add-gnu-debuglink={name}.debug {name}"));
    }

    pub(crate) fn build_id(&self, name: &str) -> String {
        let notes = self.run(&format!("readelf --notes {name}"));
        let id = notes.lines().find_map(|line| line.split_once("Build ID: "));
        id.expect("the linker adds a build id").1.to_owned()
    }

    pub(crate) fn command(&self, name: &str) -> Command {
        command(self.path(name), &[])
    }
}

/// Checks that [`AMOUNT`] can be read in `orders`.
#[track_caller]
pub(crate) fn assert_has_dwarf(options: &[&str], orders: Command) -> Trace {
    let trace = Adit::trace([&[AMOUNT], options].concat()).run(orders);
    assert_eq!(trace.numbers("req->amount"), AMOUNTS);
    trace
}
