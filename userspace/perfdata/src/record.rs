//! The records.

/// An address in a running process, as opposed to one in an ELF file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeAddress(pub u64);

/// One thing that happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// An event occurred: a probe was hit.
    Sample(Sample<'a>),
    /// A thread or process began.
    Fork(Task),
    /// A thread ended.
    Exit(Task),
    /// The kernel had no room for this many records.
    Lost(u64),
    /// A record of a kind that is not decoded, with its `PERF_RECORD_*` number.
    Other(u32),
}

/// One occurrence of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample<'a> {
    /// Which of the source's events it is. Each site of a probe is an event of its own.
    pub id: u64,
    /// When, in nanoseconds of the source's clock.
    pub time: u64,
    /// Where. For a probe this is the nominal address, wherever its trap is.
    pub ip: RuntimeAddress,
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The CPU.
    pub cpu: u32,
    /// The thread's name at that moment, from a source that knows it.
    pub comm: Option<&'a [u8]>,
    /// The event's own data. For a probe, the fields of its values.
    pub raw: &'a [u8],
}

/// A thread that began or ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    /// Its process.
    pub pid: u32,
    /// The process that created it, which for a new thread is its own.
    pub parent_pid: u32,
    /// The thread.
    pub tid: u32,
    /// The thread that created it.
    pub parent_tid: u32,
    /// When.
    pub time: u64,
}
