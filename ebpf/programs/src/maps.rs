//! The maps and constants that userspace fills or reads. It finds them by name.

use core::intrinsics::{AtomicOrdering, atomic_xadd};
use core::mem::MaybeUninit;

use adit_abi::{Control, Counter, Insn, Saved, Settings};
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, HashMap, LruHashMap, PerCpuArray};

/// Every site's plan, back to back. The loader sets the size.
#[map]
pub(crate) static PLANS: Array<Insn> = Array::with_max_entries(1, 0);

#[map]
pub(crate) static CONTROL: Array<Control> = Array::with_max_entries(1, 0);

/// The anchor of each process whose first thread has ended. See [`adit_abi::Cookie`].
#[map]
pub(crate) static ANCHORS: HashMap<u32, u32> = HashMap::with_max_entries(1024, 0);

/// Registers as they were at the entries of recent calls. The loader sets the size.
#[map]
pub(crate) static SAVED: LruHashMap<Saved, u64> = LruHashMap::with_max_entries(1, 0);

#[map]
static COUNTERS: PerCpuArray<u64> = PerCpuArray::with_max_entries(Counter::COUNT, 0);

#[unsafe(no_mangle)]
pub(crate) static SETTINGS: MaybeUninit<Settings> = MaybeUninit::zeroed();

/// Reads one member of [`Settings`].
macro_rules! setting {
    ($($member:ident).+) => {
        // SAFETY: the loader initializes the static. The read is volatile so that the compiler
        // does not take the zeroes in the object for the value.
        unsafe { (&raw const (*$crate::maps::SETTINGS.as_ptr()).$($member).+).read_volatile() }
    };
}
pub(crate) use setting;

/// Adds one, atomically: another thread's hit may preempt this one on the same CPU.
#[inline(always)]
pub(crate) fn count(counter: Counter) {
    if let Some(total) = COUNTERS.get_ptr_mut(counter as u32) {
        // SAFETY: the pointer is to an aligned map value, which is only ever changed atomically.
        unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::Relaxed }>(total, 1) };
    }
}
