//! The kernel's functions: kallsyms says where each is, and BTF what it takes and returns.

use std::collections::BTreeSet;
use std::sync::Arc;

use adit_symbols::btf::{self, Btf, Kind};
use adit_symbols::{Arch, KernelSymbol};
use foldhash::HashMap;
use gimli::Register;
use rayon::prelude::*;

use super::{Found, FunctionId, KernelHook, KernelSource, check_count, suggest};
use crate::arch::Registers;
use crate::describe::explain;
use crate::error::list;
use crate::plan::{Glob, Request};
use crate::request::{self, check};
use crate::source::{Place, Surroundings, Type, Unavailable, Value, convention};
use crate::suffixes::{has_own_convention, is_cold, is_split_part, without_clone_suffix};
use crate::syntax::{Position, Target};
use crate::term::{Node, Term};
use crate::{Error, Probe, Query, ValueError};

const GET_DEBUG_INFO: &str =
    "install the kernel's debug package, or give --vmlinux FILE or --module FILE";
const DOUBTFUL: Unavailable = Unavailable::because("it is not known how this type is passed");

/// A function of the running kernel that `kernel:NAME` can name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelFunction {
    /// Its name.
    pub name: String,
    /// Its module, unless it is in the kernel's image.
    pub module: Option<String>,
    /// The name and type of each parameter. `None` unless BTF describes it.
    pub parameters: Option<Vec<(String, String)>>,
    /// The type of its result, likewise.
    pub result: Option<String>,
}

/// The functions whose names are `wanted`, in order of name. Their parameters and results are
/// looked up only `with_types`.
pub fn kernel_functions(
    kernel: &dyn KernelSource,
    wanted: impl Fn(&str) -> bool,
    with_types: bool,
) -> Vec<KernelFunction> {
    let symbols = entries(kernel, wanted);
    let function = |symbol: &KernelSymbol<'_>, signature: Option<Signature<'_>>| KernelFunction {
        name: without_clone_suffix(symbol.name).to_owned(),
        module: symbol.module.map(str::to_owned),
        parameters: signature.as_ref().map(|signature| {
            let all = signature.parameters.iter();
            all.map(|(name, value)| ((*name).to_owned(), value.ty.to_string())).collect()
        }),
        result: signature.map(|signature| signature.result.to_string()),
    };
    let mut functions: Vec<_> = match with_types {
        true => {
            let types = types_of(kernel, &symbols);
            let entry = describer(&symbols, &types);
            symbols.par_iter().map(|it| function(it, entry(it).signature.ok())).collect()
        }
        false => symbols.par_iter().map(|symbol| function(symbol, None)).collect(),
    };
    functions.par_sort_unstable();
    functions.dedup();
    functions
}

/// The symbols of the functions that `probe` names, or names a place in.
pub(super) fn symbols<'k>(
    kernel: &'k dyn KernelSource,
    probe: &Probe,
) -> Result<Vec<KernelSymbol<'k>>, Error> {
    if kernel.symbols().functions().next().is_none() {
        return Err(Error::Probe(format!(
            "cannot find `{}`: the kernel hides the addresses in /proc/kallsyms\n  \
             adit needs CAP_SYSLOG, and the sysctl kernel.kptr_restrict at 0 or 1",
            probe.place
        )));
    }
    let target =
        if let Target::Text { within, .. } = &probe.target { within } else { &probe.target };
    let Target::Function { name, .. } = target else { return Ok(Vec::new()) };
    if !Glob::is_pattern(name) {
        return Ok(entries(kernel, |own| own == name));
    }
    let glob: Glob = name.parse()?;
    let symbols = entries(kernel, |own| glob.matches(own.as_bytes()));
    check_count(symbols.len(), "functions", probe).map(|()| symbols)
}

