//! What the loader tells the programs, and what they count.

use bytemuck::{Pod, Zeroable};

/// The most rings that hits are spread over.
pub const MAX_RINGS: u32 = 8;

/// The attach cookie: which plan to run, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cookie {
    /// The index of the plan's first instruction.
    pub plan: u32,
    /// Which count of traps this one adds to, in a run that keeps them.
    pub meter: u16,
    /// The thread that the probe was attached through, or 0 if it is attached to every process.
    ///
    /// The kernel ties a probe to a thread's address space. A `vfork` child shares its parent's,
    /// and a process can outlive the thread, so a hit may reach several attachments. It counts
    /// only for the one through its process's anchor: the first thread, until that is handed over.
    pub anchor: u32,
}

impl Cookie {
    /// How many instructions all plans may have. Thread ids stay under it too.
    pub const MAX_PLANS: u32 = 1 << 24;
    /// The anchor of a process whose hits never count.
    pub const EXCLUDED: u32 = u32::MAX;
}

impl From<Cookie> for u64 {
    fn from(cookie: Cookie) -> Self {
        Self::from(cookie.meter) << 48 | Self::from(cookie.anchor) << 24 | Self::from(cookie.plan)
    }
}

impl From<u64> for Cookie {
    #[inline(always)]
    fn from(word: u64) -> Self {
        let part = |shift: u32| (word >> shift) as u32 % Self::MAX_PLANS;
        Self { plan: part(0), anchor: part(24), meter: (word >> 48) as u16 }
    }
}

/// Which register or record of which call is meant. It is by process and not by thread, because a
/// coroutine may be resumed on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Zeroable)]
#[repr(C)]
pub struct Saved {
    /// The call's frame, as its plan numbers it.
    pub frame: u64,
    /// The process.
    pub pid: u32,
    /// DWARF's number for the register, or the record's site.
    pub item: u32,
}

/// What userspace changes while the programs run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    /// 1 once tracing has ended, since detaching can take seconds.
    pub stopped: u32,
    /// 1 once any process has a new anchor or is excluded. Until then, uprobes skip the look-up.
    pub handed_over: u32,
    /// Which cells hits add to. Userspace moves it on, waits until each CPU has been seen without
    /// [`Counter::Tallying`], and can then take the old cells with nobody writing to them.
    pub epoch: u32,
}

/// The index of a per-CPU count of hits that userspace never sees.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Counter {
    /// The filter said no.
    Rejected,
    /// The filter could not be evaluated.
    Undecided,
    /// There was no room in the rings, or no memory for the thread's state.
    Lost,
    /// There was no room for its cell.
    Overflowed,
    /// Sampling or the limit on the rate passed it over.
    Skipped,
    /// No hit: a call began.
    Entered,
    /// No hit: a call that began has ended.
    Left,
    /// No hit: a call ended whose entry was not seen.
    Unpaired,
    /// Not a total: how many hits are adding to a cell at this moment.
    Tallying,
}

impl Counter {
    /// How many counters there are. Those of [`Metering`] come after them.
    pub const COUNT: u32 = Self::Tallying as u32 + 1;
}

/// The two counters of each [`Cookie::meter`].
pub struct Metering;

impl Metering {
    /// One trap in this many is timed. A prime, so as not to fall into step with the target's loops.
    pub const TIMED_EVERY: u64 = 61;
    /// The most nanoseconds that count for one. A plan that takes longer was preempted, or slept.
    pub const LONGEST: u64 = 50_000;

    /// The index of the count of its traps.
    pub const fn traps(meter: u16) -> u32 {
        Counter::COUNT + 2 * meter as u32
    }

    /// That of the nanoseconds which the timed ones took, from their plans on.
    pub const fn time(meter: u16) -> u32 {
        Self::traps(meter) + 1
    }
}

/// Constants of one run. They are frozen before the programs load, so the verifier drops the code
/// that they rule out.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// Count only hits in this cgroup and below it. 0 for no such limit.
    pub cgroup: u64,
    /// The inode number of adit's PID namespace, or 0 if it is the initial one.
    pub pid_namespace: u32,
    /// adit's own process, whose hits never count.
    pub own_pid: u32,
    /// How many rings are in use: a power of two, at most [`MAX_RINGS`].
    pub rings: u32,
    /// A thread wakes the reader each time that it has sent this many bytes. Otherwise the reader
    /// comes by itself.
    pub wake_every: u32,
    /// 1 on arm64 and 0 on x86-64, which lay out `pt_regs` differently.
    pub arm64: u32,
    /// 1 if the kernel's probes count only in processes that have an anchor.
    pub scoped: u32,
    /// 1 if traps are counted by their [`Cookie::meter`].
    pub metered: u32,
    /// 1 if records have [`Stacks`](crate::Stacks). A tally is then sent as a record too.
    pub stacks: u32,
    /// Of the hits that pass the filter, only one in this many counts. 0 for all.
    pub sample: u32,
    /// Of those, only this many in each second. 0 for all.
    pub rate: u32,
    /// How many words of fields a [`CellKey`](crate::CellKey) has, plus one. 0 if no plan tallies.
    pub key_words: u32,
    /// How many bytes of a record are kept for a call. 0 if no plan enters one.
    pub call_size: u32,
    /// Where this kernel keeps what the programs read.
    pub offsets: KernelOffsets,
}

/// Byte offsets of the members of kernel structures, from the kernel's BTF.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "each is named after its structure and member")]
pub struct KernelOffsets {
    pub vma_start: u32,
    pub vma_end: u32,
    pub vma_flags: u32,
    pub vma_file: u32,
    /// 0 on a kernel without userfaultfd.
    pub vma_userfaultfd: u32,
    pub task_pid: u32,
    pub task_tgid: u32,
    pub task_comm: u32,
    pub task_thread_pointer: u32,
    pub task_group_leader: u32,
    pub task_thread_pid: u32,
    pub pid_level: u32,
    pub pid_numbers: u32,
    pub pid_namespace_inode: u32,
    pub task_flags: u32,
    pub task_mm: u32,
    pub task_utask: u32,
    pub mm_start_code: u32,
    pub mm_start_stack: u32,
    pub mm_xol_area: u32,
    pub xol_area_vaddr: u32,
    pub utask_depth: u32,
    pub utask_return_instances: u32,
    pub return_instance_stack: u32,
    pub return_instance_original: u32,
    pub return_instance_next: u32,
}
