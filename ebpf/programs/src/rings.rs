//! Sends records to userspace.
//!
//! The rings are separate maps rather than an array of maps, whose every update would make the
//! loader wait for an RCU grace period.

use core::ffi::c_void;

use adit_abi::{MAX_RINGS, Machine};
use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::helpers::generated::{bpf_ktime_get_ns, bpf_ringbuf_output, bpf_ringbuf_query};
use aya_ebpf::macros::map;
use aya_ebpf::maps::RingBuf;

use crate::maps::setting;

/// The kernel's own header before each record.
const RING_HEADER: u64 = 8;

macro_rules! rings {
    ($($index:literal => $name:ident),*) => {
        $(#[map] static $name: RingBuf = RingBuf::with_byte_size(0, 0);)*
        const _: () = assert!([$($index),*].len() == MAX_RINGS as usize);

        #[inline(always)]
        fn ring(index: u32) -> Option<*mut c_void> {
            match index {
                $($index => Some((&raw const $name).cast_mut().cast()),)*
                _ => None,
            }
        }
    };
}
rings!(
    0 => RING_0, 1 => RING_1, 2 => RING_2, 3 => RING_3,
    4 => RING_4, 5 => RING_5, 6 => RING_6, 7 => RING_7
);

/// Stamps the record and sends it. Returns false if every ring is full.
///
/// A record goes to its CPU's ring, and spills into the others, so one busy thread can use all of
/// the buffer. The reader restores the order by time.
#[inline(always)]
pub(crate) fn send(machine: &mut Machine) -> bool {
    // SAFETY: the helper takes no arguments.
    machine.record.header.time = unsafe { bpf_ktime_get_ns() };
    let rings = setting!(rings);
    (0..rings).any(|turn| send_to((machine.record.header.cpu + turn) & (rings - 1), machine))
}

#[inline(never)]
fn send_to(index: u32, machine: &mut Machine) -> bool {
    let Some(ring) = ring(index) else { return false };
    let len = machine.record_len() as u64;
    // SAFETY: `ring` is a ring buffer map.
    let before = unsafe { bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA.into()) };
    // A wake-up costs the target an interrupt, so only the record that crosses the mark sends one.
    let below_mark = u64::from(setting!(wake_at)).wrapping_sub(before);
    let crosses = below_mark < (RING_HEADER + len).next_multiple_of(8);
    let wake = if crosses { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    // SAFETY: as above, and the record is at least `len` bytes long.
    unsafe { bpf_ringbuf_output(ring, (&raw mut machine.record).cast(), len, wake.into()) == 0 }
}
