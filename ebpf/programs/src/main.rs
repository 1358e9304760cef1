//! adit's eBPF program: the kernel's side of [`adit_abi`].
//!
//! One object serves x86-64 and arm64 and every kernel from 6.1 on. What differs between them
//! arrives in [`Settings`](adit_abi::Settings), as constants that the verifier folds.

#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "the BPF target has no other atomic add")]
#![allow(missing_docs, unreachable_pub, reason = "`#[uprobe]` generates both")]

mod maps;
mod memory;
mod rings;
mod task;

use core::ffi::c_void;

use adit_abi::{Cookie, Counter, Fault, Host, Insn, Machine, Origin, Outcome, Saved};
use aya_ebpf::helpers::generated::{bpf_get_attach_cookie, bpf_loop};
use aya_ebpf::macros::uprobe;
use aya_ebpf::programs::ProbeContext;
use aya_log_ebpf::debug;

use crate::maps::{ANCHORS, CONTROL, PLANS, SAVED, count, setting};
use crate::task::ThreadState;

/// The most that `bpf_loop` allows. Plans end by themselves long before.
const MAX_STEPS: u32 = 1 << 23;

/// Runs the plan that the cookie names. Sleepable, so that it can fault in a string literal.
#[uprobe(sleepable)]
fn adit_uprobe(context: ProbeContext) -> u32 {
    hit::<false>(&context);
    0
}

/// The same, with a log. Even switched off, the log's code would slow every load.
#[uprobe(sleepable)]
fn adit_uprobe_logged(context: ProbeContext) -> u32 {
    hit::<true>(&context);
    0
}

#[inline(always)]
fn hit<const LOG: bool>(context: &ProbeContext) {
    let Some(control) = CONTROL.get(0).filter(|c| c.stopped == 0 && task::in_traced_cgroup())
    else {
        return;
    };
    // SAFETY: `regs` is the context that the kernel passed to this program.
    let cookie = Cookie::from(unsafe { bpf_get_attach_cookie(context.regs.cast()) });
    let Some(ThreadState { machine, unannounced, .. }) = task::state() else {
        return count(Counter::Lost);
    };
    let pid = machine.record.header.pid;
    // SAFETY: if userspace replaces the entry meanwhile, this reads one anchor or the other.
    let handed_to = (control.handed_over != 0).then(|| unsafe { ANCHORS.get(pid) }).flatten();
    let anchor = handed_to.copied().unwrap_or(pid);
    if pid == setting!(own_pid) || (cookie.anchor != 0 && cookie.anchor != anchor) {
        return;
    }

    copy_registers(context, machine);

    run(machine, cookie.plan);
    let outcome = machine.outcome;
    if LOG {
        debug!(context, "pid {} ran plan {}: outcome {}", pid, cookie.plan, outcome as u8);
    }
    match outcome {
        Outcome::Ignore => {}
        Outcome::Reject => count(Counter::Rejected),
        Outcome::Undecided => count(Counter::Undecided),
        Outcome::Submit if rings::send(machine, unannounced) => {}
        Outcome::Submit | Outcome::Running => count(Counter::Lost),
    }
}

#[inline(always)]
fn run(mut machine: &mut Machine, plan: u32) {
    extern "C" fn step(_index: u64, machine: &mut &mut Machine) -> u64 {
        u64::from(!machine.step(&Kernel))
    }
    if machine.start(&Kernel, plan) {
        // SAFETY: `step` has the signature of a loop callback, and its argument outlives the loop.
        unsafe { bpf_loop(MAX_STEPS, step as *mut c_void, (&raw mut machine).cast(), 0) };
    }
}

#[inline(always)]
fn copy_registers(context: &ProbeContext, machine: &mut Machine) {
    const X86_64_IP: usize = 16;
    const ARM64_IP: usize = 32;

    // The verifier wants each word of the context read on its own, at a constant offset.
    let registers = context.regs.cast::<u64>();
    macro_rules! copy {
        ($($index:literal)*) => {
            // SAFETY: the index is inside this architecture's `pt_regs`.
            $(machine.slots[$index] = unsafe { registers.add($index).read_volatile() };)*
        };
    }
    copy!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    machine.record.header.ip = machine.slots[X86_64_IP];
    if setting!(arm64) != 0 {
        copy!(20 21 22 23 24 25 26 27 28 29 30 31 32 33);
        machine.record.header.ip = machine.slots[ARM64_IP];
    }
}

struct Kernel;

impl Host for Kernel {
    #[inline(always)]
    fn insn(&self, index: u32) -> Option<&Insn> {
        PLANS.get(index)
    }

    #[inline(always)]
    fn read(&self, into: &mut [u8], address: u64, origin: Origin) -> Result<(), Fault> {
        memory::read(into, address, origin)
    }

    #[inline(always)]
    fn read_text(&self, into: &mut [u8], address: u64, origin: Origin) -> Result<usize, Fault> {
        memory::read_text(into, address, origin)
    }

    #[inline(always)]
    fn save(&self, key: &Saved, value: Option<u64>) {
        // An earlier call's value must not stand in for this one's.
        if value.is_none_or(|value| SAVED.insert(key, value, 0).is_err()) {
            let _ = SAVED.remove(key);
        }
    }

    #[inline(always)]
    fn recall(&self, key: &Saved) -> Option<u64> {
        // SAFETY: the value is copied at once. The look-up marks it as used, which keeps it from
        // being the next to be dropped, and only this thread replaces it.
        unsafe { SAVED.get(key) }.copied()
    }

    #[inline(always)]
    fn thread_pointer(&self) -> u64 {
        task::thread_pointer()
    }
}

/// The kernel keeps the helpers that read memory for programs under a GPL-compatible licence.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier rejects an endless loop, so a program that could panic does not load.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
