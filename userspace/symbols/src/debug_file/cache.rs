//! perf's cache, into which `perf record` and `perf archive` copy the files that have samples.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::sync::Once;
use std::{env, os};

use adit_files::create_own_folder;
use nix::fcntl::{AT_FDCWD, AtFlags};

use super::hex;
use crate::Root;

/// A larger file is linked where that can be done. Only a copy outlasts being overwritten in place.
const MAX_COPIED: u64 = 64 << 20;

/// The folder of links to the others.
const INDEX: &str = ".build-id";
/// An empty file, beside the copy of one that was in another root than ours.
const CONTAINED: &str = "contained";

/// A directory with a folder for each build id.
#[derive(Clone, Debug)]
pub struct BuildIdCache(PathBuf);

impl BuildIdCache {
    /// The one that perf would use.
    pub fn from_environment() -> Option<Self> {
        let given = env::var_os("PERF_BUILDID_DIR").filter(|path| !path.is_empty());
        let directory =
            given.map(PathBuf::from).or_else(|| Some(adit_files::home()?.join(".debug")));
        let directory = path::absolute(directory?).ok()?;
        match adit_files::check_own(&directory) {
            Err(why) if why.kind() == io::ErrorKind::Other => {
                static ONCE: Once = Once::new();
                ONCE.call_once(|| {
                    log::warn!("not using the cache in {}: {why}", directory.display());
                });
                None
            }
            _ => Some(Self(directory)),
        }
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        path.starts_with(&self.0)
    }

    /// Where it would have a build's `elf`, `debug`, `vdso` or `kallsyms`.
    pub fn path(&self, build_id: &[u8], part: &str) -> Option<PathBuf> {
        let (first, rest) = build_id.split_first()?;
        let entry = self.0.join(format!("{INDEX}/{first:02x}/{}", hex(rest)));
        // Before Linux 4.7 the entry was the file itself.
        Some(if entry.is_file() && part != "debug" { entry } else { entry.join(part) })
    }

    /// Where to look for the files that a build names. One from a container gets its own folder
    /// here, so that it has no more of our files than it had there.
    pub fn root_of(&self, build_id: &[u8]) -> io::Result<Root> {
        let mark = self
            .path(build_id, CONTAINED)
            .filter(|mark| mark.ends_with(CONTAINED) && mark.exists());
        mark.as_deref().and_then(Path::parent).map_or_else(Root::host, Root::at)
    }

    /// Adds a `part` of the build that is at `path`, unless it has that or `open` gives no file.
    /// That also says whether the file is from a container.
    pub fn add(
        &self,
        build_id: &[u8],
        path: &Path,
        part: &str,
        open: impl FnOnce() -> Option<(File, bool)>,
    ) -> io::Result<()> {
        let Some(place) = self.path(build_id, part).filter(|place| !place.exists()) else {
            return Ok(());
        };
        let (Some((mut file, is_contained)), Some(link)) = (open(), place.parent()) else {
            return Ok(());
        };
        // The folder is under the file's own path, and the build id is a link to it.
        if !link.exists() {
            let is_plain =
                |it: &Component<'_>| matches!(it, Component::Normal(name) if *name != INDEX);
            let names = path.components().filter(is_plain);
            let folder = PathBuf::from_iter(names).join(hex(build_id));
            create_own_folder(&self.0.join(&folder))?;
            link.parent().map_or(Ok(()), create_own_folder)?;
            // There may be a link to a folder that has been removed, or another recorder's by now.
            let _ = fs::remove_file(link);
            let made = os::unix::fs::symlink(Path::new("../..").join(folder), link);
            made.or_else(|error| if link.exists() { Ok(()) } else { Err(error) })?;
        }
        adit_files::check_own(link)?;
        if is_contained {
            File::create(link.join(CONTAINED))?;
        }
        let (own, follow) =
            (format!("/proc/self/fd/{}", file.as_raw_fd()), AtFlags::AT_SYMLINK_FOLLOW);
        // Another user could go on changing a file of theirs.
        let metadata = file.metadata()?;
        if metadata.len() > MAX_COPIED
            && adit_files::is_trusted(metadata.uid())
            && nix::unistd::linkat(AT_FDCWD, &*own, AT_FDCWD, &place, follow).is_ok()
        {
            return Ok(());
        }
        let mut copy = tempfile::NamedTempFile::new_in(link)?;
        file.rewind()?;
        io::copy(&mut file, copy.as_file_mut())?;
        Ok(copy.persist(place).map(drop)?)
    }
}
