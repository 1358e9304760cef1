//! Writes the formats that have a sum for each stack.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use adit_analysis::export::svg::{self, Caption};
use adit_analysis::export::{Folding, Measure, Paths, Profile, Tree, folded, pprof};
use anyhow::{Context, Result, ensure};

use super::{Format, Loaded, Look, Output};
use crate::messages::counted;

/// Writes one of `inputs`, or as a flame graph the change from the first to the second.
pub(crate) fn write(inputs: &[Loaded], format: Format, look: &Look, output: Output) -> Result<()> {
    for Loaded { name, profile, measures } in inputs {
        if measures.iter().all(|&measure| profile.total(measure).samples == 0) {
            ensure!(inputs.len() == 1, "{name} has no samples to compare");
            log::warn!("there are no samples to export");
        }
    }
    if let (Format::Pprof, [Loaded { profile, measures, .. }]) = (format, inputs) {
        return output.write(|out| Ok(pprof::write(profile, measures, out)?));
    }
    let sides = sides(inputs)?;
    let has_kinds = if format == Format::Svg { sides.len() == 1 } else { look.marks };
    let folding = Folding { counts_samples: look.samples, has_roots: !look.no_comm, has_kinds };
    // The process is about to end, which frees it far sooner.
    let tree = ManuallyDrop::new(Tree::new(Arc::new(Paths::of(&sides, folding)), look.inverted));
    output.write(|out| match format {
        Format::Svg => Ok(svg::write(&tree, &caption(inputs, &sides, look), out)?),
        _ => Ok(folded::write(&tree, look.marks, out)?),
    })
}

/// Each input with the measure that is shown: the first that has samples, and then its like.
fn sides(inputs: &[Loaded]) -> Result<Vec<(&Profile, usize)>> {
    let mut sides = Vec::<(&Profile, usize)>::new();
    for Loaded { name, profile, measures } in inputs {
        let mut filled = measures.clone();
        filled.retain(|&measure| profile.total(measure).samples > 0);
        let name_of = |&measure: &usize| &*profile.measures[measure].name;
        let first = sides.first().map(|&(profile, measure)| &*profile.measures[measure].name);
        let like = filled.iter().find(|measure| Some(name_of(measure)) == first);
        let chosen = like.or(filled.first()).or(measures.first());
        let chosen = chosen.with_context(|| format!("{name} has no events"))?;
        if filled.len() > 1 && like.is_none() {
            let all = Vec::from_iter(filled.iter().map(name_of)).join(", ");
            log::warn!("this shows only {} of {name}\n  -e chooses one of: {all}", name_of(chosen));
        }
        if let Some(first) = first.filter(|&first| first != name_of(chosen)) {
            log::warn!("this compares {first} with {}", name_of(chosen));
        }
        sides.push((profile, *chosen));
    }
    Ok(sides)
}

fn caption(inputs: &[Loaded], sides: &[(&Profile, usize)], look: &Look) -> Caption {
    let names = || Vec::from_iter(inputs.iter().map(|input| &*input.name)).join(" → ");
    let amounts = sides.iter().map(|&(profile, measure)| {
        let (Measure { name, is_time, .. }, total) =
            (&profile.measures[measure], profile.total(measure));
        let samples = counted(total.samples, "sample");
        match total.period {
            period if *is_time => format!("{:.3} s of {name} in {samples}", period as f64 / 1e9),
            period if period == total.samples => format!("{period} {name}"),
            period => format!("{period} {name} in {samples}"),
        }
    });
    let mut summary = Vec::from_iter(amounts).join(" → ");
    summary.extend((sides.len() > 1).then_some(". A width is the mean of the two shares."));
    summary.extend(look.inverted.then_some(" (inverted)"));
    let mut measures = sides.iter().map(|&(profile, measure)| &profile.measures[measure]);
    let unit = match measures.next() {
        _ if look.samples => Some("samples"),
        Some(first) if first.is_time && measures.clone().all(|other| other.is_time) => None,
        Some(first) if measures.all(|other| other == first) => Some(&*first.name),
        _ => Some("units"),
    };
    Caption { title: look.title.clone().unwrap_or_else(names), summary, unit: unit.map(Into::into) }
}
