//! The eBPF program, loaded, and its maps.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, OnceLock};

use adit_abi::{Control, Counter, Header, Insn, MAX_RINGS, Settings};
use adit_probe::Plans;
use aya::maps::{self, Map, MapData};
use aya_log::EbpfLogger;
use aya_obj::maps::bpf_map_def;

use crate::error::{Doing, os_error};
use crate::in_kernel::KernelPrograms;
use crate::kernel::bpf::{self, Attach, Program};
use crate::kernel::bpf_map::RawMap;
use crate::kernel::{btf, proc};
use crate::linking::{Linked, Unlinked};
use crate::overhead::Meter;
use crate::ring::Ring;
use crate::room::Room;
use crate::threads::{Background, lock};
use crate::{EngineOptions, Error, Kernel};

/// How many registers of calls in progress are kept. Past it, those unused for longest are dropped.
const MAX_SAVED: u32 = 1 << 16;
/// How many calls in progress are followed. Likewise.
const MAX_CALLS: u32 = 1 << 15;
/// How many cells the hits between two harvests may add up in.
const MAX_CELLS: u32 = 1 << 16;
/// How many free entries of an LRU map each CPU may keep to itself (`LOCAL_FREE_TARGET`). Once they
/// have all that are free, the kernel drops entries in use, however few those are.
const LRU_RESERVE: u32 = 128;

/// The program and its maps, in the kernel and attached to nothing.
pub struct Engine {
    pub(crate) kernel: Kernel,
    pub(crate) options: EngineOptions,
    control: Mutex<Control>,
    linked: Linked,
    /// The program as loaded for each kind of uprobe, once that is needed.
    programs: [OnceLock<OwnedFd>; 2],
    pub(crate) kernel_programs: KernelPrograms,
    rings: u32,
    plans: Vec<Insn>,
}

impl Engine {
    /// Creates the maps, and has the verifier check the program.
    pub fn load(kernel: Kernel, options: EngineOptions) -> Result<Self, Error> {
        // Finding these takes as long as creating the maps.
        let offsets = Background::start(|_| btf::offsets()).doing("start a thread")?;
        let least = (2 * options.longest_record() as u64).next_power_of_two();
        let buffer = options.buffer.clamp(least, EngineOptions::MAX_BUFFER).next_power_of_two();
        let smallest = least.max(procfs::page_size());
        let cpus = aya::util::nr_cpus().map_err(|(_, error)| error).doing("count the CPUs")?;
        let rings =
            (cpus as u32).next_power_of_two().min(MAX_RINGS).min((buffer / smallest).max(1) as u32);
        let room = options.room;
        let key_words = options.key_words();
        let ring_size =
            if key_words.is_some() { smallest } else { (buffer / u64::from(rings)).max(smallest) }
                as u32;
        let call_size = room.kept_words.map(|words| size_of::<Header>() as u32 + 8 * words);

        let page = procfs::page_size() as u32;
        let reserve = LRU_RESERVE * cpus as u32;
        let resize = |name: &str, map: &mut bpf_map_def| match name {
            _ if let Some(Ok(index)) = name.strip_prefix("RING_").map(str::parse::<u32>) => {
                map.max_entries = if index < rings { ring_size } else { page };
            }
            "AYA_LOGS" if !options.log => map.max_entries = page,
            "PLANS" => map.max_entries = room.insns,
            "COUNTERS" if let Some((_, probes)) = options.overhead => {
                map.max_entries = Meter::counters(probes);
            }
            "SAVED" if room.saves => map.max_entries = MAX_SAVED + reserve,
            "CELLS" if let Some(words) = key_words => {
                (map.max_entries, map.key_size) = (MAX_CELLS, map.key_size + 8 * words);
            }
            "CALLS" if let Some(size) = call_size => {
                (map.max_entries, map.value_size) = (MAX_CALLS + reserve, size);
            }
            _ => {}
        };
        let created = Unlinked::create(resize);

        let pid_namespace = proc::pid_namespace().doing("read /proc/self")?.unwrap_or(0);
        let settings = Settings {
            cgroup: options.cgroup.unwrap_or(0),
            pid_namespace,
            own_pid: std::process::id(),
            rings,
            wake_every: (ring_size / 16).min(if options.stacks { 2 << 20 } else { 256 << 10 }),
            scoped: (!options.system_wide).into(),
            metered: options.overhead.is_some().into(),
            stacks: options.stacks.into(),
            sample: options.sample.unwrap_or(0),
            rate: options.rate.unwrap_or(0),
            key_words: key_words.map_or(0, |words| words + 1),
            call_size: call_size.unwrap_or(0),
            arm64: cfg!(target_arch = "aarch64").into(),
            offsets: offsets.finish()?,
        };
        log::debug!("{settings:?}");
        let linked = created.and_then(|it| it.link(&settings)).doing("create the eBPF maps")?;
        log::debug!("created the maps, with {rings} rings of {ring_size} bytes");
        let engine = Self {
            kernel,
            options,
            control: Mutex::default(),
            linked,
            programs: Default::default(),
            kernel_programs: KernelPrograms::default(),
            rings,
            plans: Vec::new(),
        };
        if options.uprobes {
            engine.program(if kernel.uprobe_multi {
                Attach::UprobeMulti
            } else {
                Attach::PerfEvent
            })?;
        }
        Ok(engine)
    }

    /// Stores the plans that cookies point into.
    pub(crate) fn with_plans(mut self, plans: &Plans) -> Result<Self, Error> {
        let room = Room::of(plans);
        if !self.options.room.holds(room) {
            self = Self::load(self.kernel, EngineOptions { room, ..self.options })?;
        }
        self.map("PLANS").and_then(|map| map.fill(&plans.code)).doing("store the plans")?;
        Ok(Self { plans: plans.code.clone(), ..self })
    }

