//! Where an export goes.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use adit_files::Destination;
use anyhow::{Context, Result, ensure};

use super::Format;
use crate::{intact, stdout};

pub(crate) enum Output {
    Standard,
    /// A pipe or a device, which cannot be replaced.
    Stream(File),
    /// A file, which appears only once it is whole.
    File(Box<Destination>),
}

impl Output {
    /// Finds out now what would otherwise fail only once the work is done.
    pub(crate) fn new(path: Option<&Path>, format: Format) -> Result<Self> {
        let output = match path.filter(|path| *path != Path::new("-")) {
            None => Self::Standard,
            Some(path) => Self::at(path).with_context(|| cannot_write(path))?,
        };
        let is_terminal = match &output {
            Self::Standard => io::stdout().is_terminal(),
            Self::Stream(file) => file.is_terminal(),
            Self::File(_) => false,
        };
        ensure!(
            !is_terminal || !format.is_binary(),
            "this format is binary, and the output is a terminal\n  give -o FILE, or redirect it"
        );
        Ok(output)
    }

    fn at(path: &Path) -> io::Result<Self> {
        let destination = Destination::find(path)?;
        if destination.is_stream() {
            return destination.create(Destination::PUBLIC).map(Self::Stream);
        }
        destination.check_folder().map(|()| Self::File(destination.into()))
    }

    /// Whether it would take the place of the file at `path`.
    pub(super) fn replaces(&self, path: &Path) -> bool {
        matches!(self, Self::File(own) if own.is_at(path))
    }

    pub(crate) fn write(
        self,
        all: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Standard => stdout::page(|out| all(out)),
            Self::Stream(file) => fill(&file, all).context("cannot write the output"),
            Self::File(file) => {
                file.replace(|new| fill(new, all)).with_context(|| cannot_write(file.path()))
            }
        }
    }
}

fn fill(file: &File, all: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, file);
    all(&mut out)?;
    intact::check()?;
    Ok(out.flush()?)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", path.display())
}
