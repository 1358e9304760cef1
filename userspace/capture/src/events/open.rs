//! Opening events on all the threads and CPUs that they cover.

use std::fs::File;
use std::ops::Range;
use std::time::{Duration, Instant};

use adit_perfdata::{Attr, AttrFlags};
use nix::errno::Errno;

use super::coverage::Place;
use super::{Catalog, Counter, Coverage, PerfEvent, Tasks, refusal};
use crate::Error;
use crate::error::Doing;

/// How often, at least, all is opened anew because threads were born meanwhile, and for how long.
/// Quick attempts would all fall into one burst, as when a pool is filled.
const ATTEMPTS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(1);

/// The counters of some events.
#[derive(Debug, Default)]
pub struct Opened {
    /// Group by group, then by thread and CPU.
    pub counters: Vec<Counter>,
}

/// Why a group is not open.
struct Refused {
    event: usize,
    place: Place,
    errno: Errno,
}

impl Opened {
    /// Opens every event. Where the kernel takes one only with lesser settings, it is changed.
    pub fn all(events: &mut [PerfEvent], coverage: &Coverage) -> Result<Self, Error> {
        Self::open(events, coverage, false)
    }

    /// The same, but an event that this machine lacks is no failure.
    pub fn supported(events: &mut [PerfEvent], coverage: &Coverage) -> Result<Self, Error> {
        Self::open(events, coverage, true)
    }

    /// What the records of an event call it.
    pub fn ids(&self, event: usize) -> Vec<u64> {
        self.counters.iter().filter(|it| it.event == event).map(|it| it.id).collect()
    }

    /// Starts them all.
    pub fn enable(&self) -> Result<(), Error> {
        self.leaders().try_for_each(|leader| leader.switch(true)).doing("start the events")
    }

    /// Stops them all.
    pub fn disable(&self) -> Result<(), Error> {
        self.leaders().try_for_each(|leader| leader.switch(false)).doing("stop the events")
    }

    /// The other members of a group count whenever these do.
    pub(super) fn leaders(&self) -> impl Iterator<Item = &Counter> {
        self.counters.iter().filter(|counter| counter.rank == 0)
    }

    /// A thread that is born while the others get their counters inherits all, some or none of
    /// them, and nothing tells which. To give it its own could count it twice, so all start over.
    fn open(events: &mut [PerfEvent], coverage: &Coverage, may_lack: bool) -> Result<Self, Error> {
        coverage.check()?;
        // Each event takes a descriptor for each thread on each CPU.
        adit_files::raise_limit();
        if coverage.tasks != Tasks::All && events.iter().any(|event| event.cgroup.is_some()) {
            return Err(Error::Target("-G counts on CPUs, so it needs -a or -C".into()));
        }
        let (mut opened, began) = (Self::default(), Instant::now());
        for _ in (0..).take_while(|&attempt| attempt < ATTEMPTS || began.elapsed() < PATIENCE) {
            // Closing can take long, so it comes before the threads are listed.
            opened.counters.clear();
            let (threads, mut next) = (coverage.tasks.threads(), 0);
            while let Some(event) = events.get(next) {
                let members = event.group.as_ref().map_or(next..next + 1, |it| it.members.clone());
                let places = coverage.places(&events[members.clone()], &threads)?;
                if opened.add_group(events, members.clone(), &places, may_lack)? {
                    next = members.end;
                }
            }
            if coverage.tasks.threads().is_subset(&threads) {
                return Ok(opened);
            }
        }
        log::warn!("threads kept starting while adit attached, and some of those may be missed");
        Ok(opened)
    }

    /// Returns false if it has broken the group up instead.
    fn add_group(
        &mut self,
        events: &mut [PerfEvent],
        members: Range<usize>,
        places: &[Place],
        may_lack: bool,
    ) -> Result<bool, Error> {
        while let Some(Refused { event, place, errno }) =
            self.try_group(events, members.clone(), places)?
        {
            if members.len() > 1 && events[event].terms.weak_group {
                events[members].iter_mut().for_each(|event| event.group = None);
                return Ok(false);
            }
            let reason = refusal::explain(&events[event], place, errno);
            let error = Error::Event { name: events[event].name.clone(), reason };
            if !may_lack || !refusal::is_lack(&events[event], errno) {
                return Err(error);
            }
            log::log!(
                if errno == Errno::EINVAL { log::Level::Warn } else { log::Level::Info },
                "{error}"
            );
            events[event].is_unsupported = true;
        }
        Ok(true)
    }

    /// Adds the counters of a group at all of its places, or at none.
    fn try_group(
        &mut self,
        events: &mut [PerfEvent],
        members: Range<usize>,
        places: &[Place],
    ) -> Result<Option<Refused>, Error> {
        let is_wanted = |at: &usize| events[*at].tool.is_none() && !events[*at].is_unsupported;
        let (members, mut counters) = (Vec::from_iter(members.filter(is_wanted)), Vec::new());
        let cgroup = members.iter().find_map(|&member| events[member].cgroup.as_ref());
        let cgroup = cgroup.map(File::open).transpose().doing("open the cgroup")?;
        for &place in places {
            // An event's settings must be the same everywhere.
            let (may_change, mut group) = (counters.is_empty(), Vec::new());
            for &index in &members {
                let event = &mut events[index];
                let open = |event: &PerfEvent| {
                    let attr = as_opened(event.attr, group.len());
                    Counter::open((index, &attr), place, cgroup.as_ref(), &group)
                };
                match if may_change { refusal::negotiate(event, open) } else { open(event) } {
                    Ok(counter) => group.push(filtered(counter, event)?),
                    // The thread has ended.
                    Err(Errno::ESRCH) => break,
                    Err(errno) => return Ok(Some(Refused { event: index, place, errno })),
                }
            }
            counters.append(&mut group);
        }
        for (rank, index) in members.into_iter().enumerate() {
            events[index].attr = as_opened(events[index].attr, rank);
        }
        self.counters.append(&mut counters);
        Ok(None)
    }
}

/// Only the first of a group is switched on and off.
fn as_opened(mut attr: Attr, rank: usize) -> Attr {
    if rank > 0 {
        attr.flags -= AttrFlags::DISABLED | AttrFlags::ENABLE_ON_EXEC;
    }
    Attr { size: attr.size_needed(), ..attr }
}

fn filtered(counter: Counter, event: &PerfEvent) -> Result<Counter, Error> {
    let Some(filter) = &event.filter else { return Ok(counter) };
    counter.set_filter(filter).map(|()| counter).map_err(|errno| Error::Event {
        name: event.name.clone(),
        reason: refusal::explain_filter(event, filter, errno),
    })
}

/// Whether the kernel has a counter for a generic event, be this user allowed to use it or not.
pub fn is_supported(mut attr: Attr) -> bool {
    attr.flags |= AttrFlags::DISABLED | AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
    match Counter::open((0, &attr), Place { thread: Some(0), cpu: None }, None, &[]) {
        Err(Errno::EACCES | Errno::EPERM) => {
            attr.kind == Attr::SOFTWARE || Catalog::running().has_counters()
        }
        opened => opened.is_ok(),
    }
}
