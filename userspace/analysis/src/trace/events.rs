//! The events of synthesized samples, as perf would add them to the header.

use adit_perfdata::{Attr, AttrFlags, BranchType, Event, Header, SampleType as Field};
use adit_pt::Tracer;

use super::{Itrace, Payload, Period, Setup};

/// The bit of the tracing event's `config` that turns on the packets of power states.
const POWER_EVENTS: u64 = 1 << 4;
/// How far the first id is from the tracing event's.
const ID_DISTANCE: u64 = 1_000_000_000;
/// The hardware events.
const CYCLES: u64 = 0;
const INSTRUCTIONS: u64 = 1;
const BRANCHES: u64 = 4;
/// Those that have a [`Payload`], by their `config`.
const PAYLOADS: [&str; 7] = ["ptwrite", "mwait", "pwre", "exstop", "pwrx", "cbr", "psb"];

/// Where in the header each is, if it was asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Events {
    pub(super) branches: Option<u16>,
    pub(super) instructions: Option<u16>,
    pub(super) cycles: Option<u16>,
    pub(super) transactions: Option<u16>,
    payloads: [Option<u16>; PAYLOADS.len()],
}

impl Events {
    /// Adds them to `header`, after the pattern of the `tracing` event.
    pub(super) fn add(header: &mut Header, tracing: &Event, setup: &Setup) -> Self {
        let Setup { itrace, settings, .. } = setup;
        let is_pt = settings.tracer == Tracer::Pt;
        if is_pt {
            let added = stack_fields(itrace.adds_chains, itrace.adds_last_branches);
            header.events.iter_mut().for_each(|event| event.attr.sample_type |= added);
        }
        let mut id = tracing.ids.first().unwrap_or(&0).wrapping_add(ID_DISTANCE);
        let mut add = |is_wanted: bool, attr: Attr, name: Option<&str>| {
            let index = u16::try_from(header.events.len()).ok().filter(|_| is_wanted)?;
            let name = name.map_or_else(|| attr.name(), str::to_owned);
            header.push(Event {
                attr,
                ids: vec![id],
                name,
                is_synthesized: true,
                ..Event::default()
            });
            id = id.wrapping_add(1);
            Some(index)
        };
        let mut attr = pattern(&tracing.attr, setup);
        let sample_type = attr.sample_type | Field::ADDR;
        let branches = add(itrace.branches, Attr { config: BRANCHES, sample_type, ..attr }, None);
        let mut events = Self { branches, ..Self::default() };
        if !is_pt {
            return events;
        }

        let Itrace { instructions, cycles, transactions, ptwrites, power, .. } = *itrace;
        attr.sample_type |= stack_fields(itrace.chains, itrace.last_branches);
        attr.branch_sample_type.set(BranchType::HW_INDEX, itrace.last_branches);
        let sample_period = match itrace.period {
            Period::Instructions(count) | Period::Ticks(count) => count,
            Period::Nanoseconds(time) => settings.clock.ticks_in(time),
        };
        let periodic = |config| Attr { config, sample_period, ..attr };
        events.instructions = add(instructions, periodic(INSTRUCTIONS), None);
        events.cycles = add(cycles, periodic(CYCLES), None);
        attr.sample_type -= Field::PERIOD;
        events.transactions =
            add(transactions, Attr { config: INSTRUCTIONS, ..attr }, Some("transactions"));

        (attr.kind, attr.sample_type) = (Attr::SYNTHESIZED, attr.sample_type | Field::RAW);
        let states = power && tracing.attr.config & POWER_EVENTS != 0;
        let wanted = [(0, ptwrites), (5, power), (6, power)];
        for (at, is_wanted) in wanted.into_iter().chain((1..5).map(|at| (at, states))) {
            let attr = Attr { config: at as u64, ..attr };
            events.payloads[at] = add(is_wanted, attr, Some(PAYLOADS[at]));
        }
        events
    }

    pub(super) fn of(&self, payload: Payload) -> Option<u16> {
        self.payloads[match payload {
            Payload::Ptwrite { .. } => 0,
            Payload::Mwait(_) => 1,
            Payload::PowerEntry(_) => 2,
            Payload::ExecutionStop { .. } => 3,
            Payload::PowerExit(_) => 4,
            Payload::Cbr { .. } => 5,
            Payload::Psb { .. } => 6,
        }]
    }
}

/// What they all have in common.
fn pattern(tracing: &Attr, setup: &Setup) -> Attr {
    let inherited = Field::ADDR | Field::ID | Field::STREAM_ID | Field::CPU | Field::IDENTIFIER;
    let mut sample_type = tracing.sample_type & inherited | Field::IP | Field::TID | Field::PERIOD;
    sample_type.set(Field::TIME, setup.is_timed);
    if !setup.settings.is_per_cpu {
        sample_type -= Field::CPU;
    }
    let flags = tracing.flags
        & (AttrFlags::EXCLUDE_USER
            | AttrFlags::EXCLUDE_KERNEL
            | AttrFlags::EXCLUDE_HV
            | AttrFlags::EXCLUDE_HOST
            | AttrFlags::EXCLUDE_GUEST
            | AttrFlags::SAMPLE_ID_ALL);
    let Attr { size, read_format, .. } = *tracing;
    Attr { size, sample_period: 1, sample_type, read_format, flags, ..Attr::default() }
}

fn stack_fields(has_chain: bool, has_branches: bool) -> Field {
    let mut fields = Field::empty();
    fields.set(Field::CALLCHAIN, has_chain);
    fields.set(Field::BRANCH_STACK, has_branches);
    fields
}
