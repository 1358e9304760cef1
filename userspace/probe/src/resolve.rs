//! From probes to sites and plans.

use std::collections::BTreeMap;
use std::sync::Arc;

use adit_symbols::{Address, Binary};
use adit_value::Name;
use rayon::prelude::*;

use crate::arch::Registers;
use crate::error::{list, similar};
use crate::module::Module;
use crate::plan::{Assembler, Request};
use crate::points::Point;
use crate::request::{self, Draft};
use crate::site::{Placement, Resolved, Site, Traps};
use crate::source::{Place, Scope};
use crate::term::Term;
use crate::{Error, Filter, Probe, ValueError, search, x86};

/// How traps may be placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Leave traps at their nominal addresses, whatever they cost there.
    pub exact: bool,
}

/// A site whose plans are still to be assembled.
struct Placed {
    module: usize,
    site: Site,
    request: Request,
    /// The instructions that lead to the site when that is no hit, and when each does.
    detours: Vec<(Address, Term)>,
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

    let (mut assembler, mut sites) = (Assembler::default(), Vec::new());
    let mut traps = BTreeMap::<usize, Vec<_>>::new();
    for (index, probe) in probes.iter().enumerate() {
        let resolver = Resolver { modules: &modules, index, probe, filter, options };
        for Placed { module, site, request, detours } in resolver.sites(&programs)? {
            let binary = modules[module].binary;
            let mut set = |address, plan: Result<u32, ValueError>| {
                let outside =
                    || Error::Probe(format!("{address} is not in {}", binary.path().display()));
                let offset = binary.file_offset(address).ok_or_else(outside)?;
                traps
                    .entry(module)
                    .or_default()
                    .push((offset, plan.map_err(|e| resolver.error(e, None))?));
                Ok::<_, Error>(())
            };
            let trap = site.placement.trap;
            set(trap, assembler.hit((binary.arch(), trap), &request, sites.len() as u32))?;
            for (jump, taken) in detours {
                set(jump, assembler.mark((binary.arch(), jump), &taken))?;
            }
            sites.push(site);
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
    fn sites(&self, programs: &[Vec<usize>]) -> Result<Vec<Placed>, Error> {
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

    fn place(&self, index: usize, point: &Point<'d>, draft: Draft) -> Result<Placed, String> {
        let (module, nominal) = (&self.modules[index], point.view.address);
        let description = describe(module, point);
        let (mut request, mut detours) = (draft.request, Vec::new());
        let (placement, request) = match &point.function.code {
            Some(code) => {
                let ends = point.false_arrivals().into_iter();
                detours.extend(
                    ends.filter_map(|end| x86::leads_to(module.binary, code, end, nominal)),
                );
                let frame = module.binary.arch().stack_pointer().into();
                request.marked_frame = (!detours.is_empty()).then_some(frame);
                let placed = x86::place(
                    module,
                    code,
                    (nominal, point.is_function_entry()),
                    request,
                    self.options,
                );
                placed.map_err(|why| format!("at {description}, {why}"))?
            }
            None => {
                let unmoved = Some("traps move only on x86-64".to_owned());
                (
                    Placement {
                        trap: nominal,
                        instruction: "any".into(),
                        emulated: false,
                        unmoved,
                    },
                    request,
                )
            }
        };
        let values =
            draft.values.into_iter().map(|(key, layout)| (Name::new(&key), layout)).collect();
        let site = Site { probe: self.index, nominal, description, placement, values };
        Ok(Placed { module: index, site, request, detours })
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