/// The sites of `probe`, which are the entries of `symbols`.
pub(super) fn find(
    kernel: &dyn KernelSource,
    symbols: &[KernelSymbol<'_>],
    probe: &Probe,
    query: &Query,
) -> Result<Vec<Found>, Error> {
    let place = &probe.place;
    let Target::Function { name, file: None, position: Position::Entry } = &probe.target else {
        return Err(Error::Probe(format!(
            "`{place}` needs the kernel's debug information\n  {GET_DEBUG_INFO}"
        )));
    };
    if symbols.is_empty() {
        let similar = suggest(name, entries(kernel, |_| true).iter().map(|symbol| symbol.name));
        return Err(Error::Probe(format!(
            "no function `{name}` in the kernel or its loaded modules{similar}\n  \
             if it is inlined, {GET_DEBUG_INFO}"
        )));
    }
    let types = types_of(kernel, symbols);
    let entries = Vec::from_iter(symbols.iter().map(describer(symbols, &types)));
    let drafts = Vec::from_iter(entries.iter().map(|entry| request::draft(entry, probe, query)));
    check(place, &drafts, |error| entries[0].explain(place, error))?;
    let hooks = entries.iter().zip(&drafts).map(|(entry, draft)| KernelHook::Code {
        address: entry.symbol.address,
        function: entry.for_fentry(&draft.request),
    });
    let found = |((symbol, hook), draft): ((&KernelSymbol<'_>, _), _)| Found {
        matched: Glob::is_pattern(name).then(|| without_clone_suffix(symbol.name).to_owned()),
        description: format!("{}:{}", symbol.module.unwrap_or("kernel"), symbol.name),
        hook,
        draft,
    };
    Ok(symbols.iter().zip(Vec::from_iter(hooks)).zip(drafts).map(found).collect())
}

/// The function that starts at `address`, if fentry and fexit see all that `request` reads. They
/// follow any number of calls at once, which a kretprobe does not.
pub(crate) fn for_fentry(
    kernel: &dyn KernelSource,
    address: u64,
    request: &Request,
) -> Option<FunctionId> {
    let name = kernel.symbols().around(address)?.name;
    let symbols = entries(kernel, |own| own == name);
    let types = types_of(kernel, &symbols);
    describer(&symbols, &types)(symbols.iter().find(|it| it.address == address)?)
        .for_fentry(request)
}

/// The symbols at which calls of the `wanted` functions begin, one for each address.
fn entries(kernel: &dyn KernelSource, wanted: impl Fn(&str) -> bool) -> Vec<KernelSymbol<'_>> {
    let is_entry = |&KernelSymbol { name, module, .. }: &KernelSymbol<'_>| {
        let is_filler = ["__pfx_", "__cfi_", "__SCT__"].iter().any(|it| name.starts_with(it));
        let is_generated = module.is_some_and(|own| own == "bpf" || own.starts_with("__builtin"));
        let plain = without_clone_suffix(name);
        !(is_filler || is_generated)
            && (wanted(name) || (plain != name && wanted(plain)))
            && !(is_cold(name) || is_split_part(name))
    };
    let (mut symbols, mut is_freed) = (Vec::new(), false);
    for symbol in kernel.symbols().functions() {
        // The code that starts the kernel is gone, but its symbols are not.
        is_freed |= symbol.name == "_sinittext";
        symbols.extend(Some(symbol).filter(|symbol| !is_freed && is_entry(symbol)));
        is_freed &= symbol.name != "_einittext";
    }
    symbols.dedup_by_key(|symbol| symbol.address);
    symbols
}

/// The BTF of each part of the kernel that has any of `symbols`.
fn types_of<'k>(
    kernel: &dyn KernelSource,
    symbols: &[KernelSymbol<'k>],
) -> Vec<(Option<&'k str>, Arc<Btf>)> {
    let parts = BTreeSet::from_iter(symbols.iter().map(|symbol| symbol.module));
    parts.into_iter().filter_map(|part| Some((part, kernel.btf(part)?))).collect()
}

/// Gives the entry at any of `symbols`.
fn describer<'d>(
    symbols: &[KernelSymbol<'d>],
    types: &'d [(Option<&'d str>, Arc<Btf>)],
) -> impl Fn(&KernelSymbol<'d>) -> Entry<'d> + Sync + use<'d> {
    // How many symbols and how many types have each name, and one of those types.
    let mut known = HashMap::<_, (usize, usize, Option<_>)>::default();
    for symbol in symbols {
        known.entry((symbol.module, symbol.name)).or_default().0 += 1;
    }
    for (part, btf) in types {
        for function in btf.types().filter(|ty| ty.is_function()) {
            if let Some((_, count, described)) = known.get_mut(&(*part, function.name())) {
                (*count, *described) = (*count + 1, Some(function));
            }
        }
    }
    move |&symbol| {
        let signature = match known[&(symbol.module, symbol.name)] {
            _ if has_own_convention(symbol.name) => Err("the compiler changed how it is called"),
            (1, 1, Some(only)) => Signature::of(only).ok_or("its BTF is damaged"),
            (_, _, None) => Err("BTF does not describe it"),
            _ => Err("several functions have its name, and BTF does not tell them apart"),
        };
        Entry { symbol, signature }
    }
}

/// The entry of a function.
struct Entry<'d> {
    symbol: KernelSymbol<'d>,
    /// Or why it has none that can be trusted.
    signature: Result<Signature<'d>, &'static str>,
}

