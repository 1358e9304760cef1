//! Traces without their sideband, for decoders that read no perf.data, and libipt as one of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::Trace;
use crate::run::Action;
use crate::trace::index;

impl Trace<'_> {
    /// Writes a thread's own trace to `path`. Returns that path, and then the address, size, offset
    /// and file of each mapping that its process had last, as arguments for a decoder.
    pub fn save_raw(&self, tid: u32, path: &Path) -> io::Result<Vec<OsString>> {
        assert!(self.options.cpus.is_none(), "a CPU's trace is no one thread's");
        fs::write(path, self.rings[index(tid)].tracer.bytes())?;
        let leaders = &self.run.leaders;
        let process = leaders[index(tid) % leaders.len()];
        let mut args = vec![path.into()];
        for (_, action) in self.run.history.iter().filter(|(it, _)| leaders[*it] == process) {
            match action {
                Action::Exec { .. } => args.truncate(1),
                Action::Map(mapping) => {
                    let (start, end) = (mapping.addresses.start, mapping.addresses.end);
                    args.extend(
                        [start, end - start, mapping.offset].map(|it| it.to_string().into()),
                    );
                    args.push(mapping.path.clone().into());
                }
                _ => {}
            }
        }
        Ok(args)
    }
}

/// Builds `c/ipt.c` in `folder`.
pub fn build_libipt_decoder(folder: &Path) -> Result<PathBuf> {
    let (sh, program) = (Shell::new()?, folder.join("ipt"));
    let gcc = cmd!(sh, "gcc -O2 -Wall -Wextra -xc - -o {program} -lipt").quiet();
    gcc.stdin(include_str!("../c/ipt.c")).run().context("cannot build with libipt")?;
    Ok(program)
}
