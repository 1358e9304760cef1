//! From probes to sites and plans.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use adit_symbols::{Address, Binary};
use adit_value::{Layout, Name};
use gimli::Register;
use rayon::prelude::*;

use crate::arming::Armed;
use crate::error::{list, similar};
use crate::module::Module;
use crate::plan::Assembler;
use crate::points::Point;
use crate::request::{self, Draft};
use crate::site::{Resolved, Site, Traps};
use crate::source::{Place, Scope};
use crate::{Error, Filter, Probe, ValueError, search};

/// How traps may be placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Leave traps at their nominal addresses, whatever they cost there.
    pub exact: bool,
}

/// A site whose plans are still to be assembled.
struct Placed<'d> {
    module: usize,
    point: Point<'d>,
    armed: Armed,
    description: String,
    values: Vec<(Name, Layout)>,
    /// The registers whose values at the function's entry it needs.
    entry_values: BTreeSet<Register>,
}

/// Resolves `probes` in `programs`, each of which is an executable followed by its libraries.
pub fn resolve(
    programs: &[Vec<Arc<Binary>>],
    probes: &[Probe],
    filter: Option<&Filter>,
    options: Options,
) -> Result<Resolved, Error> {
    let mut binaries: Vec<&Arc<Binary>> = Vec::new();
    let mut index_of = |binary| {
        binaries.iter().position(|known| Arc::ptr_eq(known, binary)).unwrap_or_else(|| {
            binaries.push(binary);
            binaries.len() - 1
        })
    };
    let programs: Vec<Vec<_>> =
        programs.iter().map(|files| files.iter().map(&mut index_of).collect()).collect();
    let modules: Vec<_> = binaries.iter().map(|binary| Module::new(binary)).collect();

    let (mut assembler, mut traps) = (Assembler::default(), BTreeMap::<usize, Vec<_>>::new());
    let mut set = |module: usize, armed: &Armed, site| {
        let binary = modules[module].binary;
        for (address, plan) in armed.assemble(&modules[module], &mut assembler, site)? {
            let outside =
                || ValueError::Invalid(format!("{address} is not in {}", binary.path().display()));
            traps
                .entry(module)
                .or_default()
                .push((binary.file_offset(address).ok_or_else(outside)?, plan));
        }
        Ok(())
    };

    let (mut sites, mut companions) = (Vec::new(), BTreeMap::new());
    for (index, probe) in probes.iter().enumerate() {
        let resolver = Resolver { modules: &modules, index, probe, filter, options };
        for Placed { module, point, armed, description, values, entry_values } in
            resolver.sites(&programs)?
        {
            set(module, &armed, Some(sites.len() as u32)).map_err(|e| resolver.error(e, None))?;
            if !entry_values.is_empty() {
                let new = || (point.function_entry(), BTreeSet::new(), Vec::new());
                let (_, registers, users) =
                    companions.entry((module, point.function.entry)).or_insert_with(new);
                registers.extend(entry_values);
                users.push(armed.placement.trap);
            }
            let matched = point.matched.as_deref().filter(|_| probe.name == probe.place);
            sites.push(Site {
                event: Name::new(matched.unwrap_or(&probe.name)),
                probe: index,
                nominal: point.view.address,
                description,
                placement: armed.placement,
                values,
            });
        }
    }
    // Without its companion, a site only has some values unavailable.
    for ((module, _), (entry, registers, users)) in companions {
        let armed = Armed::companion(&modules[module], &entry, &registers, &users, options);
        let outcome =
            armed.and_then(|armed| set(module, &armed, None).map_err(|error| error.to_string()));
        let place = describe(&modules[module], &entry);
        match outcome {
            Ok(()) => {
                log::info!("{place} has a trap too, to save parameters that are overwritten later");
            }
            Err(reason) => log::warn!("the parameters of {place} cannot be saved: {reason}"),
        }
    }
    let traps =
        traps.into_iter().map(|(module, at)| Traps { binary: Arc::clone(binaries[module]), at });
    Ok(Resolved { plans: assembler.finish(), sites, traps: traps.collect() })
}

/// Resolves one probe.
struct Resolver<'a, 'd> {
    modules: &'d [Module<'d>],
    index: usize,
    probe: &'a Probe,
    filter: Option<&'a Filter>,
    options: Options,
}

