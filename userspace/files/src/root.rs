//! The file system as a process sees it.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use crate::read::reopen_regular;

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

    /// Whether it is the same directory as our own root.
    pub fn is_host(&self) -> bool {
        let identity = |root: &Self| root.0.metadata().map(|it| (it.dev(), it.ino())).ok();
        Self::host().is_ok_and(|host| identity(&host) == identity(self))
    }

    /// Opens a regular file to read, as [`open_regular`](crate::open_regular) does.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        reopen_regular(|flags| self.open_as(path, flags))
    }

    /// What is at `path` itself, even if that is a link.
    pub fn entry(&self, path: &Path) -> io::Result<std::fs::Metadata> {
        self.open_as(path, OFlag::O_PATH | OFlag::O_NOFOLLOW)?.metadata()
    }

    fn open_as(&self, path: &Path, flags: OFlag) -> io::Result<File> {
        let how = OpenHow::new()
            .flags(flags | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        // The kernel gives up on a `..` if anything on the machine is renamed or mounted meanwhile.
        let mut attempts = std::iter::repeat_with(|| openat2(&*self.0, path, how)).take(64);
        let settled = attempts.find(|opened| !matches!(opened, Err(nix::Error::EAGAIN)));
        Ok(settled.unwrap_or(Err(nix::Error::EAGAIN))?.into())
    }
}

/// `path` with each `..` taking the name before it away, if there is one.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for name in path.components() {
        match name {
            Component::ParentDir => _ = plain.pop(),
            name => plain.push(name),
        }
    }
    plain
}
