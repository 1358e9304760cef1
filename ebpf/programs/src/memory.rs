//! Reads the target's memory without ever making it wait for long.
//!
//! A read does not take page faults: the page might belong to userfaultfd, or to a file on a dead
//! server. The exception is a loaded ELF file. Its string literals are often untouched when a probe
//! wants them, and the target already depends on that file for its next instruction.
//!
//! A probe `IN_KERNEL` cannot wait at all. It alone reads the kernel's memory, so a pointer that a
//! process makes up for a uprobe leads nowhere.

use core::ffi::c_void;

use adit_abi::{Fault, Origin};
use aya_ebpf::helpers::generated::{
    bpf_copy_from_user, bpf_find_vma, bpf_get_current_task_btf, bpf_probe_read_kernel,
    bpf_probe_read_kernel_str, bpf_probe_read_user, bpf_probe_read_user_str,
};

use crate::maps::setting;
use crate::task;

pub(crate) const PAGE_SIZE: u64 = 4096;
const ENOENT: i64 = 2;
const VM_READ: u64 = 0x1;
const VM_EXEC: u64 = 0x4;
const VM_SHARED: u64 = 0x8;
/// From an ELF file's data down to its code: RELRO, a gap, read-only data, a gap, code.
const MAX_MAPPINGS_TO_CODE: u32 = 5;

/// The results of [`adit_page_in`].
const RESIDENT: i32 = 0;
const UNMAPPED: i32 = 1;
const UNSAFE_TO_FETCH: i32 = 2;

/// See [`adit_abi::Host::read`].
#[inline(always)]
pub(crate) fn read<const IN_KERNEL: bool>(
    into: &mut [u8],
    address: u64,
    origin: Origin,
) -> Result<(), Fault> {
    let (to, len, from) = (into.as_mut_ptr().cast(), into.len() as u32, address as *const c_void);
    // SAFETY: `to` has room for `len` bytes, and the helpers check the source.
    let copy = || unsafe {
        if IN_KERNEL && is_kernels(address) {
            bpf_probe_read_kernel(to, len, from)
        } else {
            bpf_probe_read_user(to, len, from)
        }
    };
    with_paging::<IN_KERNEL>(address, len, origin, copy).map(drop)
}

/// See [`adit_abi::Host::read_text`].
#[inline(always)]
pub(crate) fn read_text<const IN_KERNEL: bool>(
    into: &mut [u8],
    address: u64,
    origin: Origin,
) -> Result<usize, Fault> {
    let (to, len, from) = (into.as_mut_ptr().cast(), into.len() as u32, address as *const c_void);
    // SAFETY: as in `read`.
    let copy = || unsafe {
        if IN_KERNEL && is_kernels(address) {
            bpf_probe_read_kernel_str(to, len, from)
        } else {
            bpf_probe_read_user_str(to, len, from)
        }
    };
    // The count includes the NUL, except that older kernels give 0 for an empty string.
    with_paging::<IN_KERNEL>(address, len, origin, copy).map(|count| count.saturating_sub(1))
}

#[inline(always)]
fn is_kernels(address: u64) -> bool {
    address >> 63 != 0
}

/// Tries `copy`, then again after each of the two pages that it may span is brought in.
#[inline(always)]
fn with_paging<const IN_KERNEL: bool>(
    address: u64,
    len: u32,
    origin: Origin,
    copy: impl Fn() -> i64,
) -> Result<usize, Fault> {
    if address < PAGE_SIZE {
        return Err(Fault::NullPointer);
    }
    if IN_KERNEL {
        let fault = if is_kernels(address) { Fault::BadAddress } else { Fault::NotResident };
        return usize::try_from(copy()).map_err(|_| fault);
    }
    let mut copied = copy();
    for byte in [address, address.wrapping_add(len.into()).wrapping_sub(1)] {
        if copied >= 0 {
            break;
        }
        match adit_page_in(byte, (origin == Origin::Image).into()) {
            RESIDENT => {}
            UNMAPPED => return Err(Fault::BadAddress),
            _ => return Err(Fault::NotResident),
        }
        copied = copy();
    }
    usize::try_from(copied).map_err(|_| Fault::NotResident)
}

