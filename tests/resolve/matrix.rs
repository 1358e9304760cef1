//! The ways to build a C program that adit is held to.

use std::process::Command;
use std::{fmt, thread};

use crate::support::{Program, command};

pub(crate) const CLANG: &str = "clang-22";
pub(crate) const LLD: &str = "/usr/lib/llvm-22/bin/ld.lld";

#[derive(Clone, Copy)]
pub(crate) struct Build {
    compiler: &'static str,
    level: u8,
    dwarf: u8,
    pie: bool,
    lld: bool,
}

impl Build {
    pub(crate) const GCC_O0: Self = Self { level: 0, ..Self::GCC_O2 };
    pub(crate) const GCC_O2: Self =
        Self { compiler: "gcc", level: 2, dwarf: 5, pie: true, lld: false };

    /// Every compiler, level and DWARF version together, with the other two choices spread over
    /// those 16 so that any two settings meet in some build.
    fn all() -> impl Iterator<Item = Self> {
        (0..16).map(|index: u8| {
            let (clang, level, newer) = (index / 8, index / 2 % 4, index % 2);
            Self {
                compiler: ["gcc", CLANG][usize::from(clang)],
                level,
                dwarf: 4 + newer,
                pie: (level + newer) % 2 == 1,
                lld: (clang + level / 2 + newer) % 2 == 1,
            }
        })
    }

    pub(crate) fn is_optimised(self) -> bool {
        self.level > 0
    }

    pub(crate) fn is_gcc(self) -> bool {
        self.compiler == "gcc"
    }

    /// Whether the compiler clones and splits functions.
    pub(crate) fn makes_clones(self) -> bool {
        self.is_gcc() && self.level >= 2
    }

    pub(crate) fn program(self, name: &str) -> Program {
        let lld_dir = LLD.trim_end_matches("ld.lld");
        Program::new(name)
            .compiler(self.compiler)
            .flags(&[&format!("-O{}", self.level), &format!("-gdwarf-{}", self.dwarf)])
            .flags(if self.pie { &["-fPIE", "-pie"] } else { &["-fno-PIE", "-no-pie"] })
            .flags(&["-B", lld_dir, if self.lld { "-fuse-ld=lld" } else { "-fuse-ld=bfd" }])
    }

    /// `sites.c`. Each function gets its own line sequence, and the unused one is discarded.
    pub(crate) fn sites(self) -> Command {
        let program = self.program("sites").source("sites_other.c");
        command(program.flags(&["-ffunction-sections", "-Wl,--gc-sections"]).build(), &[])
    }

    pub(crate) fn values(self) -> Command {
        command(self.program("values").build(), &[])
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compiler, level, dwarf, .. } = self;
        let pie = if self.pie { "-pie" } else { "-no-pie" };
        let linker = if self.lld { "lld" } else { "bfd" };
        write!(f, "{compiler} -O{level} -gdwarf-{dwarf} {pie} -fuse-ld={linker}")
    }
}

/// Runs the check on every build, going on after a failure: which builds fail is the best clue.
///
/// Each runs in a thread that is named after the build, so that its panic message names it too.
#[track_caller]
pub(crate) fn for_each_build(check: fn(Build)) {
    let fails = |&build: &Build| {
        let thread = thread::Builder::new().name(build.to_string()).spawn(move || check(build));
        thread.expect("a thread can start").join().is_err()
    };
    let failed: Vec<_> = Build::all().filter(fails).map(|build| build.to_string()).collect();
    assert!(failed.is_empty(), "failed with:\n  {}", failed.join("\n  "));
}
