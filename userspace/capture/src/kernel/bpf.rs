//! The `bpf` commands that aya has no public way to make.
//!
//! aya cannot load a program for `uprobe_multi`, whose attach type is fixed at load time. Its loader
//! also parses all of the kernel's BTF first, which takes longer than the rest of adit's start.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use aya_obj::btf::FuncSecInfo;
use aya_obj::generated::{
    BPF_F_SLEEPABLE, bpf_attach_type, bpf_attr, bpf_btf_info, bpf_cmd, bpf_func_info, bpf_insn,
    bpf_link_info, bpf_link_type, bpf_perf_event_type, bpf_prog_info, bpf_prog_type,
};

const BPF_F_UPROBE_MULTI_RETURN: u32 = 1;

/// How a program is going to be attached.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attach {
    /// To a classic uprobe.
    PerfEvent,
    UprobeMulti,
    Kprobe,
    Tracepoint,
    /// By fentry or fexit, to the function with this id in the kernel's BTF or a module's.
    Function {
        on_return: bool,
        id: u32,
        module: Option<RawFd>,
    },
}

impl Attach {
    fn expected_type(self) -> u32 {
        match self {
            Self::UprobeMulti => bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32,
            Self::Function { on_return: false, .. } => bpf_attach_type::BPF_TRACE_FENTRY as u32,
            Self::Function { on_return: true, .. } => bpf_attach_type::BPF_TRACE_FEXIT as u32,
            _ => 0,
        }
    }
}

/// A program, ready to load.
pub(crate) struct Program<'a> {
    pub(crate) insns: &'a [bpf_insn],
    pub(crate) license: &'a CStr,
    /// The BTF and the list of functions, which a program with callbacks must have.
    pub(crate) functions: Option<(BorrowedFd<'a>, &'a FuncSecInfo)>,
}

impl Program<'_> {
    /// Loads it. The verifier writes to `log`, unless that is empty.
    pub(crate) fn load(&self, attach: Attach, log: &mut [u8]) -> io::Result<OwnedFd> {
        let functions = self.functions.map(|(btf, list)| (btf, list.func_info_bytes()));
        let mut attr = zeroed();
        // SAFETY: all zeroes are a valid value of each member of the union.
        let load = unsafe { &mut attr.__bindgen_anon_3 };
        let (kind, flags) = match attach {
            Attach::PerfEvent | Attach::UprobeMulti => {
                (bpf_prog_type::BPF_PROG_TYPE_KPROBE, BPF_F_SLEEPABLE)
            }
            Attach::Kprobe => (bpf_prog_type::BPF_PROG_TYPE_KPROBE, 0),
            Attach::Tracepoint => (bpf_prog_type::BPF_PROG_TYPE_TRACEPOINT, 0),
            Attach::Function { id, module, .. } => {
                load.attach_btf_id = id;
                load.__bindgen_anon_1.attach_btf_obj_fd = module.unwrap_or(0) as u32;
                (bpf_prog_type::BPF_PROG_TYPE_TRACING, 0)
            }
        };
        (load.prog_type, load.prog_flags) = (kind as u32, flags);
        load.prog_name[..4].copy_from_slice(&b"adit".map(|byte| byte as _));
        (load.insns, load.insn_cnt) = (address(self.insns), self.insns.len() as u32);
        load.license = address(self.license.to_bytes());
        load.expected_attach_type = attach.expected_type();
        if let Some((btf, list)) = &functions {
            load.prog_btf_fd = btf.as_raw_fd() as u32;
            load.func_info_rec_size = size_of::<bpf_func_info>() as u32;
            (load.func_info, load.func_info_cnt) =
                (address(list), list.len() as u32 / load.func_info_rec_size);
        }
        if !log.is_empty() {
            (load.log_level, load.log_buf, load.log_size) =
                (1, log.as_mut_ptr() as u64, log.len() as u32);
        }
        // SAFETY: each address is of a live buffer of the length given with it.
        unsafe { new_descriptor(bpf_cmd::BPF_PROG_LOAD, &mut attr) }
    }
}

pub(crate) fn load_btf(btf: &[u8]) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.__bindgen_anon_7.btf = address(btf);
    attr.__bindgen_anon_7.btf_size = btf.len() as u32;
    // SAFETY: the address is of a live buffer of that length.
    unsafe { new_descriptor(bpf_cmd::BPF_BTF_LOAD, &mut attr) }
}

pub(crate) fn program_info(program: BorrowedFd<'_>) -> io::Result<bpf_prog_info> {
    // SAFETY: this is a program's description. It is all integers, and zeroed it has no addresses.
    unsafe { described(program, std::mem::zeroed()) }
}

/// How many hits the kprobe of `link` has missed. Linux says so from 6.7 on.
pub(crate) fn kprobe_misses(link: BorrowedFd<'_>) -> Option<u64> {
    use bpf_perf_event_type::{BPF_PERF_EVENT_KPROBE, BPF_PERF_EVENT_KRETPROBE};
    // SAFETY: as above, for a link. Any bits are valid in each member of its unions.
    unsafe {
        let info: bpf_link_info = described(link, std::mem::zeroed()).ok()?;
        let event = info.__bindgen_anon_1.perf_event;
        let is_kprobe = info.type_ == bpf_link_type::BPF_LINK_TYPE_PERF_EVENT as u32
            && [BPF_PERF_EVENT_KPROBE as u32, BPF_PERF_EVENT_KRETPROBE as u32]
                .contains(&event.type_);
        is_kprobe.then_some(event.__bindgen_anon_1.kprobe.missed)
    }
}

