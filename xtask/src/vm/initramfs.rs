//! The guest's only file system: busybox, and host files at their host paths.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::host;

/// A folder that is being filled to become the guest's root.
pub(crate) struct Initramfs<'a> {
    sh: &'a Shell,
    root: PathBuf,
}

impl<'a> Initramfs<'a> {
    /// Starts over in `root`, with just enough to boot and run the job.
    pub(super) fn new(sh: &'a Shell, arch: Arch, root: PathBuf) -> Result<Self> {
        sh.remove_path(&root)?;
        // As on the host, a library answers both to /lib/NAME and to /usr/lib/NAME.
        for name in ["bin", "lib", "lib64"] {
            let merged = Path::new("usr").join(name);
            sh.create_dir(root.join(&merged))?;
            symlink(merged, root.join(name))?;
        }
        sh.copy_file(host::workspace().join("xtask/src/vm/init"), root.join("init"))?;
        sh.copy_file(arch.root(sh)?.join("bin/busybox"), root.join("bin"))?;
        Ok(Self { sh, root })
    }

    /// Sets the shell script that the guest runs.
    pub(crate) fn set_job(&self, script: &str) -> Result<()> {
        Ok(self.sh.write_file(self.root.join("job"), script)?)
    }

    /// Copies a file or a whole folder, and returns the files that were copied.
    pub(crate) fn add(&self, path: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in WalkDir::new(path).follow_links(true) {
            let path = entry?.into_path();
            let copy = self.root.join(path.strip_prefix("/")?);
            if path.is_dir() {
                self.sh.create_dir(copy)?;
            } else {
                self.sh.create_dir(copy.parent().unwrap_or(&self.root))?;
                self.sh.copy_file(&path, copy)?;
                files.push(path);
            }
        }
        Ok(files)
    }

    /// Has a file or what is in a folder appear as `/name`, by hard links.
    pub(super) fn add_as(&self, original: &Path, name: impl AsRef<Path>) -> Result<()> {
        let copy = self.root.join(name);
        self.sh.create_dir(copy.parent().unwrap_or(&self.root))?;
        Ok(cmd!(self.sh, "cp -RP --link --no-target-directory {original} {copy}").quiet().run()?)
    }

    /// Like [`add`](Self::add), with the shared libraries that the programs among the files need,
    /// and those libraries' separate debug files.
    pub(super) fn add_programs(&self, paths: &[PathBuf]) -> Result<()> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(self.add(path)?);
        }
        for library in libraries(self.sh, &files)? {
            self.add(&library)?;
            if let Some(debug_file) = debug_file(self.sh, &library)? {
                self.add(debug_file)?;
            }
        }
        Ok(())
    }

    /// Writes the archive beside the folder and returns its path. It is not compressed, because
    /// an emulated processor would have to undo that.
    pub(super) fn pack(self) -> Result<PathBuf> {
        let archive = self.root.with_extension("cpio");
        let _inside = self.sh.push_dir(&self.root);
        let names = cmd!(self.sh, "find . -print0").output()?.stdout;
        let cpio = cmd!(self.sh, "cpio --create --null --format=newc --owner=0:0 -O {archive}");
        cpio.arg("--quiet").stdin(names).quiet().run()?;
        self.sh.remove_path(&self.root)?;
        Ok(archive)
    }
}

/// The loader and every library that `files` link to. Files that are not programs are passed over.
fn libraries(sh: &Shell, files: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let listing = cmd!(sh, "ldd {files...}").ignore_status().ignore_stderr().read()?;
    // Lines read `NAME => PATH (ADDRESS)`, or `PATH (ADDRESS)` for the loader.
    let paths = listing.lines().filter_map(|line| line.rsplit_once(" (0x")?.0.split("=> ").last());
    Ok(paths.map(|path| PathBuf::from(path.trim())).filter(|path| path.is_absolute()).collect())
}

/// The separate debug file of `library`, if one is installed.
fn debug_file(sh: &Shell, library: &Path) -> Result<Option<PathBuf>> {
    let notes = cmd!(sh, "readelf --notes {library}").env("LC_ALL", "C").ignore_stderr().read()?;
    let id = notes.lines().find_map(|line| line.trim().strip_prefix("Build ID: "));
    let path = id
        .and_then(|id| id.split_at_checked(2))
        .map(|(dir, name)| PathBuf::from(format!("/usr/lib/debug/.build-id/{dir}/{name}.debug")));
    Ok(path.filter(|path| path.exists()))
}
