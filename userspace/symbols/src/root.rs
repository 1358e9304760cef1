//! The file system as a process sees it.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

/// A directory that paths are resolved in, and that neither `..` nor a link can leave.
#[derive(Clone, Debug)]
pub struct Root(Arc<File>);

impl Root {
    /// Our own root.
    pub fn host() -> io::Result<Self> {
        Self::at(Path::new("/"))
    }

    /// The root at `directory`, such as `/proc/PID/root`.
    pub fn at(directory: &Path) -> io::Result<Self> {
        let flags = (OFlag::O_PATH | OFlag::O_DIRECTORY).bits();
        Ok(Self(Arc::new(File::options().read(true).custom_flags(flags).open(directory)?)))
    }

    /// Opens a file to read. Does not wait, should it turn out to be a FIFO.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let how = OpenHow::new()
            .flags(OFlag::O_RDONLY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        Ok(openat2(&*self.0, path, how)?.into())
    }
}
