//! The eBPF program, loaded, and its maps.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use adit_abi::{Control, Counter, Insn, MAX_RINGS, Settings};
use aya::maps::{self, Map, MapData};
use aya_log::EbpfLogger;
use aya_obj::btf::BtfFeatures;
use aya_obj::{EbpfSectionKind, Object};

use crate::error::{Doing, os_error};
use crate::kernel::bpf::{self, Attach, Program};
use crate::kernel::btf;
use crate::ring::Ring;
use crate::{Error, Kernel, Target};

/// Built from `ebpf/` by `cargo xtask build-ebpf`.
const OBJECT: &[u8] = aya::include_bytes_aligned!("../bpf/adit.bpf.o");
/// The inode number that the kernel gives the initial PID namespace.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// How many registers of calls in progress are kept. Past it, those unused for longest are dropped.
const MAX_SAVED: u32 = 1 << 16;
/// The smallest ring. It holds a few of the largest records.
const MIN_RING: u64 = 16 << 10;

/// How to set an [`Engine`] up.
#[derive(Clone, Copy, Debug)]
pub struct EngineOptions {
    /// How many bytes of records may wait to be read, in all. Rounded up to a power of two.
    pub buffer: u64,
    /// Whether the program logs each hit, at the `debug` level.
    pub log: bool,
    cgroup: Option<u64>,
    /// How many instructions there is room for. The program loads while probes are still being
    /// resolved, and loads again in the rare run that needs more.
    plan_capacity: u32,
    /// How many registers can be saved at functions' entries. Likewise.
    saved_capacity: u32,
}

impl EngineOptions {
    /// A quarter of a million small records: a tenth of a second of one thread's fastest.
    pub const DEFAULT_BUFFER: u64 = 16 << 20;
    /// The most that `buffer` may be.
    pub const MAX_BUFFER: u64 = 1 << 30;

    /// The defaults for tracing `target`.
    pub fn new(target: &Target) -> Self {
        Self {
            buffer: Self::DEFAULT_BUFFER,
            log: false,
            cgroup: target.cgroup(),
            plan_capacity: 1 << 13,
            saved_capacity: 1,
        }
    }
}

/// The program and its maps, in the kernel and attached to nothing.
pub struct Engine {
    pub(crate) kernel: Kernel,
    options: EngineOptions,
    object: Object,
    btf: OwnedFd,
    /// The program as loaded for each kind of [`Attach`], once that is needed.
    programs: [OnceLock<OwnedFd>; 2],
    maps: HashMap<String, MapData>,
    rings: u32,
}

impl Engine {
    /// Creates the maps, and has the verifier check the program.
    pub fn load(kernel: Kernel, options: EngineOptions) -> Result<Self, Error> {
        let buffer = options.buffer.clamp(MIN_RING, EngineOptions::MAX_BUFFER).next_power_of_two();
        let smallest = MIN_RING.max(procfs::page_size());
        let cpus = aya::util::nr_cpus().map_err(|(_, error)| error).doing("count the CPUs")?;
        let rings =
            (cpus as u32).next_power_of_two().min(MAX_RINGS).min((buffer / smallest).max(1) as u32);
        let ring_size = (buffer / u64::from(rings)).max(smallest) as u32;

        let namespace = std::fs::metadata("/proc/self/ns/pid").doing("read /proc/self")?.ino();
        let settings = Settings {
            cgroup: options.cgroup.unwrap_or(0),
            pid_namespace: if namespace == INITIAL_PID_NAMESPACE { 0 } else { namespace as u32 },
            own_pid: std::process::id(),
            rings,
            wake_every: (ring_size / 16).min(256 << 10),
            padding: 0,
            arm64: cfg!(target_arch = "aarch64").into(),
            offsets: btf::offsets()?,
        };
        log::debug!("{settings:?}");
        let entries = |name: &str| match name.strip_prefix("RING_").map(str::parse::<u32>) {
            Some(Ok(index)) if index < rings => Some(ring_size),
            Some(_) => Some(procfs::page_size() as u32),
            None if name == "AYA_LOGS" && !options.log => Some(procfs::page_size() as u32),
            None if name == "SAVED" => Some(options.saved_capacity),
            None => (name == "PLANS").then_some(options.plan_capacity),
        };
        let (object, btf, maps) = create(&settings, entries).doing("create the eBPF maps")?;
        log::debug!("created the maps, with {rings} rings of {ring_size} bytes");
        let engine =
            Self { kernel, options, object, btf, programs: Default::default(), maps, rings };
        engine.program(if kernel.uprobe_multi {
            Attach::UprobeMulti
        } else {
            Attach::PerfEvent
        })?;
        Ok(engine)
    }

    /// Stores the plans that cookies point into.
    pub(crate) fn with_plans(mut self, plans: &[Insn]) -> Result<Self, Error> {
        let saves = plans.iter().any(|insn| matches!(insn, Insn::Save { .. }));
        if saves || plans.len() > self.options.plan_capacity as usize {
            let (plan_capacity, saved_capacity) =
                (plans.len() as u32, if saves { MAX_SAVED } else { 1 });
            self = Self::load(
                self.kernel,
                EngineOptions { plan_capacity, saved_capacity, ..self.options },
            )?;
        }
        // SAFETY: the program declares the map with this same type.
        unsafe { bpf::fill_array(self.maps["PLANS"].fd().as_fd(), plans) }
            .doing("store the plans")?;
        Ok(self)
    }