struct Signature<'d> {
    id: u32,
    parameters: Vec<(&'d str, Value<'d>)>,
    result: Type<'d>,
}

impl<'d> Signature<'d> {
    fn of(function: btf::Type<'d>) -> Option<Self> {
        let Kind::Function(Some(prototype)) = function.kind() else { return None };
        let Kind::Prototype(result) = prototype.kind() else { return None };
        let typed = |(name, ty)| Some((name, Type::from_btf(Some(ty?))));
        let (result, all) =
            (Type::from_btf(result), Vec::from_iter(prototype.parameters().map_while(typed)));
        let types = all.iter().map(|(_, ty)| ty.clone());
        let mut places = convention::at_entry(Arch::HOST, &result, types);
        places.resize(all.len(), Place::Missing(DOUBTFUL));
        let parameters =
            all.into_iter().zip(places).map(|((name, ty), place)| (name, Value { ty, place }));
        Some(Self { id: function.id(), parameters: parameters.collect(), result })
    }

    /// The registers of the parameters, up to the first that is passed otherwise.
    fn registers(&self) -> Vec<Register> {
        let in_registers = |value: &Value<'_>| {
            let words = 0..value.ty.size()?.div_ceil(8);
            let register =
                |word| Some(value.place.read(64 * word, 64).ok()?.as_register_plus(8)?.0);
            words.map(register).collect::<Option<Vec<_>>>()
        };
        self.parameters.iter().map_while(|(_, value)| in_registers(value)).flatten().collect()
    }
}

impl Entry<'_> {
    /// The function for fentry and fexit, if they see all that `request` reads.
    fn for_fentry(&self, request: &Request) -> Option<FunctionId> {
        let signature = self.signature.as_ref().ok()?;
        let registers = signature.registers();
        let is_unseen = |node: &Node| match node {
            Node::Register(register) => !registers.contains(register),
            &Node::Returned(register) => register != Arch::HOST.result_register(),
            _ => false,
        };
        let module = self.symbol.module.map(str::to_owned);
        let sees_all = !request.terms().iter().any(|(term, _)| term.any(&is_unseen));
        sees_all.then_some(FunctionId { module, id: signature.id })
    }

    fn explain(&self, place: &str, error: ValueError) -> Error {
        let ValueError::NoVariable(name) = error else { return explain(place, error, None) };
        let known = match &self.signature {
            Ok(_) => format!("its parameters: {}", list(self.variable_names())),
            Err(why) => format!("its parameters are unknown: {why}"),
        };
        Error::Probe(format!(
            "no variable `{name}` at {place}\n  {known}\n  for other variables, {GET_DEBUG_INFO}"
        ))
    }
}

impl<'d> Surroundings<'d> for Entry<'d> {
    fn arch(&self) -> Arch {
        Arch::HOST
    }

    fn lookup(&self, name: &str) -> Result<Value<'d>, ValueError> {
        let mut parameters = self.signature.iter().flat_map(|signature| &signature.parameters);
        let found = parameters.find(|(own, _)| *own == name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| ValueError::NoVariable(name.to_owned()))
    }

    fn parameter_names(&self) -> Option<Vec<&'d str>> {
        let names = self.signature.as_ref().ok()?.parameters.iter().map(|&(name, _)| name);
        Some(names.filter(|name| !name.is_empty()).collect())
    }

    fn variable_names(&self) -> Vec<&'d str> {
        self.parameter_names().unwrap_or_default()
    }

    fn results(&self) -> Vec<(&'d str, Value<'d>)> {
        let register = convention::returned(Arch::HOST.result_register());
        let (ty, place) = match self.signature.as_ref().map(|signature| signature.result.clone()) {
            Err(_) => (Type::Bits(8), Some(register)),
            Ok(Type::Void) => return Vec::new(),
            Ok(ty) => {
                // Only x86-64 returns the address of a result that is in memory.
                let in_memory = match Arch::HOST {
                    Arch::X86_64 => {
                        Place::Memory(Node::Returned(Arch::HOST.result_register()).into())
                    }
                    _ => Place::Missing(DOUBTFUL),
                };
                (ty.clone(), convention::at_exit(Arch::HOST, &ty, in_memory))
            }
        };
        vec![("", Value { ty, place: place.ok_or(DOUBTFUL).into() })]
    }

    fn register_value(&self, register: Register) -> Result<Term, Unavailable> {
        let is_ip = register == Arch::HOST.instruction_pointer();
        Ok(if is_ip { self.symbol.address.into() } else { register.into() })
    }
}
