//! Takes files out of Debian's packages, for any processor, without installing them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::arch::Arch;

pub(crate) struct Apt<'a> {
    sh: &'a Shell,
    arch: Arch,
    /// A list of sources, in place of the system's.
    sources: Option<PathBuf>,
}

impl<'a> Apt<'a> {
    /// Fetches lists of packages of its own, so it needs no root and leaves the system's alone.
    pub(crate) fn updated(sh: &'a Shell, arch: Arch) -> Result<Self> {
        Self { sh, arch, sources: None }.update()
    }

    /// The same for the host's backports to Debian 12, from the mirror that the system uses.
    pub(crate) fn of_backports(sh: &'a Shell) -> Result<Self> {
        let mirrors =
            cmd!(sh, "apt-get indextargets --format '$(REPO_URI)' 'Label: Debian'").read()?;
        let mirror = mirrors.lines().next().context("apt has no mirror of Debian")?;
        let sources = Arch::HOST.folder().join("apt/backports.list");
        sh.write_file(&sources, format!("deb {mirror} bookworm-backports main\n"))?;
        Self { sh, arch: Arch::HOST, sources: Some(sources) }.update()
    }

    fn update(self) -> Result<Self> {
        self.sh.create_dir(self.arch.folder().join("apt/lists/partial"))?;
        self.command("apt-get").args(["update", "-qq"]).run()?;
        Ok(self)
    }

    /// The names that match a regular expression.
    pub(crate) fn search(&self, pattern: &str) -> Result<Vec<String>> {
        let found = self.command("apt-cache").args(["search", "--names-only", pattern]).read()?;
        Ok(found.lines().filter_map(|line| Some(line.split(' ').next()?.to_owned())).collect())
    }

    /// Makes the folder `tree` of the `files` of some packages, or of all that they have. Its file
    /// `sources` names what each was built from.
    pub(crate) fn unpack(&self, packages: &[&str], files: &[&str], tree: &Path) -> Result<()> {
        let (sh, scratch) = (self.sh, tree.with_extension("partial"));
        eprintln!("downloading {}", packages.join(" "));
        sh.remove_path(&scratch)?;
        let _inside = sh.push_dir(sh.create_dir(&scratch)?);
        self.command("apt-get").args(["download", "-qq"]).args(packages).run()?;
        // tar stops at the last of the files, which spares most of a large package.
        let script = r#"dpkg-deb --fsys-tarfile "$0" 2>/dev/null | tar -x ${1:+--occurrence} "$@""#;
        let (files, mut sources) =
            (Vec::from_iter(files.iter().map(|it| format!("./{it}"))), String::new());
        for package in sh.read_dir(".")? {
            let files = &files;
            cmd!(sh, "sh -c {script} {package} {files...}").quiet().run()?;
            sources +=
                &(cmd!(sh, "dpkg-deb --show --showformat={SOURCE} {package}").read()? + "\n");
            sh.remove_path(package)?;
        }
        sh.write_file("sources", sources)?;
        Ok(fs::rename(scratch, tree)?)
    }

    fn command(&self, program: &str) -> Cmd<'a> {
        let (name, state) = (self.arch.debian_name(), self.arch.folder().join("apt"));
        let options = [
            format!("APT::Architecture={name}"),
            format!("APT::Architectures={name}"),
            format!("Dir::State::Lists={}/lists", state.display()),
            format!("Dir::Cache={}", state.display()),
            "Dir::State::status=/dev/null".to_owned(),
            "APT::Sandbox::User=root".to_owned(),
        ];
        let sources = self.sources.iter().flat_map(|list| {
            [format!("Dir::Etc::SourceList={}", list.display()), "Dir::Etc::SourceParts=-".into()]
        });
        let options = options.into_iter().chain(sources);
        self.sh.cmd(program).args(options.map(|option| format!("-o{option}"))).quiet()
    }
}

/// dpkg's format for a package's name, and the source that it was built from.
pub(crate) const SOURCE: &str = "${Package} ${source:Package} (= ${source:Version})\\n";
