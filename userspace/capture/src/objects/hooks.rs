//! Keeps the objects' programs attached: those in the kernel once, and uprobes in each process.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::{io, mem, thread};

use super::ObjectError;
use super::link::{Binding, Linker, Links};
use super::loaded::Loaded;
use super::places::Placed;
use crate::kernel::shield::Link;
use crate::threads::{Closing, close, lock};
use crate::{Error, Tap, Target};

pub(super) struct Hooks {
    linker: Linker,
    /// Before the objects, which must outlive libbpf's links.
    state: Mutex<State>,
    objects: Vec<(Loaded, Vec<Placed>)>,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    in_kernel: Links,
    /// By process, or under 0 for all.
    processes: HashMap<u32, Links>,
    /// Every process that has been in the target, since its records may be read after its end.
    members: HashSet<u32>,
    closing: Closing,
}

impl Hooks {
    /// Attaches the programs that are not set in each process.
    pub(super) fn new(
        objects: Vec<(Loaded, Vec<Placed>)>,
        target: &Target,
    ) -> Result<Self, ObjectError> {
        let this = Self { linker: Linker::new(target)?, state: Mutex::default(), objects };
        for binding @ Binding { program, place, .. } in this.bindings() {
            let linked = this.linker.once(binding, &mut lock(&this.state).in_kernel);
            linked.map_err(|cause| ObjectError::Attach {
                program: program.name.clone(),
                place: place.name().to_owned(),
                why: match cause.kind() {
                    io::ErrorKind::NotFound => "this kernel has no such place".to_owned(),
                    _ => cause.to_string(),
                },
            })?;
        }
        Ok(this)
    }

    /// How many places have a program.
    pub(super) fn places(&self) -> usize {
        self.bindings().count()
    }

    /// Whether process `pid` is or was one of the target's own.
    pub(super) fn has_had(&self, pid: u32) -> bool {
        lock(&self.state).members.contains(&pid)
    }

    fn bindings(&self) -> impl Iterator<Item = Binding<'_>> {
        self.objects.iter().flat_map(|(loaded, programs)| {
            programs.iter().flat_map(move |program| {
                program.places.iter().map(move |place| Binding { loaded, program, place })
            })
        })
    }
}

impl Tap for Hooks {
    fn follows_processes(&self) -> bool {
        true
    }

    fn add(&self, pid: u32, anchor: u32) -> Result<(), Error> {
        let mut state = lock(&self.state);
        if state.is_stopped {
            return Ok(());
        }
        state.members.insert(pid);
        // Before the new ones, since a program cannot tell that it has run twice.
        drop(state.processes.remove(&pid));
        let mut links = Links::default();
        for binding @ Binding { program, place, .. } in self.bindings() {
            self.linker.in_process(binding, (pid, anchor), &mut links).map_err(|cause| {
                let action = format!("attach program `{}` at {}", program.name, place.name());
                Error::System { action, cause }
            })?;
        }
        state.processes.insert(pid, links);
        Ok(())
    }

    fn remove(&self, pid: u32) {
        let mut state = lock(&self.state);
        if let Some(Links { plain, .. }) = state.processes.remove(&pid) {
            state.closing.add(plain.into_iter().flat_map(Link::unshielded));
        }
    }

    fn stop(&self) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.is_stopped = true;
        let in_kernel = mem::take(&mut state.in_kernel);
        let all = mem::take(&mut state.processes).into_values().chain([in_kernel]);
        let closing = mem::take(&mut state.closing);
        // No other thread makes or drops links any more.
        drop(state);
        let (plain, of_libbpf): (Vec<_>, Vec<_>) = all.map(|it| (it.plain, it.of_libbpf)).unzip();
        thread::scope(|scope| {
            drop(thread::Builder::new().spawn_scoped(scope, || drop(of_libbpf)));
            close(plain.into_iter().flatten().collect());
        });
        closing.wait();
        Ok(())
    }
}