    pub(crate) fn program(&self, attach: Attach) -> Result<BorrowedFd<'_>, Error> {
        let loaded = &self.programs[usize::from(attach == Attach::UprobeMulti)];
        if let Some(program) = loaded.get() {
            return Ok(program.as_fd());
        }
        self.verified(attach).map(|program| loaded.get_or_init(|| program).as_fd())
    }

    /// The program for one kind of trap, ready to load.
    pub(crate) fn code(&self, attach: Attach) -> Program<'_> {
        let entry = &self.linked.object.programs[match attach {
            Attach::Kprobe => "adit_kprobe",
            Attach::Tracepoint => "adit_tracepoint",
            Attach::Function { .. } => "adit_function",
            _ if self.options.log => "adit_uprobe_logged",
            _ => "adit_uprobe",
        }];
        let function = &self.linked.object.functions[&entry.function_key()];
        let functions = Some((self.linked.btf.as_fd(), &function.func_info));
        Program { insns: &function.instructions, license: &entry.license, functions }
    }

    /// Loads it, or gives the verifier's reason.
    pub(crate) fn verified(&self, attach: Attach) -> Result<OwnedFd, Error> {
        let program = self.code(attach);
        let program = program.load(attach, &mut []).map_err(|cause| {
            let mut log = vec![0; 16 << 20];
            drop(program.load(attach, &mut log));
            let log =
                String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default());
            let lines: Vec<_> = log.lines().collect();
            Error::Verifier { cause, log: lines[lines.len().saturating_sub(12)..].join("\n") }
        })?;
        log::debug!("loaded the program");
        Ok(program)
    }

    pub(crate) fn rings(&self) -> io::Result<Vec<Ring>> {
        let ring = |index| {
            let map = &self.linked.maps[&format!("RING_{index}")];
            let size = map.info().map_err(os_error)?.max_entries() as usize;
            Ring::new(map.fd().as_fd(), size, self.options.longest_record())
        };
        (0..self.rings).map(ring).collect()
    }

    /// The reader of the program's log, if it keeps one.
    pub(crate) fn logger(&self) -> io::Result<Option<EbpfLogger<&'static dyn log::Log>>> {
        let program = self.programs.iter().find_map(OnceLock::get).filter(|_| self.options.log);
        let logger = |program: &OwnedFd| {
            EbpfLogger::init_from_id(bpf::program_info(program.as_fd())?.id).map_err(os_error)
        };
        program.map(logger).transpose()
    }

    /// Changes what the running programs are told.
    pub(crate) fn control(&self, change: impl FnOnce(&mut Control)) -> io::Result<()> {
        let mut control = lock(&self.control);
        change(&mut control);
        self.map("CONTROL")?.fill(&[*control])
    }

    /// Makes `thread` the anchor of process `pid`, or forgets it. See [`adit_abi::Cookie`].
    pub(crate) fn set_anchor(&self, pid: u32, thread: Option<u32>) -> io::Result<()> {
        let mut anchors: maps::HashMap<_, u32, u32> = self.typed("ANCHORS")?;
        match thread {
            Some(thread) => anchors.insert(pid, thread, 0),
            None => anchors.remove(&pid),
        }
        .map_err(os_error)
    }

    /// Makes the plans that start at `starts` ignore their traps.
    pub(crate) fn silence(&self, mut starts: Vec<u32>) -> io::Result<()> {
        // Those that save registers go last, or the others would recall those of an earlier call.
        starts.sort_by_cached_key(|&start| {
            let ends = |insn: &&Insn| {
                matches!(
                    insn,
                    Insn::Ignore | Insn::Submit { .. } | Insn::Tally { .. } | Insn::Enter { .. }
                )
            };
            let mut plan = self.plans.iter().skip(start as usize).take_while(|insn| !ends(insn));
            plan.any(|insn| matches!(insn, Insn::Save { .. }))
        });
        let mut code: maps::Array<_, [u8; size_of::<Insn>()]> = self.typed("PLANS")?;
        for start in starts {
            // Only the tag changes, to that of `Insn::Ignore`, so no hit sees half of an instruction.
            let mut insn = code.get(&start, 0).map_err(os_error)?;
            insn[0] = 0;
            code.set(start, insn, 0).map_err(os_error)?;
        }
        Ok(())
    }

    /// Drops all that has been kept of the calls in progress. No hit may be under way.
    pub(crate) fn forget_calls(&self) -> io::Result<()> {
        ["SAVED", "CALLS"].into_iter().try_for_each(|name| {
            let map = self.map(name)?;
            map.entries().and_then(|[keys, _]| map.remove(&keys))
        })
    }

    /// The total of a counter over all CPUs.
    pub(crate) fn count(&self, counter: Counter) -> io::Result<u64> {
        Ok(self.counts(counter as u32)?.iter().sum())
    }

    /// What each CPU has at `index` among the counters.
    pub(crate) fn counts(&self, index: u32) -> io::Result<Vec<u64>> {
        let counters: maps::PerCpuArray<_, u64> = self.typed("COUNTERS")?;
        Ok(counters.get(&index, 0).map_err(os_error)?.to_vec())
    }

    pub(crate) fn map(&self, name: &str) -> io::Result<RawMap<'_>> {
        RawMap::new(&self.linked.maps[name])
    }

    fn typed<M: TryFrom<Map, Error = maps::MapError>>(&self, name: &str) -> io::Result<M> {
        let map = MapData::from_fd(self.linked.maps[name].fd().as_fd().try_clone_to_owned()?);
        map.and_then(Map::from_map_data).and_then(M::try_from).map_err(os_error)
    }
}
