//! Finds the very file that a recorded process had mapped, or none.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use adit_perfdata::{BuildId, FileId};
use adit_symbols::{Binary, Error, Image, JitDump, Root, Table, kernel};
use nix::libc;

use super::kinds::Mapped;
use super::search::{Miss, Origin, check_build};
use super::{Object, path_of};

const ADVICE: &str = "give --symfs the recorded machine's files";

impl Origin {
    pub(super) fn binary(&self, object: &Object, mapped: Mapped) -> Result<Image, Miss> {
        let Mapped { pid, is_data, is_old } = mapped;
        let has_no_rival = object.file.inode == 0 && (self.is_this_host || !is_old);
        let path = object.path.as_os_str().as_bytes();
        let path = path_of(path.strip_suffix(b" (deleted)").unwrap_or(path));
        let (ids, mut why) = (self.build_ids(object), None);
        for (root, is_given) in self.roots(pid) {
            let checked = match Binary::open(path, root) {
                Ok(binary) => self
                    .check(&binary, object.file, &ids, is_given || has_no_rival)
                    .map(|()| binary),
                Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
                    continue;
                }
                Err(error) => Err(error.to_string()),
            };
            match checked {
                Ok(binary) => return Ok(self.image(binary)),
                Err(refusal) => why = why.or(Some(refusal)),
            }
        }
        let cached = match &ids[..] {
            [id, others @ ..] if others.iter().all(|other| other == id) => {
                self.in_cache(id, "elf", path)
            }
            _ => None,
        };
        // Of several files at one path, the recorder cached only the last.
        let cached = cached.filter(|_| ids.len() == 1 || why.is_none());
        cached.ok_or_else(|| (!is_data).then(|| why.unwrap_or(format!("it is not here; {ADVICE}"))))
    }

    pub(super) fn vdso(&self, object: &Object, is_64_bit: bool) -> Result<Image, Miss> {
        let own = kernel::vdso().filter(|_| is_64_bit);
        let own = own.and_then(|file| {
            Binary::from_file(file, object.path.to_path_buf(), self.host.clone()).ok()
        });
        // The header's is that of the recorder's own.
        let id = self.build_ids(object).pop().filter(|_| is_64_bit || !self.kernel.is_64_bit);
        let is_it = |own: &Binary| match &id {
            Some(id) => check_build(own.build_id(), id).is_ok(),
            None => self.is_running_kernel(),
        };
        let own = own.filter(is_it).map(|binary| self.image(binary));
        own.or_else(|| self.in_cache(&id?, "vdso", &object.path))
            .ok_or(Some("it is another than ours, and perf's cache does not have it".to_owned()))
    }

    /// In a container, the list is in the process's own `/tmp`, under its own number for itself.
    pub(super) fn perf_map(&self, path: &Path, pid: u32) -> Result<Table<'static>, Miss> {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let numbers = |label| {
            let line = status.lines().find_map(|line| line.strip_prefix(label)).unwrap_or("");
            Vec::from_iter(line.split_whitespace().flat_map(str::parse::<u32>))
        };
        let inner = numbers("NSpid:").pop().map(|pid| format!("/tmp/perf-{pid}.map").into());
        let places = [Some((self.host.clone(), path.to_owned())), self.root_of(pid).zip(inner)];
        let mut found =
            places.iter().flatten().map(|(root, path)| listed(root, path, &numbers("Uid:")));
        let mut why = None;
        let given = self.debug.symfs.as_ref().and_then(|root| root.open(path).ok());
        let file =
            given.or_else(|| found.find_map(|it| it.map_err(|own| why = own.or(why.take())).ok()));
        let absent = "the code was generated at run time, and its runtime has left no such list";
        let file = file.ok_or_else(|| why.unwrap_or(absent.to_owned()))?;
        Ok(Table::of_perf_map(&adit_files::read_all(&file).map_err(|error| error.to_string())?))
    }

    pub(super) fn dump(
        &self,
        Object { path, file: id, .. }: &Object,
        pid: u32,
    ) -> Result<JitDump, Miss> {
        let mut files = self.roots(pid).filter_map(|(root, is_given)| {
            root.open(path).ok().filter(|file| is_given || id.inode == 0 || has_inode(file, *id))
        });
        let file = files.next().ok_or(format!("it is gone, or has been replaced; {ADVICE}"))?;
        JitDump::read(&file, path, self.demangles).map_err(|error| Some(error.to_string()))
    }

    /// A file that process `pid` names. While that runs, the path does not lead out of its root.
    pub(super) fn named_by(&self, pid: u32, path: &Path) -> Option<File> {
        let own = self.root_of(pid).unwrap_or_else(|| self.host.clone());
        let path = std::path::absolute(path).ok()?;
        self.debug.symfs.iter().chain([&own]).find_map(|root| root.open(&path).ok())
    }

    /// Fails unless `binary` is the one that was mapped. Without build ids or the same inode, it
    /// has to be `is_trusted`: named by the user, or all that the recording can mean.
    fn check(
        &self,
        binary: &Binary,
        id: FileId,
        ids: &[BuildId],
        is_trusted: bool,
    ) -> Result<(), String> {
        let is_same_file = has_inode(binary.file(), id);
        let Some(first) = ids.first() else {
            let is_plausible = is_trusted || is_same_file;
            return is_plausible.then_some(()).ok_or(format!(
                "the file here is another, and the recording has no build id to compare; {ADVICE}"
            ));
        };
        let listed = ids.iter().find(|id| check_build(binary.build_id(), id).is_ok());
        check_build(binary.build_id(), listed.unwrap_or(first))
            .map_err(|why| format!("the file here {why}"))?;
        // The recorder reads build ids at the end, so a file that was replaced gets its successor's.
        let device = |file: &File| {
            file.metadata().map(|own| (libc::major(own.dev()), libc::minor(own.dev())))
        };
        let is_rival = ids.iter().any(|id| id != first)
            || self.is_this_host && device(binary.file()).is_ok_and(|own| own == id.device);
        if ids.len() > 1 && is_rival && !is_same_file {
            return Err("several files had this path, and the one here is another".to_owned());
        }
        Ok(())
    }

    /// The copy in perf's cache of the file that was at `path`.
    fn in_cache(&self, id: &BuildId, part: &str, path: &Path) -> Option<Image> {
        let file = self.host.open(&self.cached(id, part)?).ok()?;
        let root = self.debug.cache.as_ref()?.root_of(id.as_bytes()).ok()?;
        let binary = Binary::from_file(file, path.into(), root).ok()?;
        check_build(binary.build_id(), id).is_ok().then(|| self.image(binary))
    }

    /// Where to look for a file of process `pid`, and whether the user has named that place.
    fn roots(&self, pid: u32) -> impl Iterator<Item = (Root, bool)> {
        let given = self.debug.symfs.iter().map(|root| (root.clone(), true));
        let own = std::iter::once_with(move || self.root_of(pid)).flatten();
        given.chain([self.host.clone()].into_iter().chain(own).map(|root| (root, false)))
    }

    fn root_of(&self, pid: u32) -> Option<Root> {
        self.is_this_host.then(|| Root::at(format!("/proc/{pid}/root").as_ref()).ok())?
    }
}