impl<'d> Resolver<'_, 'd> {
    fn sites(&self, programs: &[Vec<usize>]) -> Result<Vec<Placed<'d>>, Error> {
        let found = search::find(self.modules, programs, self.probe, self.index > 0)?;
        let points: Vec<_> =
            found.iter().flat_map(|(&module, all)| all.iter().map(move |p| (module, p))).collect();
        let draft = |&(module, point): &(usize, &Point<'d>)| {
            request::draft(&Scope::new(&self.modules[module], point), self.probe, self.filter)
        };
        let drafts: Vec<_> = points.par_iter().map(draft).collect();
        log::debug!("found {} points of `{}`", points.len(), self.probe.place);
        self.check(&points, &drafts)?;

        let placed = points
            .into_par_iter()
            .zip(drafts)
            .map(|((module, point), draft)| self.place(module, point, draft));
        let (sites, refusals): (Vec<_>, Vec<_>) = placed.partition_map(|placed| {
            placed.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left)
        });
        let place = &self.probe.place;
        match refusals.first() {
            Some(refusal) if sites.is_empty() => {
                return Err(Error::Probe(format!("`{place}` cannot be traced: {refusal}")));
            }
            _ => refusals
                .iter()
                .for_each(|refusal| log::warn!("a site of `{place}` is not traced: {refusal}")),
        }
        Ok(sites)
    }

    /// Fails if a value, or the filter, means nothing at any of the points.
    fn check(&self, points: &[(usize, &Point<'d>)], drafts: &[Draft]) -> Result<(), Error> {
        let (Some(&(module, point)), Some(first)) = (points.first(), drafts.first()) else {
            return Ok(());
        };
        for (index, error) in first.errors.iter().enumerate() {
            if let Some(error) =
                error.clone().filter(|_| drafts.iter().all(|d| d.errors[index].is_some()))
            {
                return Err(self.error(error, Some(&Scope::new(&self.modules[module], point))));
            }
        }
        let blind: Vec<_> = drafts.iter().filter_map(|draft| draft.blind_filter.as_ref()).collect();
        let (place, count, all) = (&self.probe.place, blind.len(), drafts.len());
        match blind.first() {
            Some(reason) if count == all => Err(Error::Probe(format!(
                "the filter can never pass at {place}: a value that it needs is unavailable ({})",
                reason.0
            ))),
            Some(reason) => {
                log::warn!(
                    "the filter cannot pass at {count} of the {all} sites of `{place}`: a value that it needs is unavailable ({})",
                    reason.0
                );
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn place(
        &self,
        module: usize,
        point: &Point<'d>,
        mut draft: Draft,
    ) -> Result<Placed<'d>, String> {
        let (description, entry_values) =
            (describe(&self.modules[module], point), draft.request.entry_values());
        let armed = Armed::new(&self.modules[module], point, draft.request, self.options);
        let armed = armed.map_err(|why| format!("at {description}, {why}"))?;
        let values =
            draft.values.into_iter().map(|(key, layout)| (Name::new(&key), layout)).collect();
        Ok(Placed { module, point: point.clone(), armed, description, values, entry_values })
    }

    fn error(&self, error: ValueError, scope: Option<&Scope<'_, 'd>>) -> Error {
        explain(&self.probe.place, error, scope)
    }
}

/// Why a value of the probe at `place` means nothing, and what would in `scope`.
pub(crate) fn explain(place: &str, error: ValueError, scope: Option<&Scope<'_, '_>>) -> Error {
    Error::Probe(match (error, scope) {
        (ValueError::Invalid(message), _) => format!("at {place}: {message}"),
        (ValueError::NoVariable(name), None) => format!("no variable `{name}` at {place}"),
        (ValueError::NoVariable(name), Some(scope)) => {
            format!("no variable `{name}` at {place}\n  {}", alternatives(scope, &name))
        }
    })
}

/// What can be named where `typed` cannot.
fn alternatives(scope: &Scope<'_, '_>, typed: &str) -> String {
    let Some(routine) = scope.routine() else {
        let registers = "registers can still be read, as in `%di:s32`";
        return match scope.module.debug_info() {
            Ok(Some(_)) => {
                format!("the debug information does not cover this function\n  {registers}")
            }
            _ => format!("{}\n  {registers}", search::no_debug_info(scope.module)),
        };
    };
    let is_readable =
        |name: &&str| scope.lookup(name).is_ok_and(|v| !matches!(v.place, Place::Missing(_)));
    let (readable, lost): (Vec<_>, Vec<_>) =
        scope.variable_names().into_iter().partition(is_readable);
    let mut text = format!("readable here: {}", list(readable));
    if !lost.is_empty() {
        text += &format!("\n  optimized out here: {}", list(lost));
    }
    let globals = routine.unit().variable_names().into_iter().flatten();
    let close = similar(typed, globals.filter_map(|name| str::from_utf8(name).ok()));
    if !close.is_empty() {
        text += &format!("\n  similar globals: {}", list(close));
    }
    text
}

/// `libshop.so:handle+0x14`
fn describe<'d>(module: &Module<'d>, point: &Point<'d>) -> String {
    let file = module.binary.path().file_name().unwrap_or_default().display().to_string();
    let (name, offset) = symbolic(module, point);
    format!("{}:{}+{offset:#x}", file.escape_debug(), name.escape_debug())
}

/// The symbol that a point is in, and how far.
pub(crate) fn symbolic<'d>(module: &Module<'d>, point: &Point<'d>) -> (&'d str, u64) {
    let address = point.view.address;
    let symbol =
        module.symbols().function_around(address).map(|symbol| (symbol.name, symbol.address));
    let by_dwarf = || Some((point.function.die()?.name()?, point.function.entry));
    let (name, start) = symbol.or_else(by_dwarf).unwrap_or(("", Address(0)));
    (name, address - start)
}
