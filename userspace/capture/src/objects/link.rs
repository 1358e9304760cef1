//! Makes the links that attach a loaded program at one of its places.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use adit_perfdata::AttrFlags;
use adit_probe::foreign::Spot;
use adit_probe::{Hook, KernelHook};
use libbpf_rs::libbpf_sys;

use super::error::in_full;
use super::loaded::Loaded;
use super::places::{Place, Placed};
use super::section::Kind;
use crate::events::{Coverage, Opened, PerfEvent, Rate, Tasks};
use crate::kernel::shield::Link;
use crate::kernel::{bpf, perf};
use crate::{Error, Kernel, Target};

/// How often a second a perf event samples if its text does not say.
const FREQUENCY: u64 = 99;

/// Programs stay attached until these are dropped.
#[derive(Default)]
pub(super) struct Links {
    pub(super) plain: Vec<Link>,
    /// These share state with their object, so only one thread at a time makes or drops any.
    pub(super) of_libbpf: Vec<libbpf_rs::Link>,
}

/// A program at one of its places.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub(super) loaded: &'a Loaded,
    pub(super) program: &'a Placed,
    pub(super) place: &'a Place,
}

pub(super) struct Linker {
    kernel: Kernel,
    /// What perf events are opened on, and the cgroup that they are confined to.
    coverage: Coverage,
    cgroup: Option<PathBuf>,
}

impl Linker {
    pub(super) fn new(target: &Target) -> Result<Self, Error> {
        let pids = Vec::from_iter(target.command().into_iter().chain(target.named()));
        let tasks = if target.is_system_wide() { Tasks::All } else { Tasks::Processes(pids) };
        let (coverage, cgroup) = (Coverage { tasks, cpus: None }, target.cgroup_directory());
        Ok(Self { kernel: Kernel::check()?, coverage, cgroup })
    }

    /// If the place is in a file, attaches there in process `pid` through its thread `anchor`, or in
    /// every process if both are 0.
    pub(super) fn in_process(
        &self,
        Binding { loaded, program, place }: Binding<'_>,
        (pid, anchor): (u32, u32),
        links: &mut Links,
    ) -> io::Result<()> {
        let Place::Spot(Spot { hook: Hook::File(binary, offset), marker, .. }) = place else {
            return Ok(());
        };
        // This names the very file that was resolved, even if a deploy has replaced it since.
        let path = CString::new(format!("/proc/self/fd/{}", binary.file().as_raw_fd()))?;
        if let (Kind::Usdt, Some(marker)) = (program.kind, marker) {
            // libbpf finds all the sites of a marker, and tells the program their operands.
            let (pid, path) =
                (if pid == 0 { -1 } else { pid as i32 }, OsStr::from_bytes(path.as_bytes()));
            let own = loaded.libbpf_program(&program.name)?;
            return links.add(own.attach_usdt(pid, path, &marker.provider, &marker.name));
        }
        let semaphore = marker.as_ref().and_then(|marker| marker.semaphore).map_or(0, |at| at.0);
        let on_return = program.kind == Kind::Uprobe { on_return: true };
        let link = loaded.with_program(&program.name, |own| {
            if program.is_multi {
                let traps = [&[offset.0][..], &[semaphore], &[0]];
                return bpf::link_uprobes(own, &path, (pid, on_return), traps);
            }
            let (trap, thread) =
                ((offset.0, semaphore, on_return), (anchor != 0).then_some(anchor));
            bpf::link_event(
                own,
                perf::uprobe(self.kernel.uprobe_pmu, &path, trap, thread)?.as_fd(),
                0,
            )
        })?;
        links.plain.push(link.into());
        Ok(())
    }

    /// Attaches at any other place.
    pub(super) fn once(
        &self,
        Binding { loaded, program, place }: Binding<'_>,
        links: &mut Links,
    ) -> io::Result<()> {
        let Placed { name, kind, .. } = program;
        if *kind == Kind::Libbpf {
            return links.add(loaded.libbpf_program(name)?.attach());
        }
        let made = loaded.with_program(name, |own| {
            let event = match place {
                Place::Event(event) => return self.sample(own, event),
                Place::Named(name) => {
                    return Ok(vec![by_name(own, (*kind == Kind::RawTracepoint).then_some(name))?]);
                }
                Place::Spot(spot) => match spot.hook {
                    Hook::Kernel(_, KernelHook::Tracepoint(id)) => perf::tracepoint(id)?,
                    Hook::Kernel(_, KernelHook::Code { address, .. }) => {
                        let pmu = perf::kprobe_pmu().map_err(io::Error::other)?;
                        perf::kprobe(pmu, address, *kind == Kind::Kprobe { on_return: true })?
                    }
                    Hook::File(..) => return Ok(Vec::new()),
                },
            };
            Ok(vec![bpf::link_event(own, event.as_fd(), 0)?])
        })?;
        links.plain.extend(made.into_iter().map(Link::from));
        Ok(())
    }

    /// Runs `program` at each sample of `event` in the target. New threads inherit both.
    fn sample(&self, program: BorrowedFd<'_>, event: &PerfEvent) -> io::Result<Vec<OwnedFd>> {
        let mut events = [PerfEvent { cgroup: self.cgroup.clone(), ..event.clone() }];
        let attr = &mut events[0].attr;
        event.terms.rate.unwrap_or(Rate::Frequency(FREQUENCY)).apply(attr);
        attr.flags.set(AttrFlags::INHERIT, self.coverage.tasks != Tasks::All);
        attr.flags.insert(AttrFlags::DISABLED);
        let opened = Opened::all(&mut events, &self.coverage).map_err(io::Error::other)?;
        let links =
            opened.counters.iter().map(|counter| bpf::link_event(program, counter.as_fd(), 0));
        let links = links.collect::<io::Result<_>>()?;
        opened.enable().map_err(io::Error::other)?;
        Ok(links)
    }
}

impl Links {
    fn add(&mut self, link: libbpf_rs::Result<libbpf_rs::Link>) -> io::Result<()> {
        self.of_libbpf.push(link.map_err(|error| io::Error::other(in_full(&error)))?);
        Ok(())
    }
}

/// Attaches at a raw `tracepoint`, or without one where the program was verified for.
fn by_name(program: BorrowedFd<'_>, tracepoint: Option<&String>) -> io::Result<OwnedFd> {
    let name = tracepoint.map(|name| CString::new(&**name)).transpose()?;
    let name = name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr());
    // SAFETY: the name is terminated or null, and nothing else owns a new descriptor.
    unsafe {
        match libbpf_sys::bpf_raw_tracepoint_open(name, program.as_raw_fd()) {
            error @ ..0 => Err(bpf::explicable(io::Error::from_raw_os_error(-error))),
            link => Ok(OwnedFd::from_raw_fd(link)),
        }
    }
}