    pub(crate) fn program(&self, attach: Attach) -> Result<BorrowedFd<'_>, Error> {
        let loaded = &self.programs[attach as usize];
        if let Some(program) = loaded.get() {
            return Ok(program.as_fd());
        }
        let entry = &self.object.programs
            [if self.options.log { "adit_uprobe_logged" } else { "adit_uprobe" }];
        let function = &self.object.functions[&entry.function_key()];
        let functions = Some((self.btf.as_fd(), &function.func_info));
        let program = Program { insns: &function.instructions, license: &entry.license, functions };
        let program = program.load(attach, &mut []).map_err(|cause| {
            let mut log = vec![0; 16 << 20];
            drop(program.load(attach, &mut log));
            let log =
                String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default());
            let lines: Vec<_> = log.lines().collect();
            Error::Verifier { cause, log: lines[lines.len().saturating_sub(12)..].join("\n") }
        })?;
        log::debug!("loaded the program");
        Ok(loaded.get_or_init(|| program).as_fd())
    }

    pub(crate) fn rings(&self) -> io::Result<Vec<Ring>> {
        let ring = |index| {
            let map = &self.maps[&format!("RING_{index}")];
            Ring::new(map.fd().as_fd(), map.info().map_err(os_error)?.max_entries() as usize)
        };
        (0..self.rings).map(ring).collect()
    }

    /// The reader of the program's log, if it keeps one.
    pub(crate) fn logger(&self) -> io::Result<Option<EbpfLogger<&'static dyn log::Log>>> {
        let program = self.programs.iter().find_map(OnceLock::get).filter(|_| self.options.log);
        let logger = |program: &OwnedFd| {
            EbpfLogger::init_from_id(bpf::program_id(program.as_fd())?).map_err(os_error)
        };
        program.map(logger).transpose()
    }

    pub(crate) fn control(&self, control: Control) -> io::Result<()> {
        // SAFETY: the program declares the map with this same type.
        unsafe { bpf::fill_array(self.maps["CONTROL"].fd().as_fd(), &[control]) }
    }

    /// Makes `thread` the anchor of process `pid`. See [`adit_abi::Cookie`].
    pub(crate) fn set_anchor(&self, pid: u32, thread: u32) -> io::Result<()> {
        let mut anchors: maps::HashMap<_, u32, u32> = self.typed("ANCHORS")?;
        if thread == pid { anchors.remove(&pid) } else { anchors.insert(pid, thread, 0) }
            .map_err(os_error)
    }

    /// The total of a counter over all CPUs.
    pub(crate) fn count(&self, counter: Counter) -> io::Result<u64> {
        let counters: maps::PerCpuArray<_, u64> = self.typed("COUNTERS")?;
        Ok(counters.get(&(counter as u32), 0).map_err(os_error)?.iter().sum())
    }

    fn typed<M: TryFrom<Map, Error = maps::MapError>>(&self, name: &str) -> io::Result<M> {
        let map = MapData::from_fd(self.maps[name].fd().as_fd().try_clone_to_owned()?);
        map.and_then(Map::from_map_data).and_then(M::try_from).map_err(os_error)
    }
}

/// Creates the object's BTF and maps, and points its code at them. `entries` may resize a map.
fn create(
    settings: &Settings,
    entries: impl Fn(&str) -> Option<u32>,
) -> io::Result<(Object, OwnedFd, HashMap<String, MapData>)> {
    let mut object = Object::parse(OBJECT).map_err(os_error)?;
    let constants = [("SETTINGS", (bytemuck::bytes_of(settings), true))];
    object.patch_map_data(constants.into()).map_err(os_error)?;

    // Linux 6.1 has all of these.
    let features = BtfFeatures::new(true, true, true, true, true, true, true, true);
    let btf = object.fixup_and_sanitize_btf(&features).map_err(os_error)?;
    let btf = bpf::load_btf(&btf.map(|btf| btf.to_bytes()).unwrap_or_default())?;

    let mut definitions = std::mem::take(&mut object.maps);
    let mut maps = HashMap::new();
    for (name, definition) in &mut definitions {
        entries(name).into_iter().for_each(|entries| definition.set_max_entries(entries));
        let map = MapData::create(definition.clone(), name, Some(btf.as_fd())).map_err(os_error)?;
        if definition.section_kind() == EbpfSectionKind::Rodata {
            // SAFETY: the map was just made to hold this very data.
            unsafe { bpf::fill_constants(map.fd().as_fd(), definition.data()) }?;
        }
        maps.insert(name.clone(), map);
    }

    let text = object.functions.keys().map(|&(section, _)| section).collect();
    let created = definitions
        .iter()
        .map(|(name, map)| (name.as_str(), maps[name].fd().as_fd().as_raw_fd(), map));
    object.relocate_maps(created, &text).map_err(os_error)?;
    object.relocate_calls(&text).map_err(os_error)?;
    Ok((object, btf, maps))
}
