//! Opens and reads only what has an end.

use std::fs::{File, FileType};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::statfs::{self, FsType};

/// The most bytes that are read into memory from one file.
pub const MAX_READ: u64 = 1 << 30;

/// Their files claim to be regular, but a read may wait, or take something away, or drive a device.
const VIEWS_OF_THE_KERNEL: [FsType; 4] =
    [statfs::PROC_SUPER_MAGIC, statfs::SYSFS_MAGIC, statfs::DEBUGFS_MAGIC, statfs::TRACEFS_MAGIC];

/// Opens a regular file to read. Anything else is refused without having been opened: that alone
/// waits for a FIFO's writer, and has an effect on some devices.
pub fn open_regular(path: &Path) -> io::Result<File> {
    reopen_regular(|flags| open_with(path, flags))
}

/// The same for the file that `open` finds.
pub(crate) fn reopen_regular(open: impl Fn(OFlag) -> io::Result<File>) -> io::Result<File> {
    let check = |file: File| {
        let kind = file.metadata()?.file_type();
        if !kind.is_file() {
            return Err(refusal(kind));
        } else if VIEWS_OF_THE_KERNEL.contains(&statfs::fstatfs(&file)?.filesystem_type()) {
            return Err(io::Error::other("it is a view of the kernel, not a file"));
        }
        Ok(file)
    };
    // Without `O_NONBLOCK`, the holder of a lease could keep us waiting.
    let (found, flags) = (check(open(OFlag::O_PATH)?)?, OFlag::O_NONBLOCK | OFlag::O_NOCTTY);
    // By now the path may lead to another. Only where `/proc` is not mounted is it followed again.
    match open_with(format!("/proc/self/fd/{}", found.as_raw_fd()).as_ref(), flags) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => check(open(flags)?),
        opened => opened,
    }
}

/// All of `file`, up to [`MAX_READ`] bytes.
pub fn read_all(file: &File) -> io::Result<Vec<u8>> {
    let (len, mut bytes) = (file.metadata()?.len(), Vec::new());
    if len <= MAX_READ {
        bytes.try_reserve_exact(len as usize)?;
        file.take(MAX_READ + 1).read_to_end(&mut bytes)?;
    }
    if len.max(bytes.len() as u64) > MAX_READ {
        return Err(io::Error::other(format!("it is larger than {} GiB", MAX_READ >> 30)));
    }
    Ok(bytes)
}

/// All of a file that the user has named, which may be a pipe, as in `<(command)`, or in `/proc`.
/// A FIFO without a writer is empty.
pub fn read_named(path: &Path) -> io::Result<Vec<u8>> {
    let kind = path.metadata()?.file_type();
    if !kind.is_file() && !kind.is_fifo() && path != "/dev/null" && path != "/dev/stdin" {
        return Err(refusal(kind));
    }
    let file = open_with(path, OFlag::O_NONBLOCK | OFlag::O_NOCTTY)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    read_all(&file)
}

fn open_with(path: &Path, flags: OFlag) -> io::Result<File> {
    File::options().read(true).custom_flags(flags.bits()).open(path)
}

fn refusal(kind: FileType) -> io::Error {
    let what = match kind {
        _ if kind.is_dir() => "a directory",
        _ if kind.is_fifo() => "a FIFO",
        _ if kind.is_socket() => "a socket",
        _ => "a device",
    };
    io::Error::other(format!("it is {what}, not a regular file"))
}

/// Lets this process keep as many files open as it may. If that is refused, a later `open` says so.
pub fn raise_limit() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let _ = getrlimit(RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(RLIMIT_NOFILE, most, most));
}
