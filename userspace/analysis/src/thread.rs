//! A thread at one moment.

use std::sync::Arc;

use adit_perfdata::{Mode, RuntimeAddress};
use adit_symbols::FileOffset;
use foldhash::HashMap;

use crate::mappings::Nearby;
use crate::processes::{Machine, Space};
use crate::{ObjectId, Objects, Place, Site};

/// A thread and its machine, as they were at one moment. A copy is cheap.
#[derive(Clone, Debug)]
pub struct Thread {
    /// Its process.
    pub pid: u32,
    /// Its id.
    pub tid: u32,
    /// Its name, or `:TID` if no record has given one.
    pub name: Arc<[u8]>,
    /// Its device and inode, or zeros.
    pub(crate) cgroup_namespace: (u64, u64),
    pub(crate) space: Arc<Space>,
    pub(crate) machine: Arc<Machine>,
}

/// An address, and what was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// As it ran.
    pub address: RuntimeAddress,
    /// Whose it is.
    pub mode: Mode,
    /// What it is in.
    pub place: Place,
    /// Whether it is where a call returns to.
    pub is_return: bool,
}

/// Numbers the states of address spaces, so that what is found at an address can be kept under
/// that number and the address.
#[derive(Default)]
pub struct Views {
    /// By process.
    latest: HashMap<u32, (Thread, u32)>,
    count: u32,
}

/// Finds the addresses of one stack.
pub(crate) struct Finder<'a> {
    thread: &'a Thread,
    user: Nearby<'a>,
    kernel: Nearby<'a>,
}

impl Thread {
    /// What is at `address` in `mode`. Nothing is known of a guest's or a hypervisor's code.
    #[inline]
    pub fn find(&self, mode: Mode, address: RuntimeAddress) -> Step {
        self.finder().find(mode, address)
    }

    /// The same for an address whose mode is not recorded, as that of a branch or of data.
    pub fn find_anywhere(&self, address: RuntimeAddress) -> Step {
        let mut found = [Mode::User, Mode::Kernel].into_iter().map(|mode| self.find(mode, address));
        let mode = if address.0.cast_signed() < 0 { Mode::Kernel } else { Mode::User };
        let nowhere = Step::new(mode, address, None);
        found.find(|step| step.place.object.is_some()).unwrap_or(nowhere)
    }

    fn has_view_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.space, &other.space) && Arc::ptr_eq(&self.machine, &other.machine)
    }

    /// The function of its kernel that `address` is in, and how far into it that is.
    pub fn kernel_symbol<'a>(
        &self,
        objects: &'a Objects,
        address: RuntimeAddress,
    ) -> Option<(&'a str, u64)> {
        let place = self.find(Mode::Kernel, address).place;
        objects.function(place).map(|it| (it.name, place.offset.wrapping_sub(it.start)))
    }

    /// The path of the cgroup that has this id.
    pub fn cgroup(&self, id: u64) -> Option<&[u8]> {
        self.machine.cgroups.get(&id).map(|path| &**path)
    }

    #[inline]
    pub(crate) fn finder(&self) -> Finder<'_> {
        let [user, kernel] =
            [&self.space.mappings, &self.machine.kernel].map(Some).map(Nearby::new);
        Finder { thread: self, user, kernel }
    }
}

impl Views {
    /// Two threads with the same number have the same thing at every address.
    pub fn number(&mut self, thread: &Thread) -> u32 {
        match self.latest.get(&thread.pid) {
            Some((known, number)) if known.has_view_of(thread) => *number,
            _ => {
                self.count = self.count.wrapping_add(1);
                self.latest.insert(thread.pid, (thread.clone(), self.count));
                self.count
            }
        }
    }
}

impl Finder<'_> {
    #[inline]
    pub(crate) fn find(&mut self, mode: Mode, address: RuntimeAddress) -> Step {
        let Thread { space, machine, .. } = self.thread;
        let found = match mode {
            Mode::User if space.generated.is_empty() => self.user.find(address),
            Mode::User => space.generated.find(address).or_else(|| self.user.find(address)),
            Mode::Kernel => self.kernel.find(address).or_else(|| machine.past_text(address)),
            Mode::Unknown | Mode::Hypervisor | Mode::GuestKernel | Mode::GuestUser => None,
        };
        Step::new(mode, address, found)
    }
}

impl Step {
    #[inline]
    pub(crate) fn new(
        mode: Mode,
        address: RuntimeAddress,
        found: Option<(ObjectId, FileOffset)>,
    ) -> Self {
        let offset = found.map_or(address.0, |(_, offset)| offset.0);
        let place = Place { object: found.map(|(object, _)| object), offset };
        Self { address, mode, place, is_return: false }
    }

    /// What it has in common with the same step of other processes.
    #[inline]
    pub fn site(self) -> Site {
        Site { place: self.place, mode: self.mode, is_return: self.is_return }
    }
}
