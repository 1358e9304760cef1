//! Where results go.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use adit_abi::Fields;
use adit_files::Destination;
use adit_probe::Site;
use adit_value::Format;
use anyhow::{Context, Result};

use super::profile::Export;

/// How much is gathered for one write.
const BATCH: usize = 64 << 10;

pub(super) struct Output {
    pub(super) json: bool,
    /// Only whole lines are written, so they do not mix with a launched command's.
    pub(super) lines: Vec<u8>,
    /// What takes the totals, if they are not to be lines.
    pub(super) export: Option<Export>,
    file: File,
}

impl Output {
    /// A new file is private, since it holds what the target had in memory.
    pub(super) fn open(path: Option<&Path>, json: bool) -> Result<Self> {
        let file = match path.filter(|path| *path != Path::new("-")) {
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
            Some(path) => {
                let file = Destination::find(path).and_then(|it| it.create(Destination::PRIVATE));
                file.with_context(|| format!("cannot write to {}", path.display()))?
            }
        };
        Ok(Self { json, lines: Vec::with_capacity(2 * BATCH), export: None, file })
    }

    #[inline]
    pub(super) fn flush_if_full(&mut self) -> io::Result<()> {
        if self.lines.len() >= BATCH { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        let written = self.file.write_all(&self.lines);
        self.lines.clear();
        written
    }
}

/// Each write must be of whole lines.
impl Write for Output {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.lines.extend_from_slice(lines);
        self.flush_if_full().map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::flush(self)
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Writes each key and value, with `first` before the first and `between` before the others.
#[inline]
pub(super) fn values<F: Format>(
    mut fields: Fields<'_>,
    site: &Site,
    [first, between]: [&[u8]; 2],
    out: &mut Vec<u8>,
) {
    for (index, (key, layout)) in site.values.iter().enumerate() {
        out.extend_from_slice(if index == 0 { first } else { between });
        F::key(key, out);
        layout.write::<F>(&mut fields, out);
    }
}
