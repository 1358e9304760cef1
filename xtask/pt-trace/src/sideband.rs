//! What a recording has besides the traces.

use std::ops::Range;

use crate::clock::Time;
use crate::run::Mapping;

/// Threads are numbered from here, so that a recording does not depend on the real ids.
pub(crate) const FIRST_TID: u32 = 5000;

/// Something that happened to a thread. Threads and rings go by their indices.
pub(crate) struct Note<'a> {
    pub(crate) time: Time,
    pub(crate) thread: usize,
    pub(crate) ring: usize,
    pub(crate) what: What<'a>,
}

/// The ranges are of the ring's bytes.
pub(crate) enum What<'a> {
    Exec(&'a [u8]),
    Map(&'a Mapping),
    Start(usize),
    Exit,
    SwitchIn,
    SwitchOut {
        is_preempted: bool,
    },
    TraceStart,
    /// The kernel says that there is more.
    Written(Range<usize>),
    /// The recorder copies it.
    Copied(Range<usize>),
    Sample {
        ip: u64,
        bytes: Range<usize>,
    },
}
