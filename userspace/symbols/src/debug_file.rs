//! Finds debug information that is kept outside the binary.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::Root;
use crate::elf::Elf;

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

pub(crate) struct DebugFiles {
    /// The file that was split off this binary.
    pub(crate) separate: Option<Elf>,
    /// The file in which `dwz` keeps what several binaries have in common.
    pub(crate) shared: Option<Elf>,
}

impl DebugFiles {
    /// Looks in the binary's own root, then in ours. A file of another build is never used.
    pub(crate) fn find(binary: &Elf, root: &Root) -> Self {
        let roots: Vec<Root> = [root.clone()].into_iter().chain(Root::host()).collect();
        let has_own = binary.section(".debug_info").is_some();
        let separate = if has_own { None } else { separate(binary, &roots) };
        let shared = shared(separate.as_ref().unwrap_or(binary), &roots);
        Self { separate, shared }
    }
}

fn separate(binary: &Elf, roots: &[Root]) -> Option<Elf> {
    let build_id = binary.build_id();
    let link = binary.object()?.gnu_debuglink().ok().flatten();

    let mut paths = Vec::from_iter(build_id.and_then(build_id_path));
    if let Some((name, _)) = link {
        let (name, directory) = (OsStr::from_bytes(name), binary.directory());
        let mirrored = Path::new(DEBUG_DIRECTORY).join(directory.strip_prefix("/").ok()?);
        paths.extend([directory, &directory.join(".debug"), &mirrored].map(|d| d.join(name)));
    }
    paths.retain(|path| *path != binary.path);
    first_match(binary, &paths, roots, |found| match (build_id, link) {
        (Some(_), _) => found.build_id() == build_id,
        (None, link) => link.is_some_and(|(_, crc)| crc == crc32fast::hash(&found.bytes)),
    })
}

fn shared(debug: &Elf, roots: &[Root]) -> Option<Elf> {
    let (name, build_id) = debug.object()?.gnu_debugaltlink().ok()??;
    let named = debug.directory().join(OsStr::from_bytes(name));
    let paths: Vec<_> = [named].into_iter().chain(build_id_path(build_id)).collect();
    first_match(debug, &paths, roots, |found| found.build_id() == Some(build_id))
}

fn first_match(
    owner: &Elf,
    paths: &[PathBuf],
    roots: &[Root],
    matches: impl Fn(&Elf) -> bool,
) -> Option<Elf> {
    paths.iter().find_map(|path| {
        let mut refusal = None;
        for file in roots.iter().filter_map(|root| root.open(path).ok()) {
            match Elf::new(file, path.clone()) {
                Ok(found) if matches(&found) => {
                    log::info!("{} has debug file {}", owner.path.display(), path.display());
                    return Some(found);
                }
                Ok(_) => refusal = Some(format!("{} is of another build", path.display())),
                Err(error) => refusal = Some(error.to_string()),
            }
        }
        log::warn!("ignoring a debug file of {}: {}", owner.path.display(), refusal?);
        None
    })
}

fn build_id_path(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_DIRECTORY}/.build-id/{first:02x}/{rest}.debug").into())
}
