//! A source of events as sysfs describes it: where each term goes, and its named events.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use adit_perfdata::Attr;
use adit_probe::inspect::NameFilter;

use super::syntax::{Parsed, Parser, Term, fault, number};
use super::{PerfEvent, cpu_list, terms};

/// The files beside a named event's that say more about it.
const DETAILS: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

pub(super) struct Pmu {
    pub(super) name: String,
    directory: PathBuf,
    is_core: OnceCell<bool>,
    aliases: OnceCell<Vec<String>>,
}

/// What is in a directory, in order, with `imc_2` before `imc_10`.
fn entries(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
    names.sort_by_cached_key(|name| {
        (name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned(), name.len(), name.clone())
    });
    names
}

impl Pmu {
    pub(super) fn all(sysfs: &Path) -> Vec<Self> {
        let devices = sysfs.join("bus/event_source/devices");
        let pmu = |name| Self {
            directory: devices.join(&name),
            name,
            is_core: OnceCell::new(),
            aliases: OnceCell::new(),
        };
        entries(&devices).into_iter().map(pmu).collect()
    }

    pub(super) fn read(&self, file: &str) -> Option<String> {
        Some(fs::read_to_string(self.directory.join(file)).ok()?.trim().to_owned())
    }

    /// Whether it is the processor's own, which counts the generic hardware events.
    pub(super) fn is_core(&self) -> bool {
        matches!(&*self.name, "cpu" | "cpum_cf")
            || *self.is_core.get_or_init(|| self.directory.join("cpus").exists())
    }

    /// `imc` and `uncore_imc` both stand for `uncore_imc_0`, `uncore_imc_1` and so on.
    pub(super) fn answers_to(&self, typed: &str) -> bool {
        let family = self.name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
        let glob =
            typed.contains(['*', '?', '[']).then(|| typed.parse::<NameFilter>().ok()).flatten();
        let names = [&self.name, family].into_iter();
        (names.flat_map(|name| [name, name.trim_start_matches("uncore_")]))
            .any(|name| name == typed || glob.as_ref().is_some_and(|glob| glob.accepts(name)))
    }

    /// The names of its events.
    pub(super) fn aliases(&self) -> &[String] {
        self.aliases.get_or_init(|| {
            let mut names = entries(&self.directory.join("events"));
            names.retain(|name| !DETAILS.iter().any(|detail| name.ends_with(detail)));
            names
        })
    }

    /// Its own spelling of one of them.
    pub(super) fn alias(&self, typed: &str) -> Option<&str> {
        self.aliases().iter().map(String::as_str).find(|name| name.eq_ignore_ascii_case(typed))
    }

    /// The terms that one of them stands for.
    pub(super) fn definition(&self, alias: &str) -> Option<String> {
        self.read(&format!("events/{alias}"))
    }

    /// Its event with all bits clear.
    pub(super) fn event<'t>(&self, typed: &'t str) -> Parsed<'t, PerfEvent> {
        let kind = self.read("type").and_then(|text| text.parse().ok());
        let kind =
            kind.ok_or_else(|| fault(typed, format!("sysfs has no type for {}", self.name)))?;
        let cpus = |file| cpu_list(&self.read(file)?).ok();
        let (attr, pmu, mask) = (Attr::of(kind, 0), Some(self.name.clone()), cpus("cpumask"));
        let (is_uncore, cpus) = (mask.is_some(), mask.or_else(|| cpus("cpus")));
        Ok(PerfEvent { attr, pmu, is_uncore, cpus, ..PerfEvent::default() })
    }

    /// The same for a generic event, by any of its names.
    pub(super) fn alias_of(&self, generic: Attr) -> Option<&str> {
        self.aliases().iter().map(String::as_str).find(|name| Attr::named(name) == Some(generic))
    }

    /// Makes `event` the one that it calls `alias`, which leaves some values to the `given` terms.
    pub(super) fn apply_alias<'t>(
        &self,
        event: &mut PerfEvent,
        (alias, typed): (&str, &'t str),
        given: &[Term<'_>],
    ) -> Parsed<'t, ()> {
        let definition = self.definition(alias).unwrap_or_default();
        let unusable =
            || fault(typed, format!("cannot follow sysfs's definition of `{alias}`: {definition}"));
        for term in (Parser { rest: &definition }).terms().map_err(|_| unusable())? {
            let name = term.name;
            if term.value != Some("?") {
                self.apply(event, term).map_err(|_| unusable())?;
            } else if !given.iter().any(|own| own.name == name) {
                return Err(fault(typed, format!("`{alias}` needs a value for `{name}`"))
                    .hint(format!("write {}/{alias},{name}=NUMBER/", self.name)));
            }
        }
        event.unit = self.read(&format!("events/{alias}.unit")).unwrap_or_default();
        event.scale = self.read(&format!("events/{alias}.scale")).and_then(|it| it.parse().ok());
        Ok(())
    }

    pub(super) fn has_format(&self, name: &str) -> bool {
        self.directory.join("format").join(name).is_file()
    }

    /// The bits of the first config word that a term of its own stands for.
    pub(super) fn config_bits(&self, name: &str) -> u64 {
        let mut event = PerfEvent::default();
        let applied = self.apply(&mut event, Term { name, value: Some("0") });
        applied.map_or(0, |()| event.terms.config_bits)
    }

    /// Follows a term of its own, or a common one.
    pub(super) fn apply<'t>(&self, event: &mut PerfEvent, term: Term<'t>) -> Parsed<'t, ()> {
        let Term { name, value } = term;
        let Some(format) = self.read(&format!("format/{name}")) else {
            if terms::apply(event, term)? {
                return Ok(());
            }
            let mut known = entries(&self.directory.join("format"));
            known.extend(terms::COMMON.iter().map(|&name| name.to_owned()));
            let unknown = fault(name, format!("{} has no event or term `{name}`", self.name))
                .hint(format!("its terms: {}", known.join(", ")));
            return Err(unknown.suggest(name, &[&known, self.aliases()].concat()));
        };
        // As in `config:0-7,32-35`, which is the syntax of a list of CPUs.
        let place = format.split_once(':').and_then(|(word, bits)| {
            let bits =
                cpu_list(bits).ok().filter(|bits| bits.iter().all(|&bit| bit < u64::BITS))?;
            terms::note_bits(
                &mut event.terms,
                word,
                bits.iter().fold(0, |all, bit| all | 1 << bit),
            );
            Some((terms::config_word(&mut event.attr, word)?, bits))
        });
        let unusable =
            || fault(name, format!("cannot follow sysfs's format of `{name}`: {format}"));
        let (word, bits) = place.ok_or_else(unusable)?;
        let (number, most) = (value.map_or(Ok(1u64), number)?, u64::MAX >> (64 - bits.len()));
        if number > most {
            return Err(fault(value.unwrap_or(name), format!("`{name}` is at most {most:#x}")));
        }
        for (from, to) in bits.into_iter().enumerate() {
            *word = *word & !(1 << to) | (number >> from & 1) << to;
        }
        Ok(())
    }
}