/// The BTF that the kernel has loaded with a module.
pub(crate) fn module_btf(module: &str) -> io::Result<OwnedFd> {
    let mut id = 0;
    loop {
        let (mut next, mut open, mut name) = (zeroed(), zeroed(), [0u8; 64]);
        next.__bindgen_anon_6.__bindgen_anon_1.start_id = id;
        // SAFETY: the only address is that of `name`, which has the length given with it.
        unsafe {
            call(bpf_cmd::BPF_BTF_GET_NEXT_ID, &mut next)?;
            id = next.__bindgen_anon_6.next_id;
            open.__bindgen_anon_6.__bindgen_anon_1.btf_id = id;
            // Another program's may have gone meanwhile.
            let Ok(btf) = new_descriptor(bpf_cmd::BPF_BTF_GET_FD_BY_ID, &mut open) else {
                continue;
            };
            let (at, name_len) = (name.as_mut_ptr() as u64, name.len() as u32);
            let info =
                described(btf.as_fd(), bpf_btf_info { name: at, name_len, ..std::mem::zeroed() })?;
            if info.kernel_btf != 0 && name.get(..info.name_len as usize) == Some(module.as_bytes())
            {
                return Ok(btf);
            }
        }
    }
}

/// Has the kernel fill `info` in.
///
/// # Safety
///
/// `T` must be the description of this kind of object, and any address in it must be valid.
pub(super) unsafe fn described<T>(object: BorrowedFd<'_>, mut info: T) -> io::Result<T> {
    let mut attr = zeroed();
    attr.info.bpf_fd = object.as_raw_fd() as u32;
    (attr.info.info, attr.info.info_len) = (&raw mut info as u64, size_of::<T>() as u32);
    // SAFETY: the kernel writes at most `info_len` bytes there, and the caller vouches for the rest.
    unsafe { call(bpf_cmd::BPF_OBJ_GET_INFO_BY_FD, &mut attr) }.map(|_| info)
}

/// Attaches `program` at `offsets` of a file, in process `pid`, or in every process if that is 0.
pub(crate) fn link_uprobes(
    program: BorrowedFd<'_>,
    path: &CStr,
    (pid, on_return): (u32, bool),
    [offsets, semaphores, cookies]: [&[u64]; 3],
) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.link_create.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
    attr.link_create.attach_type = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
    // SAFETY: all zeroes are a valid value of each member of the union.
    let link = unsafe { &mut attr.link_create.__bindgen_anon_3.uprobe_multi };
    (link.path, link.pid) = (address(path.to_bytes()), pid);
    link.flags = if on_return { BPF_F_UPROBE_MULTI_RETURN } else { 0 };
    (link.offsets, link.cookies) = (address(offsets), address(cookies));
    link.ref_ctr_offsets = address(semaphores);
    link.cnt = offsets.len().min(semaphores.len()).min(cookies.len()) as u32;
    // SAFETY: the path is terminated, and the arrays have at least `cnt` elements.
    unsafe { new_descriptor(bpf_cmd::BPF_LINK_CREATE, &mut attr) }
}

/// Attaches `program` to a perf event. The link keeps the event open.
pub(crate) fn link_event(
    program: BorrowedFd<'_>,
    event: BorrowedFd<'_>,
    cookie: u64,
) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.link_create.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
    attr.link_create.__bindgen_anon_2.target_fd = event.as_raw_fd() as u32;
    attr.link_create.attach_type = bpf_attach_type::BPF_PERF_EVENT as u32;
    attr.link_create.__bindgen_anon_3.perf_event.bpf_cookie = cookie;
    // SAFETY: the command takes no addresses.
    unsafe { new_descriptor(bpf_cmd::BPF_LINK_CREATE, &mut attr) }
}

/// Attaches `program` to the function that it was loaded for.
pub(crate) fn link_function(
    program: BorrowedFd<'_>,
    attach: Attach,
    cookie: u64,
) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.link_create.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
    attr.link_create.attach_type = attach.expected_type();
    attr.link_create.__bindgen_anon_3.tracing.cookie = cookie;
    // SAFETY: the command takes no addresses.
    unsafe { new_descriptor(bpf_cmd::BPF_LINK_CREATE, &mut attr) }
}

pub(super) fn zeroed() -> bpf_attr {
    // SAFETY: it is a union of integers.
    unsafe { std::mem::zeroed() }
}

pub(super) fn address<T>(buffer: &[T]) -> u64 {
    buffer.as_ptr() as u64
}

/// # Safety
///
/// Each address in `attr` must be valid for what `command` does with it.
pub(super) unsafe fn call(command: bpf_cmd, attr: &mut bpf_attr) -> io::Result<i32> {
    // SAFETY: `attr` has the size given, and the caller vouches for what it points at.
    let result = unsafe {
        libc::syscall(libc::SYS_bpf, command as u32, &raw mut *attr, size_of::<bpf_attr>())
    };
    if result < 0 { Err(explicable(io::Error::last_os_error())) } else { Ok(result as i32) }
}

/// BPF lets out a number for "not supported" that is the kernel's own, and that libc has no words for.
pub(crate) fn explicable(error: io::Error) -> io::Error {
    const ENOTSUPP: i32 = 524;
    match error.raw_os_error() {
        Some(ENOTSUPP) => io::Error::from_raw_os_error(libc::EOPNOTSUPP),
        _ => error,
    }
}

/// # Safety
///
/// As for [`call`], and `command` must return a new descriptor.
unsafe fn new_descriptor(command: bpf_cmd, attr: &mut bpf_attr) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promises are the ones needed, and nothing else owns a new descriptor.
    unsafe { call(command, attr).map(|fd| OwnedFd::from_raw_fd(fd)) }
}
