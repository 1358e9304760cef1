//! Takes the guest's kernel out of Debian's package, without installing it on the host.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::setup;

/// The cloud flavour has the serial port, BTF and all the probe types built in.
const PACKAGES: &str = r"^linux-image-6\.1\.0-[0-9]+-cloud-amd64$";

/// Returns the kernel image in `dir`, downloading it the first time.
pub(super) fn fetch(sh: &Shell, dir: &Path) -> Result<PathBuf> {
    let image = dir.join("vmlinuz-6.1");
    if !image.exists() {
        download(sh, &image)
            .context("cannot get Debian 12's linux-image-cloud-amd64. Give a --kernel instead")?;
    }
    Ok(image)
}

fn download(sh: &Shell, image: &Path) -> Result<()> {
    setup::update_package_lists(sh)?;
    let found = cmd!(sh, "apt-cache search --names-only {PACKAGES}").read()?;
    let package = found
        .lines()
        .filter_map(|line| line.split(' ').next())
        .max_by_key(|name| (name.len(), *name))
        .context("apt knows no such package")?;

    eprintln!("downloading {package}");
    let scratch = sh.create_dir(image.with_file_name("package"))?;
    let _inside = sh.push_dir(&scratch);
    cmd!(sh, "apt-get download -qq -o APT::Sandbox::User=root {package}").quiet().run()?;
    let archives =
        sh.read_dir(".")?.into_iter().filter(|it| it.extension() == Some("deb".as_ref()));
    cmd!(sh, "dpkg-deb --extract {archives...} .").quiet().run()?;
    fs::rename(scratch.join("boot").join(package.replace("linux-image", "vmlinuz")), image)?;
    Ok(sh.remove_path(scratch)?)
}
