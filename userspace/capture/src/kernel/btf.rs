//! The running kernel's BTF, and the members of its structures that the programs read.

use std::path::Path;
use std::sync::Arc;

use adit_abi::KernelOffsets;
use adit_symbols::btf::{Btf, Type};

use crate::Error;

const DIRECTORY: &str = "/sys/kernel/btf";

/// The types of the kernel itself.
pub(crate) fn vmlinux() -> Result<Btf, Error> {
    let btf = Btf::open(&Path::new(DIRECTORY).join("vmlinux"), None);
    btf.map_err(|_| absent())
}

/// The types of a loaded module, if it was built with any.
pub(crate) fn module(name: &str, vmlinux: &Arc<Btf>) -> Option<Btf> {
    Btf::open(&Path::new(DIRECTORY).join(name), Some(Arc::clone(vmlinux))).ok()
}

/// Where this kernel keeps what the programs read.
pub(crate) fn offsets() -> Result<KernelOffsets, Error> {
    find(&vmlinux()?).ok_or_else(|| missing("BTF that adit can read"))
}

pub(crate) fn absent() -> Error {
    missing("BTF in /sys/kernel/btf")
}

fn missing(feature: &'static str) -> Error {
    Error::Kernel { feature, option: "CONFIG_DEBUG_INFO_BTF" }
}

fn find(btf: &Btf) -> Option<KernelOffsets> {
    let [vma, task, pid, namespace, mm, area, utask, call] = structs(
        btf,
        [
            "vm_area_struct",
            "task_struct",
            "pid",
            "pid_namespace",
            "mm_struct",
            "xol_area",
            "uprobe_task",
            "return_instance",
        ],
    )?;
    let arm64 = cfg!(target_arch = "aarch64");
    Some(KernelOffsets {
        vma_start: offset(vma, "vm_start")?,
        vma_end: offset(vma, "vm_end")?,
        vma_flags: offset(vma, "vm_flags")?,
        vma_file: offset(vma, "vm_file")?,
        vma_userfaultfd: offset(vma, "vm_userfaultfd_ctx.ctx").unwrap_or(0),
        task_pid: offset(task, "pid")?,
        task_tgid: offset(task, "tgid")?,
        task_comm: offset(task, "comm")?,
        task_thread_pointer: offset(
            task,
            if arm64 { "thread.uw.tp_value" } else { "thread.fsbase" },
        )?,
        task_group_leader: offset(task, "group_leader")?,
        task_thread_pid: offset(task, "thread_pid")?,
        pid_level: offset(pid, "level")?,
        pid_numbers: offset(pid, "numbers")?,
        pid_namespace_inode: offset(namespace, "ns.inum")?,
        task_flags: offset(task, "flags")?,
        task_mm: offset(task, "mm")?,
        task_utask: offset(task, "utask")?,
        mm_start_code: offset(mm, "start_code")?,
        mm_start_stack: offset(mm, "start_stack")?,
        mm_xol_area: offset(mm, "uprobes_state.xol_area")?,
        xol_area_vaddr: offset(area, "vaddr")?,
        utask_depth: offset(utask, "depth")?,
        utask_return_instances: offset(utask, "return_instances")?,
        return_instance_stack: offset(call, "stack")?,
        return_instance_original: offset(call, "orig_ret_vaddr")?,
        return_instance_next: offset(call, "next")?,
    })
}

/// The structs with these names. It reads no further than the last of them.
fn structs<'a, const N: usize>(btf: &'a Btf, names: [&str; N]) -> Option<[Type<'a>; N]> {
    let (mut found, mut all) = ([None; N], btf.types().filter(|ty| ty.is_struct()));
    while found.iter().any(Option::is_none) {
        let ty = all.next()?;
        if let Some(index) = names.iter().position(|name| ty.is_named(name)) {
            found[index].get_or_insert(ty);
        }
    }
    Vec::from_iter(found.into_iter().flatten()).try_into().ok()
}

/// The offset in bytes of `path`, such as `a.b`, in a struct.
fn offset(outer: Type<'_>, path: &str) -> Option<u32> {
    let (_, bits) = path.split('.').try_fold((outer, 0), |(outer, total), name| {
        let member = outer.members().into_iter().find(|member| member.name == name)?;
        Some((member.ty, total + member.bit_offset))
    })?;
    u32::try_from(bits / 8).ok()
}