/// Makes the page at `address` resident if that is safe, or says why not.
///
/// It is exported so that the verifier checks it once, and not on every path to every call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn adit_page_in(address: u64, in_image: u32) -> i32 {
    let mut byte = 0u8;
    let (to, from) = ((&raw mut byte).cast(), address as *const c_void);
    // SAFETY: `to` has room for one byte, and the helper checks the source.
    if unsafe { bpf_probe_read_user(to, 1, from) } == 0 {
        return RESIDENT;
    }
    let mut mapping = Mapping::default();
    match mapping.find(address) {
        0 if mapping.flags & VM_READ == 0 => return UNMAPPED,
        0 => {}
        error if error == -ENOENT => return UNMAPPED,
        _ => return UNSAFE_TO_FETCH,
    }
    let private = mapping.flags & VM_SHARED == 0 && mapping.userfaultfd == 0;
    if !private || !(in_image != 0 || mapping.is_of_loaded_file()) {
        return UNSAFE_TO_FETCH;
    }
    // SAFETY: as above.
    match unsafe { bpf_copy_from_user(to, 1, from) } {
        0 => RESIDENT,
        _ => UNMAPPED,
    }
}

/// What matters here of a `vm_area_struct`.
#[derive(Default)]
struct Mapping {
    start: u64,
    end: u64,
    flags: u64,
    file: u64,
    userfaultfd: u64,
}

impl Mapping {
    /// Becomes the mapping at `address`. Fails, rather than waits, while another thread maps.
    #[inline(always)]
    fn find(&mut self, address: u64) -> i64 {
        extern "C" fn found(_task: u64, vma: u64, mapping: &mut Mapping) -> i64 {
            mapping.start = kernel_member(vma, setting!(offsets.vma_start));
            mapping.end = kernel_member(vma, setting!(offsets.vma_end));
            mapping.flags = kernel_member(vma, setting!(offsets.vma_flags));
            mapping.file = kernel_member(vma, setting!(offsets.vma_file));
            if setting!(offsets.vma_userfaultfd) != 0 {
                mapping.userfaultfd = kernel_member(vma, setting!(offsets.vma_userfaultfd));
            }
            0
        }
        // SAFETY: `found` has the signature of this helper's callback, and `self` outlives it.
        unsafe {
            let task = bpf_get_current_task_btf();
            bpf_find_vma(task, address, found as *mut c_void, (&raw mut *self).cast(), 0)
        }
    }

    /// Whether this maps a file whose code is mapped beside it, as a loader leaves an ELF file.
    /// The code is just above its read-only data (lld), or a few mappings below (ld). In an executable
    /// that is aligned to larger pages, as on arm64, there are holes between them.
    #[inline(always)]
    fn is_of_loaded_file(&mut self) -> bool {
        let (file, mut below) = (self.file, self.start);
        let is_code = |mapping: &Self| mapping.file == file && mapping.flags & VM_EXEC != 0;
        if file == 0 {
            return false;
        }
        if is_code(self) || (self.find(self.end) == 0 && is_code(self)) {
            return true;
        }
        for _ in 0..MAX_MAPPINGS_TO_CODE {
            if self.find(below.wrapping_sub(1)) != 0 || self.file != file {
                break;
            }
            if is_code(self) {
                return true;
            }
            below = self.start;
        }
        let memory = kernel_member(task::current(), setting!(offsets.task_mm));
        self.find(kernel_member(memory, setting!(offsets.mm_start_code))) == 0 && is_code(self)
    }
}

/// The integer at `offset` in the kernel structure at `base`, or zero if it cannot be read.
#[inline(always)]
pub(crate) fn kernel_member<T: Default>(base: u64, offset: u32) -> T {
    let mut value = T::default();
    let from = base.wrapping_add(offset.into()) as *const c_void;
    // SAFETY: `value` has the size given, any bits make an integer, and the helper checks `from`.
    unsafe { bpf_probe_read_kernel((&raw mut value).cast(), size_of::<T>() as u32, from) };
    value
}