/// A runtime's list of its functions. Anyone can put a file in `/tmp`, so it has to be that of one
/// of the process's `users`. Once the process has ended, those are not known.
fn listed(root: &Root, path: &Path, users: &[u32]) -> Result<File, Miss> {
    let entry = root.entry(path).map_err(|_| None)?;
    let file = root.open(path).map_err(|error| error.to_string())?;
    let owner = file.metadata().map_err(|error| error.to_string())?.uid();
    let is_strange = |user: &u32| !adit_files::is_trusted(*user) && !users.contains(user);
    match [entry.uid(), owner].into_iter().find(is_strange) {
        Some(user) if !users.is_empty() || entry.is_symlink() => {
            return Err(Some(format!("it is user {user}'s, who does not run that process")));
        }
        Some(user) => log::warn!("the names in {} are as user {user} wrote them", path.display()),
        None => {}
    }
    Ok(file)
}

/// Devices are not compared, since `stat` gives others than a mapping has on btrfs and overlayfs.
/// A linker's new file often gets the number of the one that it replaces, but another generation.
/// perf writes 0 or 1 for one that it does not know.
fn has_inode(file: &File, id: FileId) -> bool {
    let generation = || {
        let mut generation: libc::c_long = 0;
        // SAFETY: the request writes a number of at most this size, and keeps no pointer.
        let status =
            unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &raw mut generation) };
        (status == 0).then_some(u64::from(generation as u32))
    };
    file.metadata().is_ok_and(|metadata| metadata.ino() == id.inode)
        && (id.generation <= 1 || generation().is_none_or(|own| own == id.generation))
}
