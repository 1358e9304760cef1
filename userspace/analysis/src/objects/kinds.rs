//! What a record has mapped, going by its name, and what perf calls that.

use adit_perfdata::{FileId, Mmap};
use adit_symbols::FileOffset;
use adit_symbols::kernel::module_name;

use super::{Object, ObjectId, Objects, Source, path_of};

/// The start of the name of the kernel's mapping. The rest is a symbol, and its offset that address.
pub(crate) const KERNEL: &str = "[kernel.kallsyms]";
const PROT_EXEC: u32 = 4;

pub(super) enum Kind {
    File(Mapped),
    Vdso {
        is_64_bit: bool,
    },
    /// Code that is in no file, by the process whose runtime may list it.
    Generated(u32),
    /// A jitdump, by its process.
    Dump(u32),
    /// Data that is in no file.
    Memory,
    /// With the name and address of the symbol that tells where it was put.
    Kernel(Box<[u8]>, u64),
    /// With whether the header lists its file.
    Module(String, bool),
    /// A function of this size that the kernel made, such as a BPF program.
    Symbol(u64),
}

/// How a file was first mapped.
#[derive(Clone, Copy)]
pub(super) struct Mapped {
    /// By which process, whose root may be another than ours.
    pub(super) pid: u32,
    pub(super) is_data: bool,
    /// Whether by the first kind of record, which has no room for an inode.
    pub(super) is_old: bool,
}

impl Objects {
    /// What a process has mapped, and the offset in that of its first byte. A live run has no use
    /// for memory that is no file's.
    pub(crate) fn add(&self, mmap: &Mmap<'_>) -> (Option<ObjectId>, FileOffset) {
        let Mmap { pid, path, file, start, offset, .. } = *mmap;
        let is_code = mmap.rights.map_or(!mmap.is_data, |(rights, _)| rights & PROT_EXEC != 0);
        let name = file_name(path);
        let kind = match path {
            _ if matches!(self.source, Source::Live(_)) && is_anonymous(path) => {
                return (None, FileOffset(offset));
            }
            _ if is_anonymous(path) && is_code => {
                let (path, name) = (format!("/tmp/perf-{pid}.map"), format!("[JIT] tid {pid}"));
                let (file, kind) = (FileId::default(), Kind::Generated(pid));
                let id = self.intern(path.as_bytes(), name.as_bytes(), file, kind);
                return (Some(id), FileOffset(start.0));
            }
            _ if is_anonymous(path) => {
                return (Some(self.intern(path, name, file, Kind::Memory)), FileOffset(start.0));
            }
            b"[vdso]" => Kind::Vdso { is_64_bit: start.0 > u32::MAX.into() },
            [b'[', ..] => Kind::Memory,
            _ if name.starts_with(b"jit-") && name.ends_with(b".dump") => Kind::Dump(pid),
            _ => Kind::File(Mapped { pid, is_data: !is_code, is_old: mmap.rights.is_none() }),
        };
        (Some(self.intern(path, name, file, kind)), FileOffset(offset))
    }

    pub(crate) fn add_kernel(&self, mmap: &Mmap<'_>) -> ObjectId {
        let kind =
            Kind::Kernel(mmap.path.get(KERNEL.len()..).unwrap_or_default().into(), mmap.offset);
        let Source::Recorded(origin) = &self.source else {
            return self.intern(KERNEL.as_bytes(), KERNEL.as_bytes(), mmap.file, kind);
        };
        // A recorder that found the kernel's file lists that.
        let path = origin.expect_kernel(mmap.file.build_id);
        let is_file = path.windows(7).any(|word| word == b"vmlinux");
        let name = if is_file { b"[kernel.vmlinux]" } else { file_name(&path) };
        self.intern(&path, name, mmap.file, kind)
    }

    pub(crate) fn add_module(&self, &Mmap { path, file, .. }: &Mmap<'_>) -> ObjectId {
        let mut is_listed = false;
        if let Source::Recorded(origin) = &self.source {
            origin.expect_module();
            is_listed = origin.lists(path_of(path));
        }
        let module = module_name(path_of(path)).trim_matches(['[', ']']).to_owned();
        self.intern(path, format!("[{module}]").as_bytes(), file, Kind::Module(module, is_listed))
    }

    pub(crate) fn add_symbol(&self, name: &[u8], len: u64) -> ObjectId {
        self.intern(name, name, FileId { inode: len, ..FileId::default() }, Kind::Symbol(len))
    }

    fn intern(&self, path: &[u8], short_name: &[u8], file: FileId, kind: Kind) -> ObjectId {
        let mut ids = self.ids.lock();
        // 32-bit processes have a vDSO of their own.
        let is_other = matches!(kind, Kind::Vdso { is_64_bit: false });
        let key = (path_of(path).into(), FileId { generation: is_other.into(), ..file });
        // A recorder does not know the generation of what was mapped before it began.
        if let Some((known, id)) = ids.get_mut(&key)
            && (*known == file.generation
                || matches!(self.source, Source::Recorded(_)) && file.generation.min(*known) == 0)
        {
            *known = file.generation.max(*known);
            return *id;
        }
        let (path, short_name) = (key.0.clone(), short_name.into());
        let (contents, is_spoilt) = Default::default();
        let object = Object { path, short_name, file, kind, contents, is_spoilt };
        let id = ObjectId(self.all.push(object) as u32);
        ids.insert(key, (file.generation, id));
        id
    }
}

pub(crate) fn is_anonymous(path: &[u8]) -> bool {
    let starts = ["//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[anon", "[heap]", "[stack"];
    path.is_empty() || starts.iter().any(|start| path.starts_with(start.as_bytes()))
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}
