//! The PMUs that trace and do not count: what they do by default, and what they can do at all.

use std::path::Path;

use adit_perfdata::AttrFlags;
use adit_pt::{ConfigBits, Settings, Tracer};

use super::PerfEvent;
use super::pmu::Pmu;
use super::syntax::{Parsed, Term, fault};

/// The terms that not every processor has: each with the capability that it needs, and the one
/// that has a bit for each of its values.
const OPTIONAL: [(&str, &str, Option<&str>); 10] = [
    ("cyc", "psb_cyc", None),
    ("cyc_thresh", "psb_cyc", Some("cycle_thresholds")),
    ("psb_period", "psb_cyc", Some("psb_periods")),
    ("mtc", "mtc", None),
    ("mtc_period", "mtc", Some("mtc_periods")),
    ("ptw", "ptwrite", None),
    ("fup_on_ptw", "ptwrite", None),
    ("pwr_evt", "power_event_trace", None),
    ("event", "event_trace", None),
    ("notnt", "tnt_disable", None),
];
/// The periods of MTC and PSB packets are as near to this as the processor allows.
const USUAL_PERIOD: u32 = 3;

/// What sysfs says of the PMU of an event that traces.
#[derive(Clone, Debug)]
pub struct TracerPmu {
    /// Those that do not depend on the recording.
    pub(crate) settings: Settings,
    /// How many address filters it takes.
    pub(crate) max_filters: usize,
    /// The bits of the config that say how far apart PSB packets are.
    pub(crate) psb_period: u64,
    /// The first processors have one every few hundred bytes, whatever those say.
    pub(crate) has_frequent_psbs: bool,
}

/// The tracer whose PMU has this name.
pub(super) fn called(name: &str) -> Option<Tracer> {
    Tracer::ALL.into_iter().find(|tracer| tracer.name() == name)
}

/// Makes `event` one of `tracer`, as it is without any terms.
pub(super) fn begin(event: &mut PerfEvent, tracer: Tracer, pmu: &Pmu, sysfs: &Path) {
    let mut settings = Settings::new(tracer, event.attr.kind);
    let decimal = |file| pmu.read(file).and_then(|text| text.parse::<u8>().ok()).unwrap_or(0);
    if tracer == Tracer::Pt {
        let [tsc, no_return_compression, mtc, mtc_period, cycles] =
            ["tsc", "noretcomp", "mtc", "mtc_period", "cyc"].map(|term| pmu.config_bits(term));
        settings.bits = ConfigBits { tsc, no_return_compression, mtc, mtc_period, cycles };
        settings.max_non_turbo_ratio = decimal("max_nonturbo_ratio");
        settings.has_event_trace = capability(pmu, "event_trace").is_some_and(|it| it != 0);
        event.attr.config = default_config(pmu);
        // In this mode of KVM's, guests have the tracer to themselves.
        let mode = std::fs::read_to_string(sysfs.join("module/kvm_intel/parameters/pt_mode"));
        event.attr.flags.set(AttrFlags::EXCLUDE_GUEST, mode.is_ok_and(|mode| mode.trim() == "1"));
    }
    event.tracer = Some(TracerPmu {
        settings,
        max_filters: decimal("nr_addr_filters").into(),
        psb_period: pmu.config_bits("psb_period"),
        has_frequent_psbs: capability(pmu, "topa_multiple_entries").unwrap_or(0) == 0,
    });
}

/// Refuses what the processor cannot do, of which the kernel would say only that it is invalid.
pub(super) fn check<'t>(
    event: &mut PerfEvent,
    pmu: &Pmu,
    typed: &'t str,
    given: &[Term<'t>],
) -> Parsed<'t, ()> {
    let pass_through = pmu.config_bits("pt");
    if event.attr.config & pass_through != pass_through {
        log::warn!("the kernel takes no terms with pt=0, so adit sets pt=1");
        event.attr.config |= pass_through;
    }
    for (name, needed, values) in OPTIONAL {
        let bits = pmu.config_bits(name);
        let value = (event.attr.config & bits).unbounded_shr(bits.trailing_zeros());
        let place = given.iter().rfind(|term| term.name == name).map_or(typed, |term| term.name);
        let allowed = values.map_or(u64::MAX, |values| capability(pmu, values).unwrap_or(0) | 1);
        if value != 0 && capability(pmu, needed) == Some(0) {
            let hint = format!("caps/{needed} of {} in sysfs is 0", pmu.name);
            return Err(fault(place, format!("this processor has no `{name}`")).hint(hint));
        } else if value >= 64 || allowed >> value & 1 == 0 {
            let all = Vec::from_iter(ones(allowed).map(|value| value.to_string())).join(", ");
            let wrong = fault(place, format!("this processor has no {name}={value}"));
            return Err(wrong.hint(format!("it has {all}")));
        }
    }
    Ok(())
}

/// Branches, and time stamps as often as is cheap.
fn default_config(pmu: &Pmu) -> u64 {
    let with = |term, value: u32| {
        let bits = pmu.config_bits(term);
        u64::from(value).unbounded_shl(bits.trailing_zeros()) & bits
    };
    let period = |needed, values| {
        let allowed = capability(pmu, values).filter(|_| capability(pmu, needed) != Some(0))?;
        ones(allowed).take_while(|&value| value <= USUAL_PERIOD).last().or(ones(allowed).next())
    };
    let timing = period("mtc", "mtc_periods").map_or(0, |mtc| {
        let psb = period("psb_cyc", "psb_periods").unwrap_or(0);
        with("mtc", 1) | with("mtc_period", mtc) | with("psb_period", psb)
    });
    with("pt", 1) | with("branch", 1) | with("tsc", 1) | timing
}

/// `None` if the kernel is too old to tell.
fn capability(pmu: &Pmu, name: &str) -> Option<u64> {
    u64::from_str_radix(&pmu.read(&format!("caps/{name}"))?, 16).ok()
}

fn ones(bits: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| bits >> bit & 1 != 0)
}
